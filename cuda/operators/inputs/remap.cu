// Between keys and their numbers: renumber, remap, lookup and reverse_lookup.
#include "dispatch/operator.h"
#include "graph/graph.h"
#include "keys/input.h"

namespace gpugraph {
namespace {

// A map, a graph's nodes or a numbered list, as one thing.
struct Numbers {
  KeyMap map;
  Array<int64_t> stored;  // empty if a position is its own number

  // Spelled out, or nvcc 13 takes the map's destructor for a host function.
  HOST_DEVICE ~Numbers() {}

  DEVICE int64_t number(Node position) const {
    return stored.empty() ? position : stored[position];
  }
  DEVICE int64_t position(int64_t number) const {
    if (!stored.empty()) return find_sorted(stored, 0, stored.size(), number);
    return number >= 0 && number < map.size() ? number : -1;
  }
};

Numbers numbers_of_relation(const Arguments &arguments) {
  if (const auto *graph = arguments.object_if<Graph>("map")) return {graph->nodes, {}};
  const auto &map = arguments.object<Map>("map");
  return {map.nodes, map.stored_numbers};
}

Numbering number_list(const Nullable<Key> &keys, bool sorted) {
  return sorted ? number_ascending(keys) : number_by_first_occurrence(keys);
}

// An absent query gives NULL, or `missing` if there is one.
template <class T>
Column look_up_as(const Numbers &numbers, const Nullable<Key> &queries, const int64_t *missing) {
  Nullable<T> found{Array<T>(queries.size()), Array<uint8_t>(missing ? 0 : queries.size())};
  T absent = missing ? static_cast<T>(*missing) : 0;
  for_each(queries.size(), [=] DEVICE(int64_t i) {
    Node position = queries.is_null(i) ? no_node : numbers.map.find(queries[i]);
    found.values[i] = position == no_node ? absent : static_cast<T>(numbers.number(position));
    if (!found.nulls.empty()) found.nulls[i] = position == no_node;
  });
  return found;
}

Column look_up(const Numbers &numbers, const Nullable<Key> &queries,
               const int64_t *missing = nullptr) {
  bool narrow = numbers.stored.empty() && (!missing || *missing == static_cast<Node>(*missing));
  return narrow ? look_up_as<Node>(numbers, queries, missing)
                : look_up_as<int64_t>(numbers, queries, missing);
}

}  // namespace

OPERATOR(renumber)(const Arguments &arguments) {
  Numbers numbers = numbers_of_relation(arguments);
  if (!numbers.stored.empty()) return table_of({numbers.map.keys, numbers.stored});
  return table_of({numbers.map.keys, sequence<Node>(numbers.map.size())});
}

OPERATOR(array_renumber)(const Arguments &arguments) {
  Array<Key> keys = number_list(arguments.list("keys"), arguments.flag("sorted")).keys;
  return table_of({keys, sequence<Node>(keys.size())});
}

OPERATOR(remap)(const Arguments &arguments) {
  Nullable<Key> queries = arguments.list("queries");
  return table_of({queries, look_up(numbers_of_relation(arguments), queries)});
}

OPERATOR(array_remap)(const Arguments &arguments) {
  KeyMap map = number_list(arguments.list("keys"), arguments.flag("sorted")).to_map();
  Nullable<Key> queries = arguments.list("queries");
  return table_of({queries, look_up({map, {}}, queries)});
}

OPERATOR(lookup)(const Arguments &arguments) {
  int64_t missing = arguments.is_null("missing") ? 0 : arguments.integer("missing");
  return table_of({look_up(numbers_of_relation(arguments), arguments.list("queries"),
                           arguments.is_null("missing") ? nullptr : &missing)});
}

OPERATOR(reverse_lookup)(const Arguments &arguments) {
  Numbers numbers = numbers_of_relation(arguments);
  Nullable<int64_t> queries = arguments.list("idx");
  Nullable<Key> keys{Array<Key>(queries.size()), Array<uint8_t>(queries.size())};
  for_each(queries.size(), [=] DEVICE(int64_t i) {
    int64_t position = queries.is_null(i) ? -1 : numbers.position(queries[i]);
    keys.values[i] = position < 0 ? 0 : numbers.map.keys[position];
    keys.nulls[i] = position < 0;
  });
  return table_of({keys});
}

}  // namespace gpugraph
