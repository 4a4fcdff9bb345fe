// Sparse matrices, entry by entry. Each entry of one matrix looks for its pair in the other, and
// the result comes out in order without a sort.
#include "dispatch/operator.h"
#include "forms/alignment.h"
#include "forms/matrix.h"

namespace gpugraph {
namespace {

// The result columns `src` and `dst`.
struct Ends {
  Array<Key> src;
  Array<Key> dst;

  explicit Ends(int64_t count) : src(count), dst(count) {}

  DEVICE void set(int64_t i, const Array<Key> &keys, int64_t source, Node target) const {
    Key from = keys[source], to = keys[target];
    src[i] = from;
    dst[i] = to;
  }
};

struct Operand {
  const Graph &graph;
  Matrix entries;

  explicit Operand(const Graph &graph) : graph(graph), entries(matrix(graph, Direction::out)) {}

  int64_t size() const { return entries.csr.edge_count(); }
};

PairPlaces place_entries(const Operand &own, const Operand &other) {
  return place_pairs(own.entries.csr, other.entries.csr, place_nodes(own.graph, other.graph));
}

Column weights_or_ones(const Array<double> &weights, int64_t count) {
  return weights.empty() ? Column::constant(count, 1) : Column(weights);
}

// The work follows the size of `few`.
Result multiply(const Operand &few, const Operand &many) {
  const Matrix a = few.entries, b = many.entries;
  const Array<Key> keys = few.graph.nodes.keys;
  PairPlaces places = place_entries(few, many);
  bool weighted = !a.weights.empty() || !b.weights.empty();

  Array<double> products(weighted ? few.size() : 0);
  Selection shared = select(few.size(), [=] DEVICE(int64_t entry) {
    SortedPlace place = places.find(places.rows.owner(entry), entry);
    if (place.found && weighted) products[entry] = a.weight(entry) * b.weight(place.rank);
    return place.found;
  });

  bool has_gaps = weighted && shared.count < few.size();
  Array<double> weights = has_gaps ? Array<double>(shared.count) : products;
  Ends ends(shared.count);
  for_each_selected(shared, [=] DEVICE(int64_t entry, int64_t rank) {
    double product = has_gaps ? products[entry] : 0;
    ends.set(rank, keys, places.rows.owner(entry), a.csr.targets[entry]);
    if (has_gaps) weights[rank] = product;
  });
  return table_of({ends.src, ends.dst, weights_or_ones(weights, shared.count)});
}

// An entry of the sum comes after the entries of `many` and the unmatched ones of `few` before it.
Result add(const Operand &few, const Operand &many) {
  const Matrix a = few.entries, b = many.entries;
  const Array<Key> a_keys = few.graph.nodes.keys, b_keys = many.graph.nodes.keys;
  PairPlaces in_b = place_entries(few, many), in_a = place_entries(many, few);
  Selection only_a = select(few.size(), [=] DEVICE(int64_t entry) {
    return !in_b.find(in_b.rows.owner(entry), entry).found;
  });

  Array<double> sums(only_a.count + many.size());
  Ends ends(sums.size());
  for_each_selected(only_a, [=] DEVICE(int64_t entry, int64_t rank) {
    int64_t row = in_b.rows.owner(entry);
    int64_t i = rank + in_b.find(row, entry).rank;
    ends.set(i, a_keys, row, a.csr.targets[entry]);
    sums[i] = a.weight(entry);
  });
  for_each(many.size(), [=] DEVICE(int64_t entry) {
    int64_t row = in_a.rows.owner(entry);
    SortedPlace place = in_a.find(row, entry);
    int64_t i = entry + only_a.rank(place.rank);
    ends.set(i, b_keys, row, b.csr.targets[entry]);
    sums[i] = place.found ? a.weight(place.rank) + b.weight(entry) : b.weight(entry);
  });
  return table_of({ends.src, ends.dst, sums});
}

}  // namespace

OPERATOR(sparse_coalesce)(const Arguments &arguments) {
  Operand a(arguments.object<Graph>("a"));
  const Array<Key> keys = a.graph.nodes.keys;
  const Array<Node> targets = a.entries.csr.targets;
  Segments rows = a.entries.csr.rows();
  Ends ends(a.size());
  for_each(a.size(),
           [=] DEVICE(int64_t entry) { ends.set(entry, keys, rows.owner(entry), targets[entry]); });
  return table_of({ends.src, ends.dst, weights_or_ones(a.entries.weights, a.size())});
}

OPERATOR(sparse_mul)(const Arguments &arguments) {
  Operand a(arguments.object<Graph>("a")), b(arguments.object<Graph>("b"));
  warn_if_disjoint(arguments, "a", "b");
  if (b.size() < a.size()) return multiply(b, a);
  return multiply(a, b);
}

OPERATOR(sparse_add)(const Arguments &arguments) {
  Operand a(arguments.object<Graph>("a")), b(arguments.object<Graph>("b"));
  if (b.size() < a.size()) return add(b, a);
  return add(a, b);
}

OPERATOR(sparse_mask)(const Arguments &arguments) {
  const auto &source = arguments.object<Graph>("a"), &mask = arguments.object<Graph>("mask");
  warn_if_disjoint(arguments, "a", "mask");
  const Matrix a = matrix(source, Direction::out);
  const Array<Key> keys = mask.nodes.keys;
  PairPlaces places = place_pairs(pattern(mask, Direction::out), a.csr, place_nodes(mask, source));

  Ends ends(places.own.edge_count());
  Array<double> weights = tabulate<double>(ends.src.size(), [=] DEVICE(int64_t entry) {
    int64_t row = places.rows.owner(entry);
    SortedPlace place = places.find(row, entry);
    double weight = place.found ? a.weight(place.rank) : 0.0;
    ends.set(entry, keys, row, places.own.targets[entry]);
    return weight;
  });
  return table_of({ends.src, ends.dst, weights});
}

}  // namespace gpugraph
