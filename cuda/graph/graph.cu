// What operators ask of any graph: its rows, its degrees, its result columns and its weights'
// rules.
#include "graph/graph.h"

#include <cmath>
#include <cstdio>

#include "primitives/half.h"
#include "primitives/reduce.h"

namespace gpugraph {
namespace {

Array<int64_t> count_in_degrees(const Csr &csr) {
  return histogram(csr.node_count(), csr.edge_count(),
                   [=] DEVICE(int64_t edge) { return csr.targets[edge]; });
}

Node source_of(const Csr &csr, Offset edge) {
  return static_cast<Node>(find_first(
      csr.node_count(), [=] DEVICE(int64_t node) { return csr.offsets[node + 1] > edge; }));
}

}  // namespace

void Graph::set_attributes(const Attributes &attributes) {
  const std::vector<Attribute> &all = attributes.columns;
  weights = {all[Attributes::weight].values.as<double>(), all[Attributes::weight].nulls};
  ids = all[Attributes::id];
  times = all[Attributes::time];
  extras.assign(all.begin() + Attributes::first_extra, all.end());
}

int64_t Graph::content_bytes() const {
  int64_t bytes = footprint(out.offsets, out.targets, lone_rows, weights.values, weights.nulls,
                            ids.values, ids.nulls, times.values, times.nulls);
  for (const Attribute &extra : extras) bytes += footprint(extra.values, extra.nulls);
  return bytes;
}

void Graph::verify() const {
  INVARIANT(out.node_count() == nodes.size());
  INVARIANT(lone_rows.empty() || lone_rows.size() == nodes.size());
  const Attributes all = attributes();
  for (const Attribute &each : all.columns) {
    INVARIANT(each.size() == 0 || each.size() == out.edge_count());
    INVARIANT(each.nulls.empty() || each.nulls.size() == each.size());
  }
  verify_ascending(nodes.keys);
  out.verify(Repeats::allowed);

  const Csr csr = out;
  const AttributeViews values = views_of(all);
  verify_each(all.present() == 0 ? 0 : csr.edge_count() - 1, [=] DEVICE(Offset edge) {
    const bool next_is_parallel = csr.targets[edge] == csr.targets[edge + 1] &&
                                  find_sorted(csr.offsets, 0, csr.offsets.size(), edge + 1) < 0;
    INVARIANT(!next_is_parallel || compare(values, edge, values, edge + 1) <= 0);
  });
}

std::string Graph::describe_edge(Offset edge, const EdgeWording &wording) const {
  auto text = [&](const EdgeWording::NodeText &own, Node node) {
    return own ? own(node) : key_text(nodes.keys.read(node));
  };
  return "from " + text(wording.source, source_of(out, edge)) + " to " +
         text(wording.target, out.targets.read(edge));
}

std::string number_text(double number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number < 0 ? "-Infinity" : "Infinity";
  char text[32];
  snprintf(text, sizeof text, "%g", number);
  return text;
}

Array<Node> Csr::sources() const {
  Segments segments = rows();
  return tabulate<Node>(
      edge_count(), [=] DEVICE(int64_t edge) { return static_cast<Node>(segments.owner(edge)); });
}

Csr csr_from_sorted(const Array<uint64_t> &pairs, PairPacking packing, int64_t node_count) {
  Csr csr{offsets_from_sorted(node_count, pairs.size(),
                              [=] DEVICE(int64_t i) { return packing.high(pairs[i]); }),
          tabulate<Node>(pairs.size(), [=] DEVICE(int64_t i) { return packing.low(pairs[i]); })};
  csr.verify(Repeats::allowed);
  return csr;
}

Expansion expand(const Csr &csr, const Array<Node> &nodes) {
  Array<Offset> first_edges(nodes.size());
  Segments segments = segments_from_sizes(nodes.size(), [=] DEVICE(int64_t i) {
    first_edges[i] = nodes[i] == no_node ? 0 : csr.offsets[nodes[i]];
    return csr.degree(nodes[i]);
  });
  return {segments, first_edges};
}

const Array<int64_t> &Graph::in_degrees() const {
  return derived<InDegrees>([&] { return InDegrees{count_in_degrees(out)}; }).counts;
}

Column Graph::weight_column() const {
  return weights.size() == 0 ? Column::constant(out.edge_count(), 1) : Column(weights);
}

Column Graph::id_column() const {
  return ids.size() == 0 ? Column::absent(out.edge_count()) : Column(ids);
}

Column Graph::weight_column(const Array<Offset> &edges) const {
  return weights.size() == 0 ? Column::constant(edges.size(), 1) : Column(gather(weights, edges));
}

Column Graph::id_column(const Array<Offset> &edges) const {
  return ids.size() == 0 ? Column::absent(edges.size()) : Column(gather(ids, edges));
}

void Graph::require_weights(const EdgeWording &wording) const {
  const Array<uint8_t> nulls = weights.nulls;
  Offset edge = find_first(nulls.size(), [=] DEVICE(int64_t i) { return nulls[i] != 0; });
  if (edge >= 0)
    throw Error(sqlstate::null_not_allowed, "the weight of the edge %s is NULL",
                describe_edge(edge, wording).c_str())
        .with_hint(("Pass a view that has WHERE " + wording.weight + " IS NOT NULL.").c_str());
}

void Graph::require_proportions(const EdgeWording &wording) const {
  require_weights(wording);
  const Array<double> values = weights.values;
  Offset edge = find_first(
      values.size(), [=] DEVICE(int64_t i) { return values[i] < 0 || !is_finite(values[i]); });
  if (edge >= 0)
    throw Error(sqlstate::invalid_argument,
                "the weight of the edge %s must be finite and at least 0, not %s",
                describe_edge(edge, wording).c_str(), number_text(values.read(edge)).c_str())
        .with_hint(("Pass a view that filters or changes " + wording.weight + ".").c_str());
}

}  // namespace gpugraph
