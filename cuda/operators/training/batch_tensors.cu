// Describing a mini-batch as tensors. Each is computed straight into its place in the file, by a
// writer that runs once all their sizes are known.
#include <numeric>

#include "operators/training/batch_features.h"

namespace gpugraph {
namespace {

constexpr ElementType byte_type{"U8", 1};
constexpr int64_t uuid_bytes = 16;

// A tensor of value_of(i).
template <class ValueOf>
void write_integers(int64_t *to, int64_t count, const ValueOf &value_of) {
  for_each(count, [=] DEVICE(int64_t i) { to[i] = value_of(i); });
}

template <class ValueOf>
void add_list(TensorFile &file, const std::string &name, int64_t count, ValueOf value_of) {
  file.add_integers(name, {count}, [=](int64_t *to) { write_integers(to, count, value_of); });
}

// The nodes' positions in one of their type's inputs.
Array<Node> rows_in(const KeyIndex &index, const SampledNodes &sampled) {
  const TreeNodes nodes = sampled.nodes();
  const IdTranslation input = sampled.space.translation(index);
  return tabulate<Node>(nodes.size(),
                        [=] DEVICE(int64_t i) { return input.position(nodes.id(i)); });
}

// For each sampled node, in ticks. Empty for a type without such times.
Nullable<int64_t> ticks_of(const NodeTimes &times, const SampledNodes &sampled) {
  return times.exist() ? times.ticks_of(rows_in(times.index(), sampled)) : Nullable<int64_t>();
}

DEVICE uint8_t byte_of(WordKey key, int64_t i) {
  return static_cast<uint8_t>(key[i / 8] >> i % 8 * 8);
}

// Text has no zero byte, and ends in its last word that is not zero.
DEVICE int64_t text_length(WordKey key) {
  int64_t words = key.length;
  while (words > 0 && key[words - 1] == 0) words--;
  return words == 0 ? 0 : 8 * words - leading_zeros(key[words - 1]) / 8;
}

// The keys of sampled nodes, and those of sampled edges, as the functions below read them.
struct KeysOfNodes {
  TreeNodes nodes;
  NodeIds ids;

  int64_t size() const { return nodes.size(); }
  DEVICE AnyKey operator[](int64_t i) const { return ids.key(nodes.id(i)); }
};

struct KeysOfEdges {
  Array<Node> positions;
  KeyIndex index;

