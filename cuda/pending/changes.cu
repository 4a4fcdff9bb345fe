// Adding rows to pending changes: number their new keys, fold them into the sorted lists, check
// the outcome, and send it to the device. See changes.h.
#include "pending/changes.h"

#include <algorithm>
#include <cmath>

#include "pending/locate.h"

namespace gpugraph {
namespace {

// Past the first of these a merge is due. Between the two, writes go on while it runs.
struct Size {
  int64_t rows;
  size_t words;
};
constexpr Size grown{1024, 1 << 15}, most{8192, 1 << 17};

// Merges `more` into `sorted`. Items that tie are combined by add(first, other).
template <class T, class Less, class Add>
std::vector<T> folded(const std::vector<T> &sorted, std::vector<T> more, Less less, Add add) {
  std::sort(more.begin(), more.end(), less);
  std::vector<T> all;
  all.reserve(sorted.size() + more.size());
  auto next = sorted.begin();
  for (const T &item : more) {
    const auto after = std::upper_bound(next, sorted.end(), item, less);
    all.insert(all.end(), next, after);
    next = after;
    if (!all.empty() && !less(all.back(), item)) {
      add(all.back(), item);
    } else {
      all.push_back(item);
    }
  }
  all.insert(all.end(), next, sorted.end());
  return all;
}

}  // namespace

class Changes::Builder {
 public:
  Builder(Changes &changes, const Journal &rows, std::vector<LocatedRow> located)
      : changes_(changes), journal_(changes.journal_), located_(std::move(located)) {
    const RowAt first = journal_.end();
    journal_.add_all(rows);
    for (RowAt row = first; row < journal_.end(); row = journal_.next(row)) rows_.push_back(row);
  }

  // False if the changes do not fit their base.
  bool build() {
    add_new_keys();
    add_rows();
    if (!removed_rows_exist()) return false;
    const std::vector<Offset> removed = removed_edges();
    if (is_stored_map() && !stays_one_to_one(removed)) return false;

    std::vector<Node> absent;
    for (const Tally &tally : changes_.tallies_)
      if (tally.mentions >= 0 && tally.mentions + tally.net == 0) absent.push_back(tally.node);
    changes_.added_nodes_ =
        static_cast<int64_t>(changes_.new_keys_.size()) - static_cast<int64_t>(absent.size());
    changes_.has_plain_lengths_ = has_plain_lengths();
    changes_.on_device_ = PackedLists(journal_.words, journal_.nulls, changes_.new_keys_, absent,
                                      added_edges(0), added_edges(1), removed);
    return true;
  }

 private:
  bool is_stored_map() const { return journal_.shape.ends == 1 && journal_.shape.has_column(1); }
  bool is_listed(const NetRow &row) const {
    return journal_.shape.ends == 2 ? row.ends[0] != no_node && row.ends[1] != no_node
                                    : is_stored_map();
  }

  auto key_order() const {
    return [this](const NewKey &a, const NewKey &b) {
      return journal_.compare_keys(journal_.key(a.row, a.end), journal_.key(b.row, b.end)) < 0;
    };
  }

  void add_new_keys() {
    std::vector<NewKey> named;
    for (size_t i = 0; i < rows_.size(); i++)
      for (int end = 0; end < journal_.shape.ends; end++)
        if (located_[i].ends[end].position == no_node && !journal_.is_null(rows_[i], end))
          named.push_back({located_[i].ends[end].rank, rows_[i], end});
    if (named.empty()) return;
    std::vector<NewKey> &keys = changes_.new_keys_;
    keys = folded(keys, named, key_order(), [](NewKey &, const NewKey &) {});

    // Each key that these rows have brought moves the nodes from some old number on.
    std::vector<Node> moved_from;
    for (size_t i = 0; i < keys.size(); i++)
      if (keys[i].row >= rows_.front())
        moved_from.push_back(keys[i].rank + static_cast<Node>(i - moved_from.size()));
    auto renumber = [&](Node &node) {
      node += static_cast<Node>(std::upper_bound(moved_from.begin(), moved_from.end(), node) -
                                moved_from.begin());
    };
    for (std::vector<NetRow> &rows : changes_.net_rows_)
      for (NetRow &row : rows) std::for_each(row.ends, row.ends + 2, renumber);
    for (Tally &tally : changes_.tallies_) renumber(tally.node);
  }

  Node node_of(RowAt row, int end, const LocatedEnd &found) const {
    if (journal_.is_null(row, end)) return no_node;
    const std::vector<NewKey> &keys = changes_.new_keys_;
    if (found.position == no_node) {
      const auto key = std::lower_bound(keys.begin(), keys.end(), NewKey{0, row, end}, key_order());
      return key->rank + static_cast<Node>(key - keys.begin());
    }
    const auto after = std::partition_point(
        keys.begin(), keys.end(), [&](const NewKey &key) { return key.rank <= found.position; });
    return found.position + static_cast<Node>(after - keys.begin());
  }

