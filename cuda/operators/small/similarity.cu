// `similarity` of a few pairs whose nodes, and whose common neighbours, have few edges.
#include "forms/link_scores.h"
#include "small/call.h"

namespace gpugraph {
namespace {

constexpr int32_t most_scored_pairs = 512;

enum ScoreColumn : int {
  first_column,
  second_column,
  common_column,
  jaccard_column,
  adamic_adar_column
};

// The distinct neighbours of some nodes, as the form `links` has them. Its memory is borrowed.
struct SmallLinks {
  // The number of a node's item in the high half, and a neighbour in the low. They ascend, and may
  // repeat.
  uint64_t *pairs;
  int size;
  int32_t *degrees;  // by item

  DEVICE SmallLinks(Team &team, const SmallGraph &graph, const EdgeLists &both, const Node *nodes,
                    int count)
      : pairs(nullptr), size(0), degrees(team.borrow<int32_t>(count)) {
    const Entries entries(team, graph, both, count, [&](int i) { return nodes[i]; });
    pairs = team.borrow<uint64_t>(entries.most());
    team.for_each(count, [&](int i) { degrees[i] = 0; });
    entries.for_each(team, [&](int i, const Entry &entry) {
      if (entry.neighbour != nodes[i]) pairs[team.count()] = pair_of(i, entry.neighbour);
    });
    size = team.end_count();
    team.sort(pairs, size);
    for_each(team, [&](int i, Node) { atomic_add(degrees[i], 1); });
  }

  DEVICE static uint64_t pair_of(int item, Node neighbour) {
    return static_cast<uint64_t>(item) << 32 | static_cast<uint32_t>(neighbour);
  }

  template <class Visit>
  DEVICE void for_each(Team &team, const Visit &visit) const {
    team.for_each(size, [&](int i) {
      if (i == 0 || pairs[i] != pairs[i - 1])
        visit(static_cast<int>(pairs[i] >> 32), static_cast<Node>(pairs[i]));
    });
  }

  DEVICE bool contains(int item, Node neighbour) const {
    return SortedList<uint64_t>{pairs, size}.contains(pair_of(item, neighbour));
  }
};

struct Score {
  SmallGraph graph;
  EdgeLists both;
  SmallList src;
  SmallList dst;
  const double *terms_by_degree;  // null if nobody wants the Adamic-Adar scores

  struct Overlap {
    int32_t degrees[2];
    int32_t common;
    ExactSum adamic_adar;
  };

  DEVICE void operator()(Team &team, ResultWriter &result) const {
    auto *ends = team.take<Node>(2 * int64_t{src.size});
    auto *overlaps = team.take<Overlap>(src.size);
    team.for_each(2 * src.size, [&](int i) {
      const SmallList &list = i % 2 == 0 ? src : dst;
      ends[i] = list.is_null(team, i / 2) ? no_node : graph.nodes.find(list.key(team, i / 2));
    });

    const Team::Mark mark = team.mark();
    const SmallLinks links(team, graph, both, ends, 2 * src.size);
    team.for_each(src.size, [&](int pair) {
      const int first = 2 * pair;
      overlaps[pair] = {{links.degrees[first], links.degrees[first + 1]}, 0, {}};
    });
    auto *shared = team.take<Node>(links.size / 2);
    auto *pairs = team.take<int32_t>(links.size / 2);
    links.for_each(team, [&](int end, Node neighbour) {
      if (end % 2 != 0 || !links.contains(end + 1, neighbour)) return;
      const int i = team.count();
      shared[i] = neighbour;
      pairs[i] = end / 2;
      atomic_add(overlaps[end / 2].common, 1);
    });
    const int count = team.end_count();
    team.give_back(mark);
    if (terms_by_degree != nullptr && count > 0) add_terms(team, shared, pairs, count, overlaps);

    result.add_rows(team, src.size, [&](int pair, const ResultRow &row) {
      const Overlap &overlap = overlaps[pair];
      row.set_key(first_column, team, src, pair);
      row.set_key(second_column, team, dst, pair);
      row.set(common_column, overlap.common);
      row.set(jaccard_column, jaccard(overlap.common, overlap.degrees[0], overlap.degrees[1]));
      row.set(adamic_adar_column, overlap.adamic_adar.rounded());
    });
  }

  DEVICE void add_terms(Team &team, const Node *shared, const int32_t *pairs, int count,
                        Overlap *overlaps) const {
    const SmallLinks links(team, graph, both, shared, count);
    team.for_each(count, [&](int i) {
      const ExactSum term = ExactSum::of(adamic_adar_term(terms_by_degree, links.degrees[i]));
      atomic_add(overlaps[pairs[i]].adamic_adar.high, term.high);
      atomic_add(overlaps[pairs[i]].adamic_adar.low, term.low);
    });
  }
};

// Where it can, this takes the form that the general operator needs, so that no other is built.
EdgeLists neighbours_of(const SmallCall &call, const SmallInput &input) {
  if (input.changes != nullptr || input.filter != nullptr) return call.lists(Direction::both);
  const Csr &csr = links(input.graph());
  return {Direction::both, csr.offsets.data(), csr.targets.data(), nullptr};
}

}  // namespace

SMALL_OPERATOR(similarity)(SmallCall &call) {
  const SmallList src = call.list("src"), dst = call.list("dst");
  if (src.size != dst.size || src.size > most_scored_pairs) throw NotSmall{};
  const SmallInput &input = call.input("graph");
  const double *terms =
      call.arguments.wants(adamic_adar_column) ? terms_by_degree(input.graph()).data() : nullptr;
  return call.run({call.keys(src.nulls.offset >= 0),
                   call.keys(dst.nulls.offset >= 0),
                   {TYPE_INT32},
                   {TYPE_FLOAT64},
                   {TYPE_FLOAT64}},
                  Score{call.graph(), neighbours_of(call, input), src, dst, terms});
}

}  // namespace gpugraph
