// The product of two sparse matrices, a tile at a time, so that the working memory follows the
// inputs and the result rather than the number of scalar products.
//
// Without a mask, a tile of products is expanded, sorted by pair and summed. With one, each of its
// pairs intersects a row of `a` with a column of `b`, and no other product is formed.
#include "dispatch/operator.h"
#include "forms/alignment.h"
#include "forms/matrix.h"
#include "operators/sparse/matrix_rows.h"
#include "primitives/reduce.h"
#include "primitives/sort.h"

namespace gpugraph {
namespace {

// The items of one tile, for work on this many entries. A product takes about 50 bytes.
int64_t tile_items(int64_t entries) {
  constexpr int64_t least = 1 << 18;
  constexpr int64_t most = on_gpu ? 1 << 25 : 1 << 22;
  return lesser(greater(entries / 4, least), most);
}

// Products are numbered by their entry of `a`, and then by their entry of `b`.
struct Products {
  Matrix a;
  Matrix b;
  NodePlaces inner;      // each column of `a` as a row of `b`
  Segments rows;         // of `a`
  Array<Offset> starts;  // the first product of each entry of `a`
};

// A range of products. It may begin and end inside a row, and inside an entry of `a`.
struct Tile {
  int64_t first, last;
  Offset first_entry, entries;
  int64_t first_row, rows;
  int64_t left_over;  // products of its last row that lie beyond it
};

// Sums by packed pair, with rows counted from the tile's first.
struct Sums {
  Array<uint64_t> pairs;
  Array<double> values;
};

Products list_products(const Graph &left, const Graph &right) {
  const Matrix a = matrix(left, Direction::out), b = matrix(right, Direction::out);
  NodePlaces inner = place_nodes(left, right);
  Array<Offset> starts = offsets_from_sizes(a.csr.edge_count(), [=] DEVICE(int64_t entry) {
    SortedPlace row = inner[a.csr.targets[entry]];
    return b.csr.degree(row.found ? static_cast<Node>(row.rank) : no_node);
  });
  return {a, b, inner, a.csr.rows(), starts};
}

Tile cut_tile(const Products &products, int64_t first, int64_t last) {
  auto describe = [=] DEVICE(int64_t) {
    int64_t count = products.a.csr.edge_count();
    Offset low = lower_bound(products.starts, 0, count, first + 1) - 1;
    Offset high = lower_bound(products.starts, 0, count, last) - 1;
    int64_t low_row = products.rows.owner(low), high_row = products.rows.owner(high);
    int64_t left_over = products.starts[products.a.csr.offsets[high_row + 1]] - last;
    return Tile{first, last, low, high - low + 1, low_row, high_row - low_row + 1, left_over};
  };
  return tabulate<Tile>(1, describe).read(0);
}

// The tile's products, after what earlier tiles have summed of its first row.
Sums expand_tile(const Products &products, Tile tile, PairPacking packing, const Sums &carried) {
  int64_t count = tile.last - tile.first, ahead = carried.pairs.size();
  Array<Offset> offsets = tabulate<Offset>(tile.entries + 1, [=] DEVICE(int64_t i) {
    return lesser(greater<int64_t>(products.starts[tile.first_entry + i] - tile.first, 0), count);
  });
  Segments entries = segments_from_offsets(offsets, count);

  Sums terms{Array<uint64_t>(ahead + count), Array<double>(ahead + count)};
  for_each(ahead + count, [=] DEVICE(int64_t i) {
    if (i < ahead) {
      terms.pairs[i] = carried.pairs[i];
      terms.values[i] = carried.values[i];
      return;
    }
    Offset left = tile.first_entry + entries.owner(i - ahead);
    Offset right = products.b.csr.offsets[products.inner[products.a.csr.targets[left]].rank] +
                   (tile.first + i - ahead - products.starts[left]);
    terms.pairs[i] =
        packing.pack(products.rows.owner(left) - tile.first_row, products.b.csr.targets[right]);
    terms.values[i] = products.a.weight(left) * products.b.weight(right);
  });
  return terms;
}

Sums sum_by_pair(Sums terms, int bits) {
  Array<uint64_t> pairs = std::move(terms.pairs);
  Array<uint64_t> payload = std::exchange(terms.values, {}).as<uint64_t>();
  sort_pairs(pairs, payload, bits);
  Array<Offset> runs = equal_runs(pairs);
  Array<double> values = reduce_segments(runs, 0.0, Items<double>{payload.as<double>()});
  return {gather(pairs, runs.slice(0, values.size())), values};
}

// Where the unfinished row, if there is one, begins in the tile's sums.
int64_t count_finished(const Sums &sums, Tile tile, PairPacking packing) {
  if (tile.left_over == 0) return sums.pairs.size();
  auto search = [=] DEVICE(int64_t) {
    return lower_bound(sums.pairs, 0, sums.pairs.size(), packing.pack(tile.rows - 1, 0));
  };
  return tabulate<int64_t>(1, search).read(0);
}

// The sums from `first` on, as row 0 of the next tile.
Sums carry_from(const Sums &sums, int64_t first, PairPacking packing) {
  int64_t count = sums.pairs.size() - first;
  Array<uint64_t> pairs = tabulate<uint64_t>(
      count, [=] DEVICE(int64_t i) { return packing.pack(0, packing.low(sums.pairs[first + i])); });
  return {pairs, sums.values.slice(first, count).clone()};
}

void append_sums(MatrixRows &result, const Sums &sums, int64_t count, PairPacking packing,
                 const Array<Key> &row_keys, const Array<Key> &column_keys) {
  Array<Key> src(count), dst(count);
  Array<double> weights = tabulate<double>(count, [=] DEVICE(int64_t i) {
    src[i] = row_keys[packing.high(sums.pairs[i])];
    dst[i] = column_keys[packing.low(sums.pairs[i])];
    return sums.values[i];
  });
  result.append(src, dst, weights);
}

Result multiply(const Graph &left, const Graph &right) {
  const Products products = list_products(left, right);
  const Array<Key> row_keys = left.nodes.keys, column_keys = right.nodes.keys;
  int64_t total = products.starts.read(products.a.csr.edge_count());
  int64_t inputs = products.a.csr.edge_count() + products.b.csr.edge_count();

  MatrixRows result;
  Sums carried;
  for (int64_t first = 0; first < total;) {
    // At least as many new products as carried sums, which bounds the cost of sorting those again.
    int64_t size = greater(tile_items(inputs + result.size()), carried.pairs.size());
    Tile tile = cut_tile(products, first, lesser(first + size, total));
    PairPacking packing(tile.rows, column_keys.size());
    Sums sums = sum_by_pair(expand_tile(products, tile, packing, carried), packing.bits());

    int64_t finished = count_finished(sums, tile, packing);
    append_sums(result, sums, finished, packing, row_keys.slice(tile.first_row, tile.rows),
                column_keys);
    carried = carry_from(sums, finished, packing);
    first = tile.last;
  }
  return result.finish();
}

// A sum of products. It becomes an entry of the result only if it has at least one product.
struct Dot {
  double sum;
  int64_t terms;

