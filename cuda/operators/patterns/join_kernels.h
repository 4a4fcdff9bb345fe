// Extending the rows of a join along one route: either into totals for each row, or into new rows.
// The work is split by edge, so a hub costs no more than its edges.
#pragma once

#include "operators/patterns/join_plan.h"
#include "operators/patterns/join_rows.h"
#include "operators/patterns/spread.h"

namespace gpugraph::patterns {

// Partial matches, with a word for each variable of `columns`, in their order.
struct JoinRows : WordRows {
  ElementSet columns = 0;
  // The nodes that were bound on the way to the rows. If some are dropped, rows may become equal.
  ElementSet told_apart_by = 0;
};

HOST_DEVICE inline int column_of(ElementSet columns, int variable) {
  const ElementSet before = columns & (only(variable) - 1);
#ifdef __CUDA_ARCH__
  return __popcll(before);
#else
  return __builtin_popcountll(before);
#endif
}

// As first_of, for kernels.
DEVICE inline int first_column_of(ElementSet columns) {
#ifdef __CUDACC__
  return __ffsll(static_cast<long long>(columns)) - 1;
#else
  return first_of(columns);
#endif
}

// A branch whose count a thread finds by itself: from a table, or else as a number of edges. Here
// and below, nodes are given by their column in the rows.
struct Factor {
  static constexpr int8_t no_column = -1, new_node = -2;

  PartKind kind;
  int8_t from, to, unlike;
  int32_t first_way, way_count;  // no ways for a table
  const uint64_t *table;
  Renumbering to_place;
};

// One way of one route, or its scan, for some rows.
struct Extension {
  static constexpr int most_factors = 4;

  Tester tester;
  WordRows rows;
  ElementSet columns;
  // If there are any choices, only the rows that have chosen this route are extended.
  Array<uint8_t> choices;
  uint8_t route;

  int8_t edge, node;  // the variables, as in a Route
  Domain domain;
  Way way;
  int8_t from, to;
  Window window;  // it applies if the way has sorted lists

  int32_t first_test;
  int factor_count;
  Factor factors[most_factors];

  // Whether each candidate is one match.
  HOST_DEVICE bool takes_all() const {
    return edge != NO_ELEMENT && first_test == Test::passes && factor_count == 0;
  }
};

// For each row, the route with the fewest candidates. The extensions are those of all the routes.
Array<uint8_t> choose_routes(const std::vector<Extension> &extensions);

// The count of a factor, for each row.
Array<uint64_t> counts_of_factor(const Tester &tester, const WordRows &rows, const Factor &factor);

// All of these wait for the device.

// The number of all the rows' candidates, or most_matches if there are more.
int64_t candidate_total(const Extension &extension);

// Each adds the matches of each row's candidates to that row's total. The measure's variable is the
// extension's edge or node. `label_size` is the length of the way's lists together.
void add_counts(const Extension &extension, const Array<uint64_t> &counts);
void add_summaries(const Extension &extension, const Measure &measure, int64_t label_size,
                   const Array<Summary> &summaries);

struct RowCandidates {
  Spread spread;
  Array<Offset> first_places;  // by row
};

RowCandidates candidates_of(const Extension &extension);

// The candidates that pass, as rows of their own.
struct Children {
  WordRows rows;
  Array<uint32_t> parents;
  Array<uint64_t> counts;  // the products of their factors
};

// Of `count` candidates from `first` on. The new rows have these columns.
Children make_children(const Extension &extension, const RowCandidates &candidates, int64_t first,
                       int64_t count, ElementSet columns);

// For each row, the measure's value in this column, counts[row] times.
Array<Summary> summaries_of(const Tester &tester, const WordRows &rows, int column,
                            const Measure &measure, const Array<uint64_t> &counts);

}  // namespace gpugraph::patterns