  void add_rows() {
    std::vector<NetRow> rows;
    std::vector<Tally> tallies;
    for (size_t i = 0; i < rows_.size(); i++) {
      const LocatedRow &found = located_[i];
      NetRow row{
          {}, rows_[i], journal_.is_removed(rows_[i]) ? -1 : 1, found.equal_rows, found.first};
      for (int end = 0; end < journal_.shape.ends; end++) {
        row.ends[1] = row.ends[end] = node_of(row.row, end, found.ends[end]);
        if (row.ends[end] != no_node)
          tallies.push_back({row.ends[end], row.net, found.ends[end].mentions});
      }
      // A graph counts its lone rows by their node alone.
      if (row.ends[0] == no_node) std::swap(row.ends[0], row.ends[1]);
      rows.push_back(row);
    }
    for (int end = 0; end < 2; end++) fold_rows(rows, end);
    changes_.tallies_ = folded(
        changes_.tallies_, tallies, [](const Tally &a, const Tally &b) { return a.node < b.node; },
        [](Tally &sum, const Tally &more) {
          sum = {sum.node, sum.net + more.net, greater(sum.mentions, more.mentions)};
        });
  }

  void fold_rows(const std::vector<NetRow> &more, int end) {
    auto less = [&](const NetRow &a, const NetRow &b) {
      if (a.ends[end] != b.ends[end]) return a.ends[end] < b.ends[end];
      if (a.ends[1 - end] != b.ends[1 - end]) return a.ends[1 - end] < b.ends[1 - end];
      return is_listed(a) && journal_.compare_other_columns(a.row, b.row) < 0;
    };
    std::vector<NetRow> &rows = changes_.net_rows_[end];
    rows = folded(rows, more, less, [](NetRow &sum, const NetRow &row) { sum.net += row.net; });
    rows.erase(
        std::remove_if(rows.begin(), rows.end(), [](const NetRow &row) { return row.net == 0; }),
        rows.end());
  }

  bool removed_rows_exist() const {
    return std::all_of(changes_.net_rows_[0].begin(), changes_.net_rows_[0].end(),
                       [](const NetRow &row) { return row.equal_rows + row.net >= 0; });
  }

  std::vector<Offset> removed_edges() const {
    std::vector<Offset> removed;
    for (const NetRow &row : changes_.net_rows_[0])
      for (int32_t k = 0; k < -row.net && is_listed(row); k++) removed.push_back(row.first + k);
    if (!std::is_sorted(removed.begin(), removed.end())) std::sort(removed.begin(), removed.end());
    return removed;
  }

  std::vector<AddedEdge> added_edges(int end) const {
    std::vector<AddedEdge> added;
    added.reserve(changes_.net_rows_[end].size());
    for (const NetRow &row : changes_.net_rows_[end])
      for (int32_t k = 0; k < row.net && is_listed(row); k++)
        added.push_back({row.ends[end], row.ends[1 - end], row.row});
    return added;
  }

  // Whether no key and no `idx` of a stored map occurs twice.
  bool stays_one_to_one(const std::vector<Offset> &removed) const {
    std::vector<uint64_t> numbers;
    for (const NetRow &row : changes_.net_rows_[0]) {
      if (row.net < 0) continue;
      if (row.first >= 0 && !std::binary_search(removed.begin(), removed.end(), row.first))
        return false;
      numbers.push_back(journal_.word(row.row, 1));
    }
    std::sort(numbers.begin(), numbers.end());
    return std::adjacent_find(numbers.begin(), numbers.end()) == numbers.end() &&
           std::all_of(changes_.tallies_.begin(), changes_.tallies_.end(),
                       [](const Tally &tally) { return tally.mentions + tally.net <= 1; });
  }

  bool has_plain_lengths() const {
    const int column = journal_.shape.column_of(Attributes::weight);
    auto is_plain = [&](const NetRow &row) {
      if (row.net < 0 || !is_listed(row)) return true;
      const auto weight = bit_cast<double>(journal_.word(row.row, column));
      return !journal_.is_null(row.row, column) && weight >= 0 && weight < INFINITY;
    };
    return !journal_.shape.has_column(column) ||
           std::all_of(changes_.net_rows_[0].begin(), changes_.net_rows_[0].end(), is_plain);
  }

  Changes &changes_;
  Journal &journal_;
  std::vector<RowAt> rows_;  // those that are being added
  std::vector<LocatedRow> located_;
};

std::optional<Changes> Changes::with(const Input &base, const Journal &rows) const {
  if (!(rows.shape == journal_.shape) || !can_locate(base, rows.shape) ||
      journal_.rows + rows.rows > most.rows ||
      journal_.words.size() + rows.words.size() > most.words ||
      base.nodes.size() > max_nodes - 2 * most.rows)
    return std::nullopt;
  Changes changes = *this;
  if (!Builder(changes, rows, locate(base, rows)).build()) return std::nullopt;
  backend::synchronize();
  return changes;
}

bool Changes::have_grown() const {
  return journal_.rows >= grown.rows || journal_.words.size() >= grown.words;
}

OverlayLists Changes::lists() const {
  return {journal_.shape,
          on_device_.list<uint64_t>(0).items,
          on_device_.list<NewKey>(2),
          on_device_.list<Node>(3),
          {on_device_.list<AddedEdge>(4), on_device_.list<AddedEdge>(5)},
          on_device_.list<Offset>(6)};
}

AttributeViews Changes::attributes() const {
  return journal_.shape.attributes(on_device_.list<uint64_t>(0).items,
                                   on_device_.list<uint8_t>(1).items);
}

Changes::Rows Changes::rows_to_merge() const {
  std::vector<RowAt> rows;
  for (const NetRow &row : net_rows_[0]) rows.insert(rows.end(), greater(-row.net, 0), row.row);
  const auto removed = static_cast<int64_t>(rows.size());
  for (const NetRow &row : net_rows_[0]) rows.insert(rows.end(), greater(row.net, 0), row.row);
  return {journal_.to_table(rows), removed};
}

}  // namespace gpugraph
