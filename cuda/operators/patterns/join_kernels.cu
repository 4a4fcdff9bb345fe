// A row with few candidates is one thread's work. The candidates of any other row are dealt to as
// many threads as they need, which add their sums to the row's total. See join_kernels.h.
#include "operators/patterns/join_kernels.h"

#include "primitives/dense.h"
#include "primitives/reduce.h"

namespace gpugraph::patterns {
namespace {

// The most items that one thread adds up: of a short row, and of a piece of a long one.
constexpr int64_t short_row = on_gpu ? 8 : 1024, piece_items = on_gpu ? 16 : 1024;
// What for_each_costly should take an item to cost, for its searches and tests.
constexpr int64_t cost_of_item = 32;
// Where rows have many more candidates than the label has edges, each block of this many edges is
// summarized once.
constexpr int64_t block_edges = 64;

// A row, and perhaps the node and edge of one of its candidates. It is a Tester's partial match.
struct JoinMatch {
  const Binding *bindings;
  const Held *cells;
  ElementSet columns;
  int8_t node_variable = NO_ELEMENT, edge_variable = NO_ELEMENT;
  Held node = 0, edge = 0;

  DEVICE Held of(int variable) const {
    return variable == node_variable   ? node
           : variable == edge_variable ? edge
                                       : cells[column_of(columns, variable)];
  }
  DEVICE Node node_at(int column) const {
    return static_cast<Node>(column == Factor::new_node ? node : cells[column]);
  }

  DEVICE Held operator()(Operand operand) const { return of(bindings[operand.element].variable); }
  static DEVICE bool is_first_repetition() { return false; }
};

DEVICE inline uint64_t count_of(const Tester &tester, const Factor &factor,
                                const JoinMatch &match) {
  const Node from = match.node_at(factor.from);
  int64_t count = 0;
  if (factor.way_count == 0) {
    const Node place = factor.to_place(from);
    return place == no_node ? 0 : factor.table[place];
  }
  for (int32_t i = 0; i < factor.way_count; i++) {
    const Way &way = tester.ways[factor.first_way + i];
    const Span all = way.edges_of(from);
    const int8_t other = factor.to != Factor::no_column ? factor.to : factor.unlike;
    const int64_t between =
        other == Factor::no_column ? 0 : way.edges_to(all, match.node_at(other)).size();
    count += factor.to != Factor::no_column ? between : all.size() - between;
  }
  return count;
}

DEVICE inline JoinMatch match_of(const Extension &extension, int64_t row) {
  return {extension.tester.bindings, extension.rows[row], extension.columns, extension.node,
          extension.edge};
}

// A row's candidates, as places in the domain or in the way's lists.
DEVICE inline Span span_of(const Extension &extension, int64_t row) {
  if (!extension.choices.empty() && extension.choices[row] != extension.route) return {0, 0};
  if (extension.edge == NO_ELEMENT) return {0, extension.domain.count};
  const JoinMatch match = match_of(extension, row);
  const Way &way = extension.way;
  const Span all = way.edges_of(match.node_at(extension.from));
  if (extension.to != Factor::no_column) return way.edges_to(all, match.node_at(extension.to));
  return way.values == nullptr ? all
                               : extension.tester.edges_within(way, all, extension.window, match);
}

// Returns false if the place has no node, or the same as the place before.
DEVICE inline bool take_candidate(const Extension &extension, Offset place, JoinMatch &match) {
  if (extension.edge == NO_ELEMENT) {
    const Node *ids = extension.domain.ids;
    match.node = ids == nullptr ? place : ids[place];
    return ids == nullptr || ids[place] != (place == 0 ? no_node : ids[place - 1]);
  }
  const Way &way = extension.way;
  const OrderedLists lists = way.values == nullptr ? way.by_target : way.by_value;
  match.node = way.to_id(lists.targets[place]);
  match.edge = held_edge(way.label, lists.edge(place));
  return true;
}

// Gives the match the candidate, and returns how many matches it then stands for.
DEVICE inline uint64_t try_candidate(const Extension &extension, Offset place, JoinMatch &match) {
  if (!take_candidate(extension, place, match) ||
      !extension.tester.passes(extension.first_test, match))
    return 0;
  uint64_t matches = 1;
  // Unrolling keeps the factors among a kernel's parameters, which a variable index would copy.
  UNROLL
  for (int i = 0; i < Extension::most_factors; i++) {
    if (i == extension.factor_count || matches == 0) break;
    const Factor &factor = extension.factors[i];
    matches = product_of_counts(
        matches, matches_through(factor.kind, count_of(extension.tester, factor, match)));
  }
  return matches;
}

// What add_over_rows adds up. A row's span has size(span) items, and each has a total.

struct CountItems {
  static DEVICE int64_t size(Span span) { return span.size(); }
  static DEVICE uint64_t total(const Extension &extension, Span span, int64_t i, JoinMatch &match) {
    return try_candidate(extension, span.first + i, match);
  }
};

// With blocks, the items are the span's whole blocks, and then its edges before and after those.
struct SummaryItems {
  Measure measure;
  bool is_of_edge;
  Array<Summary> blocks;

