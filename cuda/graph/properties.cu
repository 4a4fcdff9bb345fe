// Keeping the dictionaries of text properties. See properties.h.
#include "graph/properties.h"

namespace gpugraph {
namespace {

constexpr int64_t spare_strings = 1024;

template <class NewRank>
void rerank(Attribute &attribute, NewRank new_rank) {
  const Attribute old = attribute;
  attribute.values = tabulate<int64_t>(old.size(), [=] DEVICE(int64_t i) -> int64_t {
    return old.is_null(i) ? 0 : new_rank(old[i]);
  });
}

// `places` says how many of the known strings lie below each of the added ones.
struct RankAmongAll {
  Array<int64_t> places;

  DEVICE int64_t operator()(int64_t known) const {
    return known + lower_bound(places, 0, places.size(), known + 1);
  }
};

struct RankAmongKept {
  Marks kept;

  DEVICE int64_t operator()(int64_t rank) const { return kept.rank(rank); }
};

// `added` ascends, and has no string of the dictionary.
void add_strings(Words &dictionary, Attribute &ranks, const Words &added) {
  const Words known = dictionary;
  const Array<int64_t> places =
      tabulate<int64_t>(added.size(), [=] DEVICE(int64_t i) { return ~known.search(added[i]); });
  dictionary = tabulate_words(known.size() + added.size(), false, [=] DEVICE(int64_t rank) {
    const int64_t i =
        partition_point(0, added.size(), [&](int64_t j) { return places[j] + j < rank; });
    return i < added.size() && places[i] + i == rank ? added[i] : known[rank - i];
  });
  rerank(ranks, RankAmongAll{places});
}

Attribute ranks_of(const Column &column, Words &dictionary, Attribute &old_ranks) {
  if (column.rows() == 0) return {};
  const DistinctWords distinct = distinct_ascending({{words_of(column), column.nulls}});
  const Words strings = distinct.keys, before = dictionary;
  const Selection lacking =
      select(strings.size(), [=] DEVICE(int64_t i) { return before.search(strings[i]) < 0; });
  if (lacking.count > 0) add_strings(dictionary, old_ranks, gather(strings, positions_of(lacking)));

  const Words all = dictionary;
  const Array<int64_t> found =
      tabulate<int64_t>(strings.size(), [=] DEVICE(int64_t i) { return all.search(strings[i]); });
  const Array<Node> numbers = distinct.numbers[0];
  auto rank = [=] DEVICE(int64_t row) { return numbers[row] == no_node ? 0 : found[numbers[row]]; };
  return {tabulate<int64_t>(column.rows(), rank), column.nulls};
}

void trim(Words &dictionary, Attribute &attribute) {
  const Attribute ranks = attribute;
  const Array<uint8_t> is_used = zeros<uint8_t>(dictionary.size());
  for_each(ranks.size(), [=] DEVICE(int64_t i) {
    if (!ranks.is_null(i)) atomic_store(is_used[ranks[i]], uint8_t{1});
  });
  const Selection kept = select(is_used.size(), [=] DEVICE(int64_t i) { return is_used[i] != 0; });
  dictionary = gather(dictionary, positions_of(kept));
  rerank(attribute, RankAmongKept{kept});
}

}  // namespace

int64_t PropertyGraph::content_bytes() const {
  int64_t bytes = Graph::content_bytes();
  for (const Words &dictionary : texts) bytes += footprint(dictionary.words, dictionary.offsets);
  return bytes;
}

Attributes attributes_of_properties(const std::vector<Column> &columns, PropertyGraph &graph) {
  const size_t count = columns.size() - 2;
  if (graph.extras.empty() && graph.out.offsets.empty()) {
    graph.texts.resize(count);
    graph.extras.resize(count);
  }
  if (graph.texts.size() != count)
    throw Error(sqlstate::invalid_argument, "the changes have other columns than the graph");

  std::vector<Attribute> properties;
  for (size_t i = 0; i < count; i++) {
    const Column &column = columns[i + 2];
    if (column.info.type == TYPE_TEXT) {
      properties.push_back(ranks_of(column, graph.texts[i], graph.extras[i]));
    } else if (column.holds<double>()) {
      properties.push_back({column.bytes.as<int64_t>(), column.nulls});
    } else {
      properties.push_back(column.as<int64_t>());
    }
  }
  return {{}, {}, {}, properties};
}

void trim_texts(PropertyGraph &graph) {
  for (size_t i = 0; i < graph.texts.size(); i++)
    if (graph.texts[i].size() > 2 * graph.out.edge_count() + spare_strings)
      trim(graph.texts[i], graph.extras[i]);
}

}  // namespace gpugraph
