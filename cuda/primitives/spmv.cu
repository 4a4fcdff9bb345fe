// Laying a matrix out in slices, and multiplying it by a vector. See products.h.
#include "primitives/products.h"

#include "primitives/dense.h"
#include "primitives/reduce.h"
#include "primitives/sort.h"

namespace gpugraph {
namespace {

constexpr int slice_pieces = on_gpu ? 32 : 4;
// How many reads of the vector a thread has under way at once.
constexpr int batch = on_gpu ? 8 : 2;

// Columns within a factor of two keep their order, and with it any locality that the keys have.
Array<Node> places_by_popularity(int64_t size, const Array<Node> &targets) {
  Array<int64_t> reads =
      histogram(size, targets.size(), [=] DEVICE(int64_t entry) { return targets[entry]; });
  Order order = identity_order(size);
  sort_order_by(order, bits_for(65), [=] DEVICE(uint32_t column) {
    return static_cast<uint64_t>(leading_zeros(reads[column]));
  });
  return places_in(order);
}

struct Output {
  Array<double> finals;
  Array<double> partials;

  DEVICE void store(Destination destination, double sum) const {
    (destination.is_final() ? finals.data() : partials.data())[destination.index()] = sum;
  }
};

template <bool weighted>
void multiply_pieces(const SlicedMatrix &matrix, const Array<double> &vector,
                     const Output &output) {
  for_each_costly(matrix.heads.size(), piece_entries * 4, [=] DEVICE(int64_t piece) {
    SlicedMatrix::Head head = matrix.heads[piece];
    Offset entry = matrix.slice_offsets[piece / slice_pieces] + piece % slice_pieces;
    double sum = 0;
    for (int left = head.length; left > 0; left -= batch, entry += batch * slice_pieces) {
      Node places[batch];
      double weights[batch], values[batch];
      UNROLL
      for (int i = 0; i < batch; i++) {
        Offset at = entry + i * slice_pieces;
        places[i] = i < left ? load_once(matrix.targets[at]) : 0;
        weights[i] = weighted && i < left ? load_once(matrix.weights[at]) : 1;
      }
      UNROLL
      for (int i = 0; i < batch; i++) values[i] = i < left ? vector[places[i]] : 0;
      UNROLL
      for (int i = 0; i < batch; i++) sum += weights[i] * values[i];
    }
    output.store(head.destination, sum);
  });
}

void add_partials(const Array<Piece> &pieces, const Array<double> &partials, const Output &output) {
  for_each_costly(pieces.size(), piece_entries, [=] DEVICE(int64_t i) {
    Piece piece = pieces[i];
    double sum = 0;
    for (int j = 0; j < piece.length; j++) sum += partials[piece.first + j];
    output.store(piece.destination, sum);
  });
}

}  // namespace

SlicedMatrix slice_matrix(const PieceLevels &levels, int64_t size, const Array<Node> &targets,
                          const Array<double> &weights) {
  const Array<Piece> pieces = levels[0].pieces;
  Segments slices = segments_from_sizes(
      divide_up(pieces.size(), slice_pieces),
      [=] DEVICE(int64_t slice) { return pieces[slice * slice_pieces].length * slice_pieces; });
  SlicedMatrix matrix{places_by_popularity(size, targets), Array<SlicedMatrix::Head>(pieces.size()),
                      slices.offsets, Array<Node>(slices.total),
                      Array<double>(weights.empty() ? 0 : slices.total)};
  for_each(pieces.size(), [=] DEVICE(int64_t i) {
    matrix.heads[i] = {pieces[i].length, pieces[i].destination};
  });
  for_each(slices.total, [=] DEVICE(int64_t i) {
    int64_t slice = slices.owner(i), within = i - slices.offsets[slice];
    int64_t piece = slice * slice_pieces + within % slice_pieces, step = within / slice_pieces;
    if (piece >= pieces.size() || step >= pieces[piece].length) return;  // padding is never read
    Offset entry = pieces[piece].first + step;
    matrix.targets[i] = matrix.places[targets[entry]];
    if (!weights.empty()) matrix.weights[i] = weights[entry];
  });
  return matrix;
}

Array<double> spmv(const PieceLevels &levels, const SlicedMatrix &matrix,
                   const Array<double> &vector) {
  Output output{Array<double>(vector.size()), Array<double>(levels[0].partial_count)};
  if (matrix.weights.empty()) {
    multiply_pieces<false>(matrix, vector, output);
  } else {
    multiply_pieces<true>(matrix, vector, output);
  }
  for (size_t i = 1; i < levels.size(); i++) {
    Array<double> partials = std::exchange(output.partials, Array<double>(levels[i].partial_count));
    add_partials(levels[i].pieces, partials, output);
  }
  return output.finals;
}

}  // namespace gpugraph
