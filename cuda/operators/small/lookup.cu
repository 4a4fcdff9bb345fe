// `lookup` and `remap` of a few keys.
#include "small/call.h"

namespace gpugraph {
namespace {

struct LookUp {
  Overlay map;
  SmallList queries;
  const int64_t *stored_numbers;  // null if a position is its own number
  AttributeView added_numbers;
  bool returns_keys;
  bool has_missing;
  int64_t missing;

  DEVICE int64_t number_of(Node node) const {
    if (stored_numbers == nullptr) return map.merged_position(node);
    const Overlay::Range added = map.added_at(node, 0);
    return added.count > 0 ? added_numbers.words[map.added[0][added.first].row]
                           : stored_numbers[map.position_of(node)];
  }

  DEVICE void operator()(Team &team, ResultWriter &result) const {
    const int number_column = returns_keys ? 1 : 0;
    result.add_rows(team, queries.size, [&](int i, const ResultRow &row) {
      if (returns_keys) row.set_key(0, team, queries, i);
      const Node node = queries.is_null(team, i) ? no_node : map.find(queries.key(team, i));
      if (node == no_node && !has_missing) return row.set_null(number_column);
      row.set(number_column, node == no_node ? missing : number_of(node));
    });
  }
};

LookUp prepare(SmallCall &call) {
  const SmallList queries = call.list("queries");
  const SmallInput &input = call.input("map");
  // Under a condition, a key's number depends on all the rows before it.
  if (input.filter != nullptr) throw NotSmall{};
  const auto *map = dynamic_cast<const Map *>(input.base);
  if (map == nullptr) input.graph();
  return {input.overlay(),
          queries,
          map != nullptr && !map->stored_numbers.empty() ? map->stored_numbers.data() : nullptr,
          input.changes != nullptr ? input.changes->attributes().columns[Attributes::id]
                                   : AttributeView{},
          false,
          false,
          0};
}

}  // namespace

SMALL_OPERATOR(lookup)(SmallCall &call) {
  LookUp job = prepare(call);
  job.has_missing = !call.arguments.is_null("missing");
  job.missing = job.has_missing ? call.arguments.integer("missing") : 0;
  return call.run({{TYPE_INT64, job.has_missing ? STORAGE_VALUES : STORAGE_NULLABLE}}, job);
}

SMALL_OPERATOR(remap)(SmallCall &call) {
  LookUp job = prepare(call);
  job.returns_keys = true;
  return call.run({call.keys(job.queries.nulls.offset >= 0), {TYPE_INT64, STORAGE_NULLABLE}}, job);
}

}  // namespace gpugraph
