// A sparse matrix times rows of features. See products.h.
//
// A thread takes one piece of a row and one pack of columns, so the threads of a piece read each
// neighbour's features together. The first level of pieces folds features, and each later level
// folds the partial results of the level before. A rule (Adding, Lowering, Raising) says how.
#include "primitives/products.h"

namespace gpugraph {
namespace {

// How many reads of features a thread has under way at once.
constexpr int batch = on_gpu ? 4 : 2;
// A CPU thread does best with a cache line at a time.
constexpr int line_bytes = 64;

template <class Sum>
struct Adding {
  DEVICE static Sum identity() { return 0; }
  DEVICE static Sum fold(Sum sum, Sum weight, Sum x) { return sum + weight * x; }
};

template <class Sum>
struct Lowering {
  DEVICE static Sum identity() { return NAN; }
  DEVICE static Sum fold(Sum least, Sum /*weight*/, Sum x) {
    return x < least || std::isnan(least) ? x : least;
  }
};

template <class Sum>
struct Raising {
  DEVICE static Sum identity() { return -INFINITY; }
  DEVICE static Sum fold(Sum most, Sum /*weight*/, Sum x) {
    return x > most || std::isnan(x) ? x : most;
  }
};

template <class Sum>
struct Partials {
  Array<Sum> values;
  Array<Sum> weights;  // for each result, the sum of the weights that went into it

  Partials(int64_t count, int64_t width) : values(count * width), weights(count) {}
};

template <class Sum>
struct Output {
  Reduction reduction;
  int64_t width;
  Array<Sum> finals;
  Partials<Sum> partials;

  template <int size>
  DEVICE void store(Destination destination, int64_t column, Pack<Sum, size> sums,
                    Sum weight) const {
    if (!destination.is_final()) {
      if (column == 0) partials.weights[destination.index()] = weight;
    } else if (reduction != Reduction::sum) {
      UNROLL
      for (int i = 0; i < size; i++) {
        if (weight == 0) {
          sums.items[i] = 0;
        } else if (reduction == Reduction::mean) {
          sums.items[i] /= weight;
        }
      }
    }
    Sum *rows = destination.is_final() ? finals.data() : partials.values.data();
    *reinterpret_cast<Pack<Sum, size> *>(rows + destination.index() * width + column) = sums;
  }
};

template <class T>
struct Input {
  Array<Piece> pieces;
  Array<Node> targets;
  Array<double> weights;
  DenseRows<T> features;
};

// A batch has no branches, so that its loads overlap: where it has no entry to take, it loads
// something valid and discards it.
template <class Rule, int size, class T>
void fold_entries(const Input<T> &input, const Output<Wide<T>> &output) {
  using Sum = Wide<T>;
  const auto packs = input.features.values.template as<Pack<T, size>>();
  int64_t lanes = output.width / size;
  for_each_costly(input.pieces.size() * lanes, piece_entries * size, [=] DEVICE(int64_t thread) {
    Piece piece = input.pieces[thread / lanes];
    int64_t lane = thread % lanes;
    Sum total_weight = 0;
    Pack<Sum, size> sums;
    UNROLL
    for (int i = 0; i < size; i++) sums.items[i] = Rule::identity();

    for (int done = 0; done < piece.length; done += batch) {
      Node rows[batch];
      double weights[batch];
      Pack<T, size> loaded[batch];
      UNROLL
      for (int j = 0; j < batch; j++) {
        Offset entry = piece.first + lesser(done + j, piece.length - 1);
        rows[j] = input.targets[entry];
        weights[j] = input.weights.empty() ? 1 : input.weights[entry];
      }
      UNROLL
      for (int j = 0; j < batch; j++) rows[j] = input.features.row_of(rows[j]);
      UNROLL
      for (int j = 0; j < batch; j++) loaded[j] = packs[greater(rows[j], 0) * lanes + lane];
      UNROLL
      for (int j = 0; j < batch; j++) {
        bool counts = done + j < piece.length && rows[j] != no_node;
        Sum weight = counts ? static_cast<Sum>(weights[j]) : 0;
        total_weight += weight;
        UNROLL
        for (int i = 0; i < size; i++) {
          Sum x = widen(loaded[j].items[i]);
          sums.items[i] = Rule::fold(sums.items[i], weight, counts ? x : Rule::identity());
        }
      }
    }
    output.store(piece.destination, lane * size, sums, total_weight);
  });
}

template <class Rule, class Sum>
void fold_partials(const Array<Piece> &pieces, const Partials<Sum> &partials,
                   const Output<Sum> &output) {
  for_each_costly(pieces.size() * output.width, piece_entries, [=] DEVICE(int64_t thread) {
    Piece piece = pieces[thread / output.width];
    int64_t column = thread % output.width;
    Sum sum = Rule::identity(), weight = 0;
    for (int i = 0; i < piece.length; i++) {
      sum = Rule::fold(sum, 1, partials.values[(piece.first + i) * output.width + column]);
      weight += partials.weights[piece.first + i];
    }
    output.store(piece.destination, column, Pack<Sum, 1>{{sum}}, weight);
  });
}

template <class Rule, class T>
void fold_levels(const PieceLevels &levels, const Input<T> &input, Output<Wide<T>> output) {
  constexpr int narrow = pack_bytes / sizeof(T);
  constexpr int wide = on_gpu ? narrow : line_bytes / sizeof(Wide<T>);
  if (output.width % wide == 0) {
    fold_entries<Rule, wide>(input, output);
  } else if (output.width % narrow == 0) {
    fold_entries<Rule, narrow>(input, output);
  } else {
    fold_entries<Rule, 1>(input, output);
  }
  for (size_t i = 1; i < levels.size(); i++) {
    Partials<Wide<T>> partials = output.partials;
    output.partials = {levels[i].partial_count, output.width};
    fold_partials<Rule>(levels[i].pieces, partials, output);
  }
}

}  // namespace

template <class T>
Array<Wide<T>> spmm(const PieceLevels &levels, int64_t row_count, const Array<Node> &targets,
                    const Array<double> &weights, const DenseRows<T> &features,
                    Reduction reduction) {
  using Sum = Wide<T>;
  Input<T> input{levels[0].pieces, targets, weights, features};
  Output<Sum> output{reduction, features.width, Array<Sum>(row_count * features.width),
                     Partials<Sum>(levels[0].partial_count, features.width)};
  if (reduction == Reduction::min) {
    fold_levels<Lowering<Sum>>(levels, input, output);
  } else if (reduction == Reduction::max) {
    fold_levels<Raising<Sum>>(levels, input, output);
  } else {
    fold_levels<Adding<Sum>>(levels, input, output);
  }
  return output.finals;
}

template Array<double> spmm(const PieceLevels &, int64_t, const Array<Node> &,
                            const Array<double> &, const DenseRows<double> &, Reduction);
template Array<float> spmm(const PieceLevels &, int64_t, const Array<Node> &, const Array<double> &,
                           const DenseRows<float> &, Reduction);
template Array<float> spmm(const PieceLevels &, int64_t, const Array<Node> &, const Array<double> &,
                           const DenseRows<Float16> &, Reduction);
template Array<float> spmm(const PieceLevels &, int64_t, const Array<Node> &, const Array<double> &,
                           const DenseRows<BFloat16> &, Reduction);

}  // namespace gpugraph
