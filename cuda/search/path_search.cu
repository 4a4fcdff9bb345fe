// Choosing a search's method, and finding it enough places. A table that fills is replaced by one
// eight times as large, so the attempts that fail cost a fraction of the one that succeeds.
#include "search/search_terms.h"

#include "search/search_methods.h"

namespace gpugraph {
namespace {

constexpr int64_t growth = 8;
constexpr int64_t places_per_start = 64;
// Clearing this many costs less than one more attempt would.
constexpr int64_t least_places = on_gpu ? 1 << 18 : 1 << 10;

int64_t first_size(int64_t starts) {
  return greater(least_places, lesser(places_per_start * starts, max_nodes / growth));
}

Places make_places(int64_t searches, int64_t node_count, int64_t table_size) {
  // A lone search gives up on tables sooner, as it is much quicker without one.
  int64_t worth_a_table = table_size * (searches == 1 ? 16 : 2);
  if (searches * node_count <= lesser(worth_a_table, max_nodes))
    return Places::for_all(searches, node_count);
  if (table_size > max_nodes)
    throw Error(sqlstate::past_limit, "searches side by side reach more than %" PRId64 " nodes",
                max_nodes / growth);
  return Places::hashed(table_size, node_count);
}

std::optional<Reached> attempt(const Graph &graph, const SearchTerms &terms, const Origins &origins,
                               int64_t table_size) {
  SearchMethod *method = terms.weighted && graph.weights.size() > 0 ? search_nearest_first
                         : origins.goals.empty()                    ? search_breadth_first
                                                                    : search_from_both_ends;
  return method(graph, terms, origins,
                make_places(origins.searches(), graph.nodes.size(), table_size));
}

Origins part_of(const Origins &origins, int64_t first, int64_t count) {
  Origins part = origins;
  part.starts = origins.starts.slice(first, count);
  if (!origins.goals.empty()) part.goals = origins.goals.slice(first, count);
  return part;
}

struct PlainLengths {
  bool all_are;
};

bool has_only_plain_lengths(const Nullable<double> &weights) {
  return find_first(weights.size(), [=] DEVICE(int64_t edge) {
           return weights.is_null(edge) || !(weights[edge] >= 0 && weights[edge] < INFINITY);
         }) < 0;
}

}  // namespace

bool has_plain_lengths(const Graph &graph) {
  auto check = [&] { return PlainLengths{has_only_plain_lengths(graph.weights)}; };
  return graph.derived<PlainLengths>(check).all_are;
}

// A degree would count the edges that fail. A weight that is NULL or negative must raise an error
// only if its edge passes, and EdgeLengths renumbers its entries around an infinite one.
bool can_test_edges(const Graph &graph, const SearchTerms &terms) {
  return terms.max_degree == INT64_MAX && (!terms.weighted || has_plain_lengths(graph));
}

Reached search(const Graph &graph, const SearchTerms &terms, const Origins &origins) {
  for (int64_t size = first_size(origins.starts.size());; size *= growth)
    if (std::optional<Reached> reached = attempt(graph, terms, origins, size)) return *reached;
}

void search_in_batches(const Graph &graph, const SearchTerms &terms, const Origins &origins,
                       const BatchUser &use) {
  const int64_t total = origins.starts.size();
  if (origins.searches() <= 1) return use(0, origins, search(graph, terms, origins));

  const int64_t places_per_batch = terms.places_per_batch;
  const int64_t most_searches = places_per_batch / places_per_start;
  int64_t count = lesser(total, most_searches), size = first_size(count);
  for (int64_t first = 0; first < total;) {
    const Origins batch = part_of(origins, first, lesser(count, total - first));
    const std::optional<Reached> reached = attempt(graph, terms, batch, size);
    if (reached) {
      use(first, batch, *reached);
      first += batch.searches();
      size = lesser(size, places_per_batch);
      // One large search must not leave all later ones to run in small batches.
      if (reached->edges_followed + count < size / (2 * growth))
        count = lesser(count * 4, most_searches);
    } else if (batch.searches() == 1) {
      size *= growth;
    } else if (size < places_per_batch) {
      size = lesser(size * growth, places_per_batch);
    } else {
      count = divide_up(batch.searches(), 4);
    }
  }
}

}  // namespace gpugraph