  DEVICE Dot operator+(const Dot &other) const { return {sum + other.sum, terms + other.terms}; }
};

// The sum starts at -0.0 because that is the identity of addition. A start of 0.0 would lose the
// sign of a product that is -0.0, since 0.0 + -0.0 is 0.0.
HOST_DEVICE constexpr Dot empty_dot() { return {-0.0, 0}; }

struct Range {
  Offset first, last;

  DEVICE int64_t size() const { return last - first; }
};

// One side of the dot products: the rows of `a`, or the columns of `b`.
struct DotSide {
  Matrix entries;
  NodePlaces of_mask;   // the mask's nodes among this side's
  NodePlaces opposite;  // this side's nodes among the other's

  DEVICE Range at(int64_t mask_node) const {
    SortedPlace node = of_mask[mask_node];
    if (!node.found) return {0, 0};
    return {entries.csr.offsets[node.rank], entries.csr.offsets[node.rank + 1]};
  }
};

// How many entries of the shorter vector one thread looks for in the longer one.
constexpr int64_t piece_probes = 32;

DEVICE Dot dot_piece(const DotSide &few, Range own, const DotSide &many, Range other,
                     int64_t piece) {
  const Array<Node> &indexes = few.entries.csr.targets, &sorted = many.entries.csr.targets;
  Offset first = own.first + piece * piece_probes, last = lesser(first + piece_probes, own.last);
  auto highest = static_cast<Node>(few.opposite[indexes[last - 1]].rank);
  other.last =
      partition_point(other.first, other.last, [&](int64_t i) { return sorted[i] <= highest; });

  Dot dot = empty_dot();
  for (Offset entry = first; entry < last && other.size() > 0; entry++) {
    SortedPlace index = few.opposite[indexes[entry]];
    if (!index.found) continue;
    other.first = lower_bound(sorted, other.first, other.last, static_cast<Node>(index.rank));
    if (other.size() > 0 && sorted[other.first] == index.rank)
      dot = dot + Dot{few.entries.weight(entry) * many.entries.weight(other.first), 1};
  }
  return dot;
}

// The dot products on the mask's pairs, cut into pieces.
struct Dots {
  DotSide a;
  DotSide b;
  Csr mask;
  Segments rows;         // of the mask
  Array<Offset> starts;  // the first piece of each pair
};

Dots list_dots(const Graph &left, const Graph &right, const Graph &mask) {
  const DotSide a{matrix(left, Direction::out), place_nodes(mask, left), place_nodes(left, right)};
  const DotSide b{matrix(right, Direction::in), place_nodes(mask, right), place_nodes(right, left)};
  const Csr pairs = pattern(mask, Direction::out);
  Segments rows = pairs.rows();
  Array<Offset> starts = offsets_from_sizes(pairs.edge_count(), [=] DEVICE(int64_t pair) {
    return divide_up(lesser(a.at(rows.owner(pair)).size(), b.at(pairs.targets[pair]).size()),
                     piece_probes);
  });
  return {a, b, pairs, rows, starts};
}

// The pairs from `first` on whose first pieces lie within one tile.
Range cut_pairs(const Dots &dots, Offset first, int64_t pieces) {
  auto search = [=] DEVICE(int64_t) {
    return lower_bound(dots.starts, first, dots.mask.edge_count(), dots.starts[first] + pieces);
  };
  return {first, tabulate<Offset>(1, search).read(0)};
}

Array<Dot> compute_dots(const Dots &dots, Range pairs) {
  int64_t count = pairs.last - pairs.first;
  Array<Offset> offsets = tabulate<Offset>(count + 1, [=] DEVICE(int64_t i) {
    return dots.starts[pairs.first + i] - dots.starts[pairs.first];
  });
  Segments pieces = segments_from_offsets(offsets, offsets.read(count));
  auto compute = [=] DEVICE(int64_t i) {
    int64_t owner = pieces.owner(i), piece = i - pieces.offsets[owner];
    Range row = dots.a.at(dots.rows.owner(pairs.first + owner));
    Range column = dots.b.at(dots.mask.targets[pairs.first + owner]);
    return row.size() <= column.size() ? dot_piece(dots.a, row, dots.b, column, piece)
                                       : dot_piece(dots.b, column, dots.a, row, piece);
  };
  Items<Dot> partial{tabulate<Dot>(pieces.total, compute, default_grain / piece_probes)};
  return reduce_segments(offsets, empty_dot(), partial);
}

Result multiply_on_mask(const Graph &left, const Graph &right, const Graph &mask) {
  const Dots dots = list_dots(left, right, mask);
  const Array<Key> keys = mask.nodes.keys;
  int64_t total = dots.mask.edge_count();
  int64_t inputs = dots.a.entries.csr.edge_count() + dots.b.entries.csr.edge_count() + total;
  // A piece takes less memory than a product, but several times as long.
  int64_t tile_pieces = tile_items(inputs) / 4;

  MatrixRows result;
  for (Offset first = 0; first < total;) {
    Range pairs = cut_pairs(dots, first, tile_pieces);
    Array<Dot> sums = compute_dots(dots, pairs);
    Selection stored = select(sums.size(), [=] DEVICE(int64_t i) { return sums[i].terms > 0; });
    Array<Key> src(stored.count), dst(stored.count);
    Array<double> weights(stored.count);
    for_each_selected(stored, [=] DEVICE(int64_t i, int64_t rank) {
      src[rank] = keys[dots.rows.owner(pairs.first + i)];
      dst[rank] = keys[dots.mask.targets[pairs.first + i]];
      weights[rank] = sums[i].sum;
    });
    result.append(src, dst, weights);
    first = pairs.last;
  }
  return result.finish();
}

}  // namespace

OPERATOR(spgemm)(const Arguments &arguments) {
  const auto &a = arguments.object<Graph>("a"), &b = arguments.object<Graph>("b");
  warn_if_disjoint(arguments, "a", "b");
  if (arguments.is_null("mask")) return multiply(a, b);
  return multiply_on_mask(a, b, arguments.object<Graph>("mask"));
}

}  // namespace gpugraph
