// The simple cycles through each start, by length and then by their nodes.
//
// For each length in turn, paths from the starts are extended depth first, a block of edges at a
// time. Blocks keep their paths in order, so cycles are found in order, memory is bounded, and a
// start drops out once it has enough. A search backwards from each start gives the distances home,
// and a path that cannot be home in time is dropped.
//
// Those distances ignore that a cycle may not cross its own path. So a start that hangs by one node
// on a dense part would have all that part's paths tried. After much work without a cycle,
// distances are therefore found again for each prefix of the current path, avoiding it. That drops
// the shortest hopeless prefix with all its like, which bounds the work for each cycle by a
// polynomial (as in Read and Tarjan, "Bounds on backtrack algorithms", 1975).
//
// In a graph with hubs, the search backwards first stops at them. That is enough for a start whose
// only far way home leads through one hub, and such a start then costs the same for any size of
// hub. If the weaker pruning wastes more work than stopping has saved, the batch starts again with
// full searches.
#include "dispatch/operator.h"
#include "primitives/reduce.h"
#include "search/hubs.h"

namespace gpugraph {
// Named, as nvcc 13 otherwise takes these structs' implicit destructors for host functions.
inline namespace cycle_search {

constexpr int64_t most_cycles = 20'000'000;
constexpr int64_t edges_per_block = on_gpu ? 1 << 20 : 1 << 15;
constexpr int64_t least_fruitless_edges = 8 * edges_per_block;
constexpr size_t ids_column = 2;

// Paths of one size, in order of their searches and then their nodes.
struct Paths {
  Array<int32_t> searches;
  Array<Node> nodes;
  int size = 0;  // the nodes in each

  HOST_DEVICE int64_t count() const { return searches.size(); }
  DEVICE const Node *operator[](int64_t path) const { return &nodes[path * size]; }
  Paths from(int64_t first) const {
    return {searches.slice(first, count() - first),
            nodes.slice(first * size, (count() - first) * size), size};
  }
};

// A position among the candidates of some paths. Each candidate counts as an edge.
struct Cursor {
  int64_t path;
  int64_t edge;  // how many of that path's are done
};

struct Block {
  Paths paths;         // those not yet done
  int64_t edges_done;  // of the first
};

// Which paths may still become cycles of `length` edges.
struct Pruning {
  Csr csr;
  Reached home;  // backwards from each start
  int home_radius;
  Array<int64_t> found;  // for each search
  int64_t top;
  int length;
  // A path without its start. Search j of `detours` avoids the first j + 1 of these.
  Array<Node> guide;
  int32_t guide_search;
  Reached detours;
  // Both are empty unless the search for `home` stopped at hubs.
  NearestHubs hubs = {};
  Shortlists shortlists = {};

  // Whether `home` has every node that the path could go on to and still be home in time.
  DEVICE bool knows_ways_home(int32_t search, const Node *path, int size) const {
    const int hops = length - size;
    return hops <= home_radius &&
           (hubs.empty() || hops <= hubs.distance_avoiding(search, path, size));
  }

  // The nodes that may come next, ascending: the last node's neighbours, or else the shortlist.
  struct Candidates {
    const Node *nodes;
    int64_t count;
    bool are_neighbours;
  };
  DEVICE Candidates candidates(int32_t search, const Node *path, int size) const {
    const Node last = path[size - 1];
    if (shortlists.is_quicker(search, csr.degree(last)) && knows_ways_home(search, path, size))
      return {shortlists.nodes.data() + shortlists.offsets[search], shortlists.size(search), false};
    return {csr.targets.data() + csr.offsets[last], csr.degree(last), true};
  }

  DEVICE static bool is_within(const Reached &reached, int32_t search, Node node, int hops) {
    const Place place = reached.places.find(search, node);
    return reached.contains(place) && reached.hops(place) <= hops;
  }

  // For `next` as the node after the first `size` of `path`.
  DEVICE bool can_get_home(int32_t search, const Node *path, int size, Node next) const {
    const int hops = length - size;
    if (knows_ways_home(search, path, size) && !is_within(home, search, next, hops)) return false;
    if (search != guide_search) return true;
    int shared = 0;
    while (shared < guide.size() && shared + 1 < size && path[shared + 1] == guide[shared])
      shared++;
    return shared == 0 || is_within(detours, shared - 1, next, hops);
  }

  DEVICE bool is_open(int32_t search, const Node *path, int size) const {
    if (found[search] >= top) return false;
    // The guide may be newer than the path, and rule out any of its nodes.
    for (int i = 2; search == guide_search && i < size; i++)
      if (!can_get_home(search, path, i, path[i])) return false;
    return true;
  }

  DEVICE bool may_follow(int32_t search, const Node *path, int size, Node next) const {
    for (int i = 0; i < size; i++)
      if (path[i] == next) return false;
    return can_get_home(search, path, size, next);
  }
};

// The paths of the next block of edges, one node longer. Moves the block on past those edges.
Paths extend(Block &block, const Pruning &pruning, int64_t &edges_tried) {
  const Paths paths = block.paths;
  const int64_t skipped = block.edges_done;
  const Array<Offset> offsets = offsets_from_sizes(paths.count(), [=] DEVICE(int64_t i) -> int64_t {
    if (!pruning.is_open(paths.searches[i], paths[i], paths.size)) return 0;
    return pruning.candidates(paths.searches[i], paths[i], paths.size).count -
           (i == 0 ? skipped : 0);
  });
  const int64_t count = lesser(offsets.read(paths.count()), edges_per_block);
  const Segments edges = segments_from_offsets(offsets, count);
  auto cursor_at = [=] DEVICE(int64_t path, int64_t i) {
    return Cursor{path, i - offsets[path] + (path == 0 ? skipped : 0)};
  };
  auto candidates_at = [=] DEVICE(Cursor at) {
    return pruning.candidates(paths.searches[at.path], paths[at.path], paths.size);
  };

  const Selection kept = select(count, [=] DEVICE(int64_t i) {
    const Cursor at = cursor_at(edges.owner(i), i);
    const Pruning::Candidates candidates = candidates_at(at);
    INVARIANT(at.edge < candidates.count);
    const Node *path = paths[at.path], next = candidates.nodes[at.edge];
    return pruning.may_follow(paths.searches[at.path], path, paths.size, next) &&
           (candidates.are_neighbours || find_edge(pruning.csr, path[paths.size - 1], next) >= 0);
  });
  Paths longer{Array<int32_t>(kept.count), Array<Node>(kept.count * (paths.size + 1)),
               paths.size + 1};
  for_each_selected(kept, [=] DEVICE(int64_t i, int64_t rank) {
    const Cursor at = cursor_at(edges.owner(i), i);
    longer.searches[rank] = paths.searches[at.path];
    for (int k = 0; k < paths.size; k++) longer.nodes[rank * longer.size + k] = paths[at.path][k];
    longer.nodes[rank * longer.size + paths.size] = candidates_at(at).nodes[at.edge];
  });

  edges_tried = count;
  auto first_not_done = [=] DEVICE(int64_t) {
    return cursor_at(lower_bound(offsets, 0, offsets.size(), count + 1) - 1, count);
  };
  const Cursor rest = count < edges_per_block ? Cursor{paths.count(), 0}
                                              : tabulate<Cursor>(1, first_not_done).read(0);
  block = {paths.from(rest.path), rest.edge};
  return longer;
}

// The starts as paths of one node. For cycles of one edge, only those with a self-loop.
Paths first_paths(const Array<Node> &starts, const Pruning &pruning) {
  const Selection kept = select(starts.size(), [=] DEVICE(int64_t i) {
    const Node start = starts[i];
    return start != no_node && pruning.found[i] < pruning.top &&
           (pruning.length > 1 || find_edge(pruning.csr, start, start) >= 0);
  });
  return {positions_of<int32_t>(kept),
          collect<Node>(kept, [=] DEVICE(int64_t i) { return starts[i]; }), 1};
}

// The cycles that their searches still have room for, numbered from the search `first`.
Paths accept(const Paths &cycles, const Pruning &pruning, int64_t first) {
  const Array<int32_t> searches = cycles.searches;
  auto rank_of = [=] DEVICE(int64_t i) { return i - lower_bound(searches, 0, i, searches[i]); };
  const Selection kept = select(cycles.count(), [=] DEVICE(int64_t i) {
    return rank_of(i) < pruning.top - pruning.found[searches[i]];
  });
  Paths accepted{Array<int32_t>(kept.count), Array<Node>(kept.count * cycles.size), cycles.size};
  for_each_selected(kept, [=] DEVICE(int64_t i, int64_t rank) {
    accepted.searches[rank] = static_cast<int32_t>(first + searches[i]);
    for (int k = 0; k < cycles.size; k++) accepted.nodes[rank * cycles.size + k] = cycles[i][k];
    bool is_last =
        i + 1 == cycles.count() || searches[i + 1] != searches[i] || !kept.contains(i + 1);
    if (is_last) pruning.found[searches[i]] += rank_of(i) + 1;
  });
  return accepted;
}

// Makes the first of the paths the guide. Returns what that cost, in edges.
int64_t follow_guide(Pruning &pruning, const Graph &graph, const Paths &paths) {
  pruning.detours = {};
  pruning.guide = paths.nodes.slice(1, paths.size - 1).clone();
  pruning.guide_search = paths.searches.read(0);
  const Origins origins{filled(pruning.guide.size(), paths.nodes.read(0)), true, {}, pruning.guide};
  pruning.detours = search(graph, {Direction::in, false, pruning.length - 2.0}, origins);
  return pruning.detours.edges_followed;
}

struct Found {
  std::vector<Paths> parts;  // for each search, in the order of the result
  int64_t count = 0;

  int longest() const {
    int size = 1;
    for (const Paths &part : parts) size = greater(size, part.size);
    return size;
  }

  void keep_only(size_t first_parts) {
    for (; parts.size() > first_parts; parts.pop_back()) count -= parts.back().count();
  }

  void add(const Paths &cycles) {
    if (cycles.count() == 0) return;
    parts.push_back(cycles);
    count += cycles.count();
    if (count > most_cycles)
      throw Error(sqlstate::past_limit, "there are more than %" PRId64 " such cycles", most_cycles)
          .with_hint("Pass a small top, a lower max_length or fewer nodes.");
  }
};

// Takes the edges that it tries from `budget`, and gives up when that is negative.
void find_cycles_of_length(const Graph &graph, Pruning pruning, const Array<Node> &starts,
                           int64_t first, int64_t &budget, Found &found) {
  std::vector<Block> stack{{first_paths(starts, pruning), 0}};
  int64_t fruitless_edges = 0, patience = least_fruitless_edges;
  while (!stack.empty() && budget >= 0) {
    const Paths paths = stack.back().paths;
    if (paths.count() == 0) {
      stack.pop_back();
    } else if (paths.size == pruning.length) {
      found.add(accept(paths, pruning, first));
      stack.pop_back();
      fruitless_edges = 0;
    } else if (fruitless_edges > patience && paths.size > 1 && pruning.length > 3) {
      patience = greater(least_fruitless_edges, follow_guide(pruning, graph, paths));
      fruitless_edges = 0;
    } else {
      int64_t edges_tried = 0;
      Paths longer = extend(stack.back(), pruning, edges_tried);
      fruitless_edges += edges_tried;
      budget -= edges_tried;
      stack.push_back({longer, 0});
    }
  }
}

// The work that stopping at hubs has saved, in edges tried. INT64_MAX if no search stopped early.
int64_t work_saved(const Reached &home, int radius, const Csr &inward) {
  // Trying an edge costs about as much as following this many in a search.
  constexpr int64_t cost_of_try = 32;
  auto edges_skipped = [=] DEVICE(int64_t i) -> int64_t {
    const auto place = static_cast<Place>(i);
    const bool is_cut = stopped_at_hub(home, inward, place) && home.hops(place) < radius;
    return is_cut ? inward.degree(home.places.at(place).node) : 0;
  };
  const int64_t skipped = reduce(home.places.size, int64_t{0}, edges_skipped).read(0);
  return skipped == 0 ? INT64_MAX : skipped / cost_of_try;
}

Found find_cycles(const Graph &graph, const Origins &origins, int max_length, int64_t top) {
  const Csr &csr = pattern(graph, Direction::out), &inward = adjacency(graph, Direction::in).csr;
  // The search's last level would be its largest, and could rule out only the start's own edges.
  const int radius = greater(max_length - 2, 1);
  const SearchTerms in_full{Direction::in, false, static_cast<double>(radius)};
  const SearchTerms up_to_hubs{Direction::in, false, static_cast<double>(radius), hub_degree};

  Found found;
  // Returns false, and adds nothing, if the searches stopped at hubs and that did not pay.
  auto add_batch = [&](int64_t first, const Origins &batch, const Reached &home, bool stopped) {
    Pruning pruning{csr, home, radius, zeros<int64_t>(batch.searches()), top, 1, {}, -1, {}};
    int64_t budget = INT64_MAX;
    if (stopped) {
      pruning.hubs = nearest_hubs(home, batch.searches(), inward);
      pruning.shortlists = shortlists_of(home, batch.searches());
      budget = work_saved(home, radius, inward);
    }
    const size_t parts_before = found.parts.size();
    for (; pruning.length <= max_length && budget >= 0; pruning.length++)
      find_cycles_of_length(graph, pruning, batch.starts, first, budget, found);
    if (budget < 0) found.keep_only(parts_before);
    return budget >= 0;
  };

  const bool stops = has_hubs(graph, Direction::out) || has_hubs(graph, Direction::in);
  auto add_or_search_again = [&](int64_t first, const Origins &batch, const Reached &home) {
    if (add_batch(first, batch, home, stops)) return;
    search_in_batches(graph, in_full, batch,
                      [&](int64_t skipped, const Origins &part, const Reached &full) {
                        add_batch(first + skipped, part, full, false);
                      });
  };
  search_in_batches(graph, stops ? up_to_hubs : in_full, origins, add_or_search_again);
  return found;
}

struct Rows {
  Array<Key> starts;
  Array<Node> lengths;
  Array<Key> nodes;       // `width` in each row
  Nullable<int64_t> ids;  // likewise; empty if they are not wanted
  int64_t width;
};

// Parallel edges are stored by id, so the first stands for all.
void write_rows(const Rows &rows, const Graph &graph, const Paths &cycles,
                const Array<Node> &places) {
  const Csr csr = graph.out;
  const Array<Key> keys = graph.nodes.keys;
  const Nullable<int64_t> ids = graph.ids;
  for_each(cycles.count() * rows.width, [=] DEVICE(int64_t i) {
    const Node *cycle = cycles[i / rows.width];
    const int64_t row = places[i / rows.width], k = i % rows.width, at = row * rows.width + k;
    if (k == 0) {
      rows.starts[row] = keys[cycle[0]];
      rows.lengths[row] = cycles.size;
    }
    rows.nodes[at] = k < cycles.size ? keys[cycle[k]] : 0;
    if (rows.ids.size() == 0) return;
    const Offset edge = k >= cycles.size || ids.size() == 0
                            ? -1
                            : lower_bound(csr.targets, csr.offsets[cycle[k]],
                                          csr.offsets[cycle[k] + 1], cycle[(k + 1) % cycles.size]);
    rows.ids.nulls[at] = edge < 0 || ids.is_null(edge);
    rows.ids.values[at] = rows.ids.nulls[at] != 0 ? 0 : ids[edge];
  });
}

// Where each cycle goes. The sort is stable, so a search's cycles stay as they were found.
Array<Node> places_of(const Found &found, int64_t searches) {
  std::vector<Array<int32_t>> parts;
  for (const Paths &part : found.parts) parts.push_back(part.searches);
  const Array<int32_t> owners = concatenate(parts);
  Order order = identity_order(found.count);
  sort_order_by(order, bits_for(searches), [=] DEVICE(uint32_t i) { return owners[i]; });
  return places_in(order);
}

Result table_from(const Found &found, const Graph &graph, int64_t searches, bool wants_ids) {
  const Array<Node> places = places_of(found, searches);
  const int longest = found.longest();
  const int64_t cells = found.count * longest, id_cells = wants_ids ? cells : 0;
  const Rows rows{Array<Key>(found.count),
                  Array<Node>(found.count),
                  Array<Key>(cells),
                  {Array<int64_t>(id_cells), Array<uint8_t>(id_cells)},
                  longest};
  int64_t done = 0;
  for (const Paths &part : found.parts) {
    write_rows(rows, graph, part, places.slice(done, part.count()));
    done += part.count();
  }
  const Shape shape{1, {longest, 0}};
  return table_of({rows.starts, Column(rows.nodes, found.count, shape).with_lengths_in(3),
                   Column(rows.ids, found.count, shape).with_lengths_in(3), rows.lengths});
}

}  // namespace cycle_search

OPERATOR(cycles)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  const auto max_length = static_cast<int>(arguments.integer("max_length"));
  const int64_t top = arguments.integer("top") < 0 ? INT64_MAX : arguments.integer("top");
  const Array<Key> keys = number_by_first_occurrence(arguments.list("nodes")).keys;
  const Origins origins{graph.nodes.find_all({keys, {}}), true, {}, {}};
  const Found found = find_cycles(graph, origins, max_length, top);
  return table_from(found, graph, keys.size(), arguments.wants(ids_column));
}

}  // namespace gpugraph
