// The primitives over the rows of a sparse matrix. All numbers are small integers, so every order
// of addition gives the same bits.
#include <algorithm>

#include "check.h"
#include "primitives/products.h"
#include "primitives/reduce_rows.h"
#include "primitives/sddmm.h"
#include "primitives/wedges.h"

namespace gpugraph {
namespace {

struct Example {
  std::vector<Offset> offsets = awkward_offsets();
  int64_t size = static_cast<int64_t>(offsets.size()) - 1;
  std::vector<Node> targets = random_numbers<Node>(offsets.back(), size);
  std::vector<double> weights = random_numbers<double>(offsets.back(), 5);

  std::vector<Node> owners() const {
    std::vector<Node> rows;
    for (Node row = 0; row < size; row++) rows.resize(offsets[row + 1], row);
    return rows;
  }

  std::vector<double> times(const std::vector<double> &dense, int64_t width) const {
    std::vector<double> sums(size * width);
    for (int64_t row = 0; row < size; row++)
      for (Offset i = offsets[row]; i < offsets[row + 1]; i++)
        for (int64_t j = 0; j < width; j++)
          sums[row * width + j] += weights[i] * dense[targets[i] * width + j];
    return sums;
  }

  PieceLevels pieces() const { return cut_into_pieces(to_device(offsets)); }
};

}  // namespace

TEST(segments_know_the_owner_of_each_item) {
  const Example matrix;
  const Segments rows = segments_from_offsets(to_device(matrix.offsets), matrix.offsets.back());
  auto owner = [=] DEVICE(int64_t i) { return static_cast<Node>(rows.owner(i)); };
  CHECK(tabulate<Node>(rows.total, owner).read_all() == matrix.owners());
  CHECK(offsets_from_sorted(matrix.size, rows.total, owner).read_all() == matrix.offsets);
}

TEST(pieces_are_bounded_and_longest_first) {
  const PieceLevels levels = Example().pieces();
  CHECK(levels.size() == 3 && levels.back().partial_count == 0);
  int64_t entries = awkward_offsets().back();
  for (const PieceLevel &level : levels) {
    int longest = piece_entries;
    for (const Piece &piece : level.pieces.read_all()) {
      CHECK(piece.length <= longest);
      longest = piece.length;
      entries -= piece.length;
    }
    CHECK(entries == 0);
    entries = level.partial_count;
  }
}

TEST(rows_reduce_alike_with_and_without_pieces) {
  const Example matrix;
  const std::vector<double> sums = matrix.times(std::vector<double>(matrix.size, 1), 1);
  const Items<double> weights{to_device(matrix.weights)};
  CHECK(reduce_segments(to_device(matrix.offsets), 0.0, weights).read_all() == sums);
  CHECK(reduce_rows(matrix.pieces(), matrix.size, 0.0, weights).read_all() == sums);
}

TEST(spmv_multiplies_a_vector_in_its_own_order) {
  const Example matrix;
  const PieceLevels pieces = matrix.pieces();
  const SlicedMatrix sliced =
      slice_matrix(pieces, matrix.size, to_device(matrix.targets), to_device(matrix.weights));
  const std::vector<Node> places = sliced.places.read_all();
  std::vector<double> vector = random_numbers<double>(matrix.size, 9), placed(matrix.size);
  for (int64_t i = 0; i < matrix.size; i++) placed[places[i]] = vector[i];
  CHECK(spmv(pieces, sliced, to_device(placed)).read_all() == matrix.times(vector, 1));
}

TEST(spmm_multiplies_rows_of_any_width) {
  const Example matrix;
  for (int64_t width : {1, 2, 3, 8, 18}) {
    const std::vector<double> dense = random_numbers<double>(matrix.size * width, 9);
    CHECK(spmm<double>(matrix.pieces(), matrix.size, to_device(matrix.targets),
                       to_device(matrix.weights), {to_device(dense), width, {}}, Reduction::sum)
              .read_all() == matrix.times(dense, width));
  }
}

TEST(dot_products_of_any_width) {
  const std::vector<Node> a = random_numbers<Node>(99, 20), b = random_numbers<Node>(99, 19);
  for (int64_t width : {1, 4, 7, 600}) {
    const std::vector<float> dense = random_numbers<float>(20 * width, 9);
    std::vector<double> dots(a.size());
    for (size_t i = 0; i < a.size(); i++)
      for (int64_t j = 0; j < width; j++)
        dots[i] += dense[a[i] * width + j] * dense[b[i] * width + j];
    const DenseRows<float> rows{to_device(dense), width, {}};
    CHECK(dot_products(to_device(a), to_device(b), rows, rows).read_all() == dots);
  }
}

// In a complete graph every pair of other nodes closes a triangle. Its lists span three chunks.
TEST(wedges_close_each_triangle_once) {
  constexpr Node size = 2 * wedge_chunk + 9;
  std::vector<Offset> offsets{0};
  std::vector<Node> targets;
  for (Node node = 0; node < size; node++) {
    for (Node lower = 0; lower < node; lower++) targets.push_back(lower);
    offsets.push_back(static_cast<Offset>(targets.size()));
  }
  const Segments tiles =
      segments_from_sizes(size, [=] DEVICE(int64_t node) { return Wedges::tiles_for(node); });
  const Tally tally(size);
  close_wedges({to_device(offsets), to_device(targets), tiles}, 0, tiles.total, tally);
  auto total = [=] DEVICE(int64_t node) { return tally.total(static_cast<Node>(node)); };
  CHECK(tabulate<int64_t>(size, total).read_all() ==
        std::vector<int64_t>(size, (size - 1) * (size - 2) / 2));
}

}  // namespace gpugraph
