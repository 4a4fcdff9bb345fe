// A search for each thread. See dijkstra.h.
#include "primitives/dijkstra.h"

#include <cfloat>

#include "primitives/segments.h"

namespace gpugraph {
namespace {

// A thread takes 32 bytes a node, and a search cannot be cancelled.
constexpr int64_t most_nodes = 1 << 19;
constexpr int64_t most_edges = 1 << 23;
// The threads meet after a round of sources, whose rows are then gathered.
constexpr int64_t sources_per_thread = 16;
constexpr int64_t rows_per_round = 1 << 18;

struct Waiting {
  double distance;
  Node node;
};

// One thread's memory. Between searches, every distance is infinite. Searchers lie side by side,
// and must not share a cache line.
class alignas(64) Searcher {
 public:
  explicit Searcher(int64_t node_count)
      : distances_(filled<double>(node_count, INFINITY)),
        heap_(node_count),
        heap_places_(node_count),
        touched_(node_count) {}

  // Returns how many rows it wrote.
  int64_t search(const DijkstraTerms &terms, Node source, Node row, Scored *rows) {
    const double limit = lesser(terms.max_distance, DBL_MAX);
    int64_t found = 0;
    improve({0, source});
    while (heap_size_ > 0 && found < terms.target_count) {
      const Waiting nearest = pop();
      const Node target = terms.target_numbers[nearest.node];
      if (target != no_node) rows[found++] = {row, target, nearest.distance};
      for (Offset edge = terms.offsets[nearest.node]; edge < terms.offsets[nearest.node + 1];
           edge++) {
        const Waiting offer{nearest.distance + terms.lengths[edge], terms.neighbours[edge]};
        if (offer.distance < distances_[offer.node] && offer.distance <= limit) improve(offer);
      }
    }
    while (touched_count_ > 0) distances_[touched_[--touched_count_]] = INFINITY;
    heap_size_ = 0;
    return found;
  }

 private:
  void put(Node place, Waiting item) const {
    heap_[place] = item;
    heap_places_[item.node] = place;
  }

  void rise(Node place, Waiting item) const {
    for (; place > 0 && item.distance < heap_[(place - 1) / 2].distance; place = (place - 1) / 2)
      put(place, heap_[(place - 1) / 2]);
    put(place, item);
  }

  // A node that has left the heap never improves, as no length is negative.
  void improve(Waiting item) {
    const bool is_new = distances_[item.node] == INFINITY;
    if (is_new) touched_[touched_count_++] = item.node;
    distances_[item.node] = item.distance;
    rise(is_new ? heap_size_++ : heap_places_[item.node], item);
  }

  // The gap sinks all the way, which takes no branch that is hard to predict. The last item then
  // rises from there, and seldom far.
  Waiting pop() {
    const Waiting nearest = heap_[0], last = heap_[--heap_size_];
    Node gap = 0;
    for (Node child = 1; child < heap_size_; gap = child, child = 2 * child + 1) {
      child += static_cast<Node>(child + 1 < heap_size_) &
               static_cast<Node>(heap_[child + 1].distance < heap_[child].distance);
      put(gap, heap_[child]);
    }
    rise(gap, last);
    return nearest;
  }

  Array<double> distances_;
  Array<Waiting> heap_;
  Array<Node> heap_places_;
  Array<Node> touched_;
  Node heap_size_ = 0;
  Node touched_count_ = 0;
};

Array<Scored> run_round(const DijkstraTerms &terms, const Array<Node> &sources, int64_t first,
                        int64_t count, std::vector<Searcher> &searchers) {
  const Array<Scored> rows(count * terms.target_count);
  const Array<int64_t> sizes = zeros<int64_t>(count);
  int64_t next = 0;
  const Session &owner = session();
  auto work = [&](int64_t thread) {
    for (int64_t i = 0; !owner.abandoned() && (i = atomic_add(next, int64_t{1})) < count;)
      if (sources[first + i] != no_node)
        sizes[i] = searchers[thread].search(terms, sources[first + i], static_cast<Node>(first + i),
                                            rows.data() + i * terms.target_count);
  };
  for_each(static_cast<int64_t>(searchers.size()), work, 1);
  const Segments found = segments_from_sizes(count, [&](int64_t i) { return sizes[i]; });
  return tabulate<Scored>(found.total, [&](int64_t i) {
    const int64_t source = found.owner(i);
    return rows[source * terms.target_count + i - found.offsets[source]];
  });
}

}  // namespace

// A few searches would not repay clearing the threads' memory.
bool suits_dijkstra(int64_t sources, int64_t node_count, int64_t edge_count) {
  return sources >= greater(backend::thread_count(), 4) && node_count <= most_nodes &&
         edge_count <= most_edges;
}

Array<Scored> dijkstra(const DijkstraTerms &terms, const Array<Node> &sources) {
  const int64_t threads = backend::thread_count();
  std::vector<Searcher> searchers;
  searchers.reserve(threads);
  for (int64_t i = 0; i < threads; i++) searchers.emplace_back(terms.target_numbers.size());
  const int64_t round = greater(
      threads, lesser(sources_per_thread * threads, rows_per_round / (terms.target_count + 1)));
  std::vector<Array<Scored>> parts;
  for (int64_t first = 0; first < sources.size(); first += round)
    parts.push_back(
        run_round(terms, sources, first, lesser(round, sources.size() - first), searchers));
  return concatenate(parts);
}

}  // namespace gpugraph