  int64_t size() const { return positions.size(); }
  DEVICE AnyKey operator[](int64_t i) const { return index.key(positions[i]); }
};

// `offsets` is empty for uuids.
template <class Keys>
void write_key_bytes(uint8_t *to, const Keys &keys, const Array<Offset> &offsets) {
  for_each(keys.size(), [=] DEVICE(int64_t i) {
    const WordKey key = keys[i].words;
    const int64_t first = offsets.empty() ? i * uuid_bytes : offsets[i];
    const int64_t length = offsets.empty() ? uuid_bytes : offsets[i + 1] - first;
    for (int64_t k = 0; k < length; k++) to[first + k] = byte_of(key, k);
  });
}

// Only text has the tensor `offsets_name`.
template <class Keys>
void add_keys(TensorFile &file, const std::string &name, const std::string &offsets_name,
              ColumnType type, const Keys &keys) {
  if (type == TYPE_INT64) {
    add_list(file, name, keys.size(), [=] DEVICE(int64_t i) { return keys[i].integer; });
    return;
  }
  std::vector<int64_t> shape{keys.size(), uuid_bytes};
  Array<Offset> offsets;
  if (type == TYPE_TEXT) {
    offsets = offsets_from_sizes(keys.size(),
                                 [=] DEVICE(int64_t i) { return text_length(keys[i].words); });
    shape = {offsets.read(keys.size())};
    add_list(file, offsets_name, offsets.size(), [=] DEVICE(int64_t i) { return offsets[i]; });
  }
  file.add(name, byte_type, shape,
           [keys, offsets](uint8_t *to) { write_key_bytes(to, keys, offsets); });
}

void add_node_times(TensorFile &file, const NodeType &type, const Horizon &horizon, Clock clock) {
  const Nullable<int64_t> ticks = horizon.node_ticks;
  add_list(file, type.name + ".time", ticks.size(), [=] DEVICE(int64_t i) {
    return ticks.is_null(i) || horizon.hides_node(i) ? INT64_MIN : clock.time(ticks[i]);
  });
}

void add_node_type(TensorFile &file, const Batch &batch, size_t index, const Arguments &arguments) {
  const NodeType &type = batch.types.nodes[index];
  const SampledNodes &sampled = batch.sample.nodes[index];
  const TreeNodes nodes = sampled.nodes();
  const Array<Node> inputs = batch.seeds.tree_inputs;
  const Horizon horizon{nodes, batch.rules.spans, ticks_of(type.times, sampled),
                        ticks_of(type.feature_times, sampled)};
  if (type.features != nullptr)
    add_node_features(file, type, sampled, horizon, arguments.choice<Dtype>("dtype"),
                      arguments.integer("now"));
  if (type.key_type == TYPE_INT64 || arguments.flag("with_keys"))
    add_keys(file, type.name + (type.key_type == TYPE_INT64 ? ".n_id" : ".keys"),
             type.name + ".key_offsets", type.key_type, KeysOfNodes{nodes, sampled.space.ids()});
  if (type.times.exist()) add_node_times(file, type, horizon, batch.types.clock);
  if (batch.rules.disjoint)
    add_list(file, type.name + ".batch", nodes.size(),
             [=] DEVICE(int64_t i) { return inputs[nodes.tree(i)]; });

  std::vector<int64_t> counts(batch.types.hops + 1);
  std::adjacent_difference(sampled.hop_ends.begin(), sampled.hop_ends.end(), counts.begin());
  file.note(type.name + ".num_sampled_nodes", json_list(counts));
}

// Writes value_of(hop, i) for the edges of each hop in turn, and returns where they end.
template <class ValueOf>
int64_t *write_by_hop(int64_t *to, const std::vector<HopEdges> &hops, const ValueOf &value_of) {
  for (const HopEdges &hop : hops) {
    for_each(hop.size(), [=] DEVICE(int64_t i) { to[i] = value_of(hop, i); });
    to += hop.size();
  }
  return to;
}

void write_edge_index(int64_t *to, const std::vector<HopEdges> &hops) {
  to = write_by_hop(to, hops,
                    [] DEVICE(const HopEdges &hop, int64_t i) { return hop.reached_numbers[i]; });
  write_by_hop(to, hops,
               [] DEVICE(const HopEdges &hop, int64_t i) { return hop.drawing_number(i); });
}

// A graph keeps no ids if all of them are NULL.
void write_edge_ids(int64_t *to, const std::vector<HopEdges> &hops, const Adjacency &adjacency,
                    const EdgeType &type) {
  const Nullable<int64_t> ids = type.graph->ids;
  const bool by_position = type.ids == EdgeIds::absent;
  write_by_hop(to, hops, [=] DEVICE(const HopEdges &hop, int64_t i) {
    const Offset edge = adjacency.edge(hop.entries[i]);
    return by_position ? edge : ids.size() == 0 || ids.is_null(edge) ? int64_t{-1} : ids[edge];
  });
}

void write_edge_times(int64_t *to, const std::vector<HopEdges> &hops, const Adjacency &adjacency,
                      const EdgeType &type, Clock clock) {
  const Array<int64_t> times = type.graph->times.values;
  const int64_t scale = type.time_scale;
  write_by_hop(to, hops, [=] DEVICE(const HopEdges &hop, int64_t i) {
    return clock.time(to_ticks(times[adjacency.edge(hop.entries[i])], scale));
  });
}

Array<int64_t> edge_positions(const std::vector<HopEdges> &hops, const Adjacency &adjacency,
                              int64_t count) {
  Array<int64_t> edges(count);
  write_by_hop(edges.data(), hops, [=] DEVICE(const HopEdges &hop, int64_t i) {
    return adjacency.edge(hop.entries[i]);
  });
  return edges;
}

KeysOfEdges keys_of_edges(const BatchTypes &types, const EdgeType &type,
                          const Array<int64_t> &edges) {
  return {gather(edge_key_positions(types, type), edges),
          key_index(*type.keys.to_sources, type.keys.type)};
}

void add_edge_type(TensorFile &file, const Batch &batch, size_t index, Dtype dtype) {
  const EdgeType &type = batch.types.edges[index];
  const std::vector<HopEdges> &hops = batch.sample.edges[index];
  const Adjacency &adjacency = batch.rules.edges[index].adjacency;
  std::vector<int64_t> counts(batch.rules.induced ? 1 : batch.types.hops);
  for (size_t hop = 0; hop < hops.size(); hop++) counts[hop] = hops[hop].size();
  const int64_t count = std::accumulate(counts.begin(), counts.end(), int64_t{0});

  if (!batch.rules.induced) file.note(type.name + ".num_sampled_edges", json_list(counts));
  file.add_integers(type.name + ".edge_index", {2, count},
                    [&](int64_t *to) { write_edge_index(to, hops); });
  if (type.ids != EdgeIds::other)
    file.add_integers(type.name + ".e_id", {count},
                      [&](int64_t *to) { write_edge_ids(to, hops, adjacency, type); });
  const bool has_keys = type.keys.to_sources != nullptr, has_features = type.feature_width > 0;
  const Array<int64_t> edges =
      has_keys || has_features ? edge_positions(hops, adjacency, count) : Array<int64_t>();
  if (has_keys)
    add_keys(file, type.name + ".edge_keys", type.name + ".edge_key_offsets", type.keys.type,
             keys_of_edges(batch.types, type, edges));
  if (has_features) add_edge_features(file, type, edges, dtype);
  if (type.time_scale != 0)
    file.add_integers(type.name + ".edge_time", {count}, [&](int64_t *to) {
      write_edge_times(to, hops, adjacency, type, batch.types.clock);
    });
}

void write_label_index(int64_t *to, const Array<Node> &sources, const Array<Node> &targets) {
  for_each(targets.size(), [=] DEVICE(int64_t i) {
    to[i] = sources[i % sources.size()];
    to[targets.size() + i] = targets[i];
  });
}

// Times that were passed come back as they were, even those that are too large for ticks.
void add_seed_times(TensorFile &file, const Batch &batch, const Arguments &arguments) {
  const Array<int64_t> ticks = batch.seeds.input_ticks;
  const Array<int64_t> passed =
      arguments.is_null("times") ? Array<int64_t>() : arguments.list("times").values;
  const Clock clock = batch.types.clock;
  add_list(file, "seed_time", ticks.size(),
           [=] DEVICE(int64_t i) { return passed.empty() ? clock.time(ticks[i]) : passed[i]; });
}

}  // namespace

TensorFile batch_tensors(const Batch &batch, const Arguments &arguments) {
  TensorFile file;
  for (size_t i = 0; i < batch.types.nodes.size(); i++) add_node_type(file, batch, i, arguments);
  for (size_t i = 0; i < batch.types.edges.size(); i++)
    add_edge_type(file, batch, i, arguments.choice<Dtype>("dtype"));
  if (arguments.flag("is_timed")) add_seed_times(file, batch, arguments);
  const BatchSeeds &seeds = batch.seeds;
  if (!arguments.is_null("targets"))
    file.add_integers("edge_label_index", {2, seeds.target_numbers.size()}, [&](int64_t *to) {
      write_label_index(to, seeds.source_numbers, seeds.target_numbers);
    });
  return file;
}

}  // namespace gpugraph
