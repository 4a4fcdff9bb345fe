// The operator `match`. src/patterns.h describes its arguments and its result.
#include <algorithm>
#include <optional>

#include "operators/patterns/listing.h"
#include "operators/patterns/pair_search.h"
#include "operators/patterns/selection.h"
#include "operators/patterns/small_listing.h"
#include "operators/patterns/steps.h"

namespace gpugraph::patterns {
namespace {

Program bind_pattern(const Arguments &arguments) {
  std::vector<const PropertyGraph *> inputs;
  std::vector<int> columns;
  for (size_t i = 0; i < arguments.count("label"); i++) {
    inputs.push_back(&arguments.object<PropertyGraph>({"label", i}));
    columns.push_back(inputs.back()->property_count());
  }
  std::vector<KeyList> keys;
  for (size_t i = 0; i < arguments.count("keys"); i++)
    keys.push_back(key_list(arguments.column({"keys", i})));
  return {read_pattern(arguments.condition(), columns, static_cast<int64_t>(keys.size())), inputs,
          keys};
}

// What to ask of a search, if one can answer the pattern.
std::optional<Wish> wish_of(const Pattern &pattern) {
  const Pattern::Path &path = pattern.paths[0];
  const ElementSet ends = only(path.first) | only(path.last);
  if (path.selector != SELECT_ALL) return Wish{path.selector, path.k, ends, 0, 0};
  if (!pattern.is_distinct) return std::nullopt;

  ElementSet returned = 0;
  for (const Pattern::Field &field : pattern.fields) {
    if (pattern.elements[field.element].group != no_link) return std::nullopt;
    returned |= only(field.element);
  }
  auto has_mode = [](const Pattern::Path &each) { return each.mode != MODE_WALK; };
  if (std::none_of(pattern.paths.begin(), pattern.paths.end(), has_mode))
    return Wish{SELECT_SHORTEST, 1, returned, 0, 0};
  if (pattern.paths.size() > 1 || (returned & ~ends) != 0) return std::nullopt;
  return Wish{SELECT_SHORTEST, 1, ends, 0, 0};
}

Result run(const Arguments &arguments) {
  Program program = bind_pattern(arguments);
  check_costs(program);
  std::optional<Wish> wish = wish_of(program.pattern);
  std::vector<Move> moves = choose_order(program, wish.has_value());
  if (moves.empty() && program.pattern.paths[0].selector != SELECT_ALL)
    throw Error(
        sqlstate::not_supported,
        "under a selector, a repeated edge cannot be compared with elements on both sides of it")
        .with_hint("Pass the values of one side as parameters.");
  if (moves.empty()) {
    wish.reset();
    moves = choose_order(program, false);
  }
  make_steps(program, moves, wish ? wish->kept : 0);

  const Machine machine = program.upload();
  // A listing's rows may repeat, so there is no telling how many of them DISTINCT needs.
  const bool needs_all_rows = program.pattern.is_distinct && !wish;
  Answer answer(program, machine, needs_all_rows ? INT64_MAX : arguments.integer("most_rows"));
  const Array<int64_t> few =
      wish ? Array<int64_t>() : try_small_listing(answer.writer(), moves.front().node);
  if (!few.empty()) {
    program.check_comparisons(machine);
    return table_of({few});
  }
  try {
    if (wish) {
      wish->first = moves.front().node;
      wish->last = moves.back().node;
      if (!try_pair_search(program, machine, *wish, answer))
        select_matches(program, machine, *wish, answer);
    } else {
      list_matches(machine, answer);
    }
    return answer.finish(wish ? METHOD_SEARCH : METHOD_LISTING, moves.front().node);
  } catch (const Error &error) {
    if (strcmp(error.failure.sqlstate, sqlstate::out_of_memory) != 0) throw;
    throw error.with_hint(too_many_matches().failure.hint);
  }
}

}  // namespace

OPERATOR(match)(const Arguments &arguments) { return run(arguments); }

}  // namespace gpugraph::patterns