  DEVICE Span blocks_in(Span span) const {
    const Span whole{divide_up(span.first, block_edges), span.last / block_edges};
    return blocks.empty() || whole.size() <= 0 ? Span{0, 0} : whole;
  }

  DEVICE int64_t size(Span span) const {
    return span.size() - blocks_in(span).size() * (block_edges - 1);
  }

  DEVICE Summary total(const Extension &extension, Span span, int64_t i, JoinMatch &match) const {
    const Span whole = blocks_in(span);
    if (i < whole.size()) return blocks[whole.first + i];
    Offset place = span.first + i - whole.size();
    if (place >= whole.first * block_edges) place += whole.size() * block_edges;
    const uint64_t matches = try_candidate(extension, place, match);
    if (matches == 0) return {};
    return measure.of(extension.tester, is_of_edge ? match.edge : match.node).times(matches);
  }
};

// On a GPU a row's pieces are interleaved, so that neighbouring threads read neighbouring edges.
template <class T, class Items>
DEVICE T total_of_piece(const Extension &extension, const Items &items, int64_t row, Span span,
                        int64_t piece, int64_t pieces) {
  JoinMatch match = match_of(extension, row);
  const int64_t size = items.size(span);
  const int64_t last = on_gpu ? size : lesser(size, (piece + 1) * piece_items);
  T sum{};
  for (int64_t i = on_gpu ? piece : piece * piece_items; i < last; i += on_gpu ? pieces : 1)
    add_to(sum, items.total(extension, span, i, match));
  return sum;
}

template <class T, class Items>
void add_over_rows(const Extension &extension, const Items &items, const Array<T> &totals) {
  const int64_t rows = extension.rows.count;
  const Array<Offset> offsets(rows + 1);
  const Array<int32_t> has_long_rows = zeros<int32_t>(1);
  auto add_short_row = [=] DEVICE(int64_t row) {
    const Span span = span_of(extension, row);
    const int64_t size = items.size(span);
    offsets[row] = size > short_row ? divide_up(size, piece_items) : 0;
    if (row == 0) offsets[rows] = 0;
    if (size > short_row) {
      if (cached_load(has_long_rows[0]) == 0) atomic_store(has_long_rows[0], 1);
    } else if (size > 0) {
      add_to(totals[row], total_of_piece<T>(extension, items, row, span, 0, 1));
    }
  };
  for_each(rows, add_short_row, 256);
  if (has_long_rows.read(0) == 0) return;

  exclusive_scan(offsets);
  const Spread pieces = spread_over(offsets);
  for_each_costly(pieces.size(), piece_items * cost_of_item, [=] DEVICE(int64_t i) {
    const int64_t row = pieces.owner(i), first = pieces.first(row);
    add_atomically(totals[row], total_of_piece<T>(extension, items, row, span_of(extension, row),
                                                  i - first, pieces.first(row + 1) - first));
  });
}

Array<Summary> summarize_blocks(const Extension &extension, const SummaryItems &items,
                                int64_t label_size) {
  auto summarize = [=] DEVICE(int64_t block) {
    JoinMatch match = match_of(extension, 0);
    Summary sum{};
    for (int64_t i = 0; i < block_edges; i++)
      add_to(sum, items.total(extension, {0, label_size}, block * block_edges + i, match));
    return sum;
  };
  return tabulate<Summary>(label_size / block_edges, summarize, default_grain / block_edges);
}

void add_candidate_counts(const Extension &extension, const Array<uint64_t> &counts) {
  for_each(counts.size(), [=] DEVICE(int64_t row) {
    add_to(counts[row], static_cast<uint64_t>(span_of(extension, row).size()));
  });
}

struct AddCounts {
  DEVICE uint64_t operator()(uint64_t a, uint64_t b) const { return sum_of_counts(a, b); }
};

}  // namespace

Array<uint8_t> choose_routes(const std::vector<Extension> &extensions) {
  const int64_t rows = extensions[0].rows.count;
  Array<uint8_t> choices(rows);
  const Array<uint64_t> fewest(rows), counts = zeros<uint64_t>(rows);
  for (size_t i = 0; i < extensions.size(); i++) {
    const uint8_t route = extensions[i].route;
    add_candidate_counts(extensions[i], counts);
    if (i + 1 < extensions.size() && extensions[i + 1].route == route) continue;
    for_each(rows, [=] DEVICE(int64_t row) {
      if (route == 0 || counts[row] < fewest[row]) {
        fewest[row] = counts[row];
        choices[row] = route;
      }
      counts[row] = 0;
    });
  }
  return choices;
}

Array<uint64_t> counts_of_factor(const Tester &tester, const WordRows &rows, const Factor &factor) {
  return tabulate<uint64_t>(rows.count, [=] DEVICE(int64_t row) {
    return count_of(tester, factor, {tester.bindings, rows[row], 0});
  });
}

int64_t candidate_total(const Extension &extension) {
  auto size = [=] DEVICE(int64_t row) { return span_of(extension, row).size(); };
  return static_cast<int64_t>(reduce(extension.rows.count, uint64_t{0}, size, AddCounts{}).read(0));
}

void add_counts(const Extension &extension, const Array<uint64_t> &counts) {
  if (extension.takes_all()) {
    add_candidate_counts(extension, counts);
  } else {
    add_over_rows(extension, CountItems{}, counts);
  }
}

void add_summaries(const Extension &extension, const Measure &measure, int64_t label_size,
                   const Array<Summary> &summaries) {
  SummaryItems items{measure, measure.element == extension.edge, {}};
  if (extension.takes_all() && extension.way.values != nullptr &&
      candidate_total(extension) > 2 * label_size)
    items.blocks = summarize_blocks(extension, items, label_size);
  add_over_rows(extension, items, summaries);
}

RowCandidates candidates_of(const Extension &extension) {
  const Array<Offset> first_places(extension.rows.count);
  auto size = [=] DEVICE(int64_t row) {
    const Span span = span_of(extension, row);
    first_places[row] = span.first;
    return span.size();
  };
  return {spread_over(offsets_from_sizes(extension.rows.count, size)), first_places};
}

Children make_children(const Extension &extension, const RowCandidates &candidates, int64_t first,
                       int64_t count, ElementSet columns) {
  const Spread spread = candidates.spread;
  const Array<Offset> first_places = candidates.first_places;
  auto passes = [=] DEVICE(int64_t i) {
    const int64_t row = spread.owner(first + i);
    JoinMatch match = match_of(extension, row);
    return try_candidate(extension, first_places[row] + first + i - spread.first(row), match) > 0;
  };
  const Selection passing = extension.takes_all() ? Selection{{}, count} : select(count, passes);

  Children children{WordRows::uninitialized(passing.count, size_of(columns)),
                    Array<uint32_t>(passing.count), Array<uint64_t>(passing.count)};
  auto make = [=] DEVICE(int64_t i, int64_t rank) {
    const int64_t row = spread.owner(first + i);
    JoinMatch match = match_of(extension, row);
    children.counts[rank] =
        try_candidate(extension, first_places[row] + first + i - spread.first(row), match);
    children.parents[rank] = static_cast<uint32_t>(row);
    Held *cell = children.rows[rank];
    for (ElementSet left = columns; left != 0; left &= left - 1)
      *cell++ = match.of(first_column_of(left));
  };
  if (passing.count == count) {
    for_each(count, [=] DEVICE(int64_t i) { make(i, i); });
  } else {
    for_each_selected(passing, make);
  }
  return children;
}

Array<Summary> summaries_of(const Tester &tester, const WordRows &rows, int column,
                            const Measure &measure, const Array<uint64_t> &counts) {
  return tabulate<Summary>(rows.count, [=] DEVICE(int64_t row) {
    return measure.of(tester, rows[row][column]).times(counts[row]);
  });
}

}  // namespace gpugraph::patterns
