// The operator `match`. src/patterns.h describes its arguments and its result.
#include <algorithm>

#include "operators/patterns/join.h"
#include "operators/patterns/listing.h"
#include "operators/patterns/plain_edge.h"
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

// How a pattern is to be answered.
struct Approach {
  MatchMethod method = METHOD_LISTING;
  Wish wish{SELECT_SHORTEST, 1, 0, 0, 0};
};

// Matches can be merged unless a row, or a path's mode, depends on all the steps that were taken.
Approach best_approach(const Pattern &pattern) {
  const Pattern::Path &path = pattern.paths[0];
  const ElementSet ends = only(path.first) | only(path.last);
  if (pattern.has_paths_selected_apart()) return {};
  if (path.selector != SELECT_ALL) return {METHOD_SEARCH, {path.selector, path.k, ends, 0, 0}};
  if (pattern.rows == ROWS_ALL) return {};

  Approach approach{pattern.rows == ROWS_DISTINCT && pattern.parts.size() == 1 ? METHOD_SEARCH
                                                                               : METHOD_FOLDING};
  for (const Pattern::Field &field : pattern.fields) {
    if (pattern.elements[field.element].group != no_link) return {};
    if (field.kind != FIELD_EXISTS) approach.wish.kept |= only(field.element);
  }
  auto has_mode = [](const Pattern::Path &each) { return each.mode != MODE_WALK; };
  if (std::none_of(pattern.paths.begin(), pattern.paths.end(), has_mode)) return approach;
  if (approach.method != METHOD_SEARCH || pattern.paths.size() > 1 ||
      (approach.wish.kept & ~ends) != 0)
    return {};
  approach.wish.kept = ends;
  return approach;
}

// Whether the call's result is the same in whichever order the matches are found. That order would
// decide a search's ties, the rows that a LIMIT keeps, and how PostgreSQL rounds a sum of floats.
bool ignores_order(const Pattern &pattern, const Approach &approach, int64_t most_rows) {
  auto has_numbers = [](const Pattern::Field &field) { return field.kind == FIELD_WORDS; };
  return approach.method != METHOD_SEARCH && !pattern.has_paths_selected_apart() &&
         most_rows == INT64_MAX &&
         (pattern.rows != ROWS_COUNTED ||
          std::none_of(pattern.fields.begin(), pattern.fields.end(), has_numbers));
}

// Falls back on a plain listing if no order suits the approach.
void plan_steps(Program &program, Approach &approach, int64_t most_rows) {
  std::vector<Move> moves =
      choose_order(program, {approach.method != METHOD_LISTING, approach.wish.kept});
  if (moves.empty() && (program.pattern.paths[0].selector != SELECT_ALL ||
                        program.pattern.has_paths_selected_apart()))
    throw Error(
        sqlstate::not_supported,
        "under a selector, a repeated edge cannot be compared with elements on both sides of it")
        .with_hint("Pass the values of one side as parameters.");
  if (moves.empty()) {
    approach = {};
    moves = choose_order(program, {});
  }
  approach.wish.first = moves.front().node;
  approach.wish.last = moves.back().node;
  program.is_folded = approach.method == METHOD_FOLDING;
  make_steps(program, moves, approach.wish.kept,
             ignores_order(program.pattern, approach, most_rows));
}

Result find_matches(Program &program, int64_t most_rows) {
  // A join finds all of its rows before it has the first.
  if (most_rows == INT64_MAX)
    if (Result joined = try_join(program)) return joined;
  check_costs(program);
  Approach approach = best_approach(program.pattern);
  plan_steps(program, approach, most_rows);
  // A listing's rows may repeat, so there is no telling how many of them DISTINCT needs.
  if (program.pattern.rows == ROWS_DISTINCT && approach.method != METHOD_SEARCH)
    most_rows = INT64_MAX;
  const Machine machine = program.upload();
  Answer answer(program, machine, most_rows);
  Array<int64_t> few;
  if (approach.method != METHOD_SEARCH && program.pattern.parts.size() == 1 &&
      !program.pattern.has_paths_selected_apart())
    few = try_small_listing(answer.writer(), approach.wish.first);
  if (approach.method == METHOD_SEARCH)
    few = try_near_pair(program, answer.writer(), approach.wish);
  if (!few.empty()) {
    program.check_comparisons(machine);
    return table_of({few});
  }
  if (approach.method != METHOD_SEARCH) {
    list_matches(program, machine, answer);
  } else if (!try_pair_search(program, machine, approach.wish, answer) &&
             !try_reach_search(program, machine, approach.wish, answer)) {
    select_matches(program, machine, approach.wish, answer);
  }
  return answer.finish(approach.method, approach.wish.first);
}

Result run(const Arguments &arguments) {
  Program program = bind_pattern(arguments);
  try {
    return find_matches(program, arguments.integer("most_rows"));
  } catch (const Error &error) {
    if (strcmp(error.failure.sqlstate, sqlstate::out_of_memory) != 0) throw;
    throw error.with_hint(too_many_matches().failure.hint);
  }
}

}  // namespace

OPERATOR(match)(const Arguments &arguments) { return run(arguments); }

}  // namespace gpugraph::patterns
