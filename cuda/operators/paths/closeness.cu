// Closeness, scaled for graphs that are not connected (Wasserman and Faust, 1994), and harmonic
// centrality (Marchiori and Latora, 2000). Each node has a search of its own. Its distances are
// added in ascending order, so the sums do not depend on which searches ran together.
#include "dispatch/operator.h"
#include "operators/paths/reached_rows.h"
#include "primitives/reduce.h"

namespace gpugraph {
namespace {

struct Sums {
  double distances;
  double inverses;

  DEVICE Sums operator+(const Sums &other) const {
    return {distances + other.distances, inverses + other.inverses};
  }
};

// Each search has at least the row of its start. A distance of 0 has no inverse, and adds nothing.
void summarize(const ReachedRows &rows, const Array<double> &closeness,
               const Array<double> &harmonic) {
  const Array<Offset> offsets =
      offsets_from_sorted(closeness.size(), rows.size(), [=] DEVICE(int64_t row) {
        const Place place = rows.places[row];
        return rows.is_in_graph(row) ? rows.reached.places.at(place).search : ~place;
      });
  const Array<Sums> sums = reduce_segments(offsets, Sums{0, 0}, [=] DEVICE(int64_t row) {
    const double distance = rows.distance(row);
    return Sums{distance, distance > 0 ? 1 / distance : 0};
  });
  const auto others = static_cast<double>(rows.graph_keys.size() - 1);
  for_each(sums.size(), [=] DEVICE(int64_t i) {
    const auto reached = static_cast<double>(offsets[i + 1] - offsets[i] - 1);
    closeness[i] = sums[i].distances > 0 ? reached / sums[i].distances * (reached / others) : 0;
    harmonic[i] = sums[i].inverses;
  });
}

}  // namespace

OPERATOR(closeness)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const Array<Key> keys = arguments.is_null("nodes")
                              ? graph.nodes.keys
                              : number_by_first_occurrence(arguments.list("nodes")).keys;
  SearchTerms terms{arguments.choice<Direction>("direction"), arguments.flag("weighted")};
  terms.wants_parents = false;

  const Array<double> closeness(keys.size()), harmonic(keys.size());
  search_in_batches(graph, terms, {graph.nodes.find_all({keys, {}}), true, {}, {}},
                    [&](int64_t first, const Origins &batch, const Reached &reached) {
                      const int64_t count = batch.starts.size();
                      summarize(rows_of(graph, keys.slice(first, count), batch, reached),
                                closeness.slice(first, count), harmonic.slice(first, count));
                    });
  return table_of({keys, closeness, harmonic});
}

}  // namespace gpugraph
