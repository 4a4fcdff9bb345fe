// Finding the places of a merge's edits in a form's lists. See list_edits.h.
#include "forms/list_edits.h"

namespace gpugraph {
namespace {

// Where an entry belongs in its list. Keys compare word by word. A word that has no part in the
// list's order is 0.
struct EntryKey {
  enum Word { first_neighbour, lacks_time, time, lacks_id, id, neighbour, is_inward, edge, size };

  uint64_t words[size];

  DEVICE bool operator<(const EntryKey &other) const {
    for (int k = 0; k < size; k++)
      if (words[k] != other.words[k]) return words[k] < other.words[k];
    return false;
  }
};

// Makes the keys for one graph's edges.
struct Keying {
  ListRule rule;
  Array<Node> targets;
  Nullable<int64_t> times;  // each is empty if the order does not depend on it
  Nullable<int64_t> ids;

  DEVICE bool is_listed(Offset edge) const {
    return rule.order != ListOrder::by_time || (times.size() > 0 && !times.is_null(edge));
  }

  // Any numbering of the neighbours will do, if it ascends as their keys do.
  DEVICE void set_neighbour(EntryKey &key, uint64_t neighbour) const {
    key.words[EntryKey::neighbour] = neighbour;
    if (rule.order == ListOrder::by_neighbour_and_time)
      key.words[EntryKey::first_neighbour] = neighbour;
  }

  DEVICE EntryKey key(Offset edge, uint64_t neighbour, bool is_inward) const {
    const bool has_time = times.size() > 0 && !times.is_null(edge);
    const bool has_id = ids.size() > 0 && !ids.is_null(edge);
    EntryKey key{{0, !has_time, has_time ? sortable(times[edge]) : 0, !has_id,
                  has_id ? sortable(ids[edge]) : 0, 0, is_inward, static_cast<uint64_t>(edge)}};
    set_neighbour(key, neighbour);
    return key;
  }

  // A node at position p is numbered 2p + 1, which leaves 2p for new nodes that go before it.
  DEVICE EntryKey key_of_entry(const Adjacency &lists, Offset entry) const {
    const Offset edge = lists.edge(entry);
    const Node neighbour = lists.csr.targets[entry];
    return key(edge, 2 * static_cast<uint64_t>(neighbour) + 1,
               rule.direction == Direction::both && targets[edge] != neighbour);
  }
};

Keying keying_of(const Graph &graph, ListRule rule) {
  const Nullable<int64_t> none;
  return {rule, graph.out.targets, rule.order == ListOrder::by_neighbour ? none : graph.times,
          rule.order == ListOrder::by_time ? graph.ids : none};
}

// An edit of the graph's edges, at one end of its edge. The nodes are changes. With n changes, an
// end that is in no list has the owner n, which sorts last.
struct End {
  Node owner;
  Node neighbour;
  int64_t edit;
  EntryKey key;
};

Array<End> ends_of(const GraphEdits &edits, const Keying &before, const Keying &after) {
  const Direction direction = before.rule.direction;
  const int64_t sides = direction == Direction::both ? 2 : 1;
  return tabulate<End>(sides * edits.size(), [=] DEVICE(int64_t i) {
    const int64_t edit = i / sides;
    const bool is_second = i % sides == 1;
    const End unlisted{static_cast<Node>(edits.nodes.keys.size()), 0, edit, {}};
    if (!edits.is_edge(edit)) return unlisted;

    const bool is_inward = is_second || direction == Direction::in;
    const Node owner = is_inward ? edits.dst(edit) : edits.src(edit);
    const Node neighbour = is_inward ? edits.src(edit) : edits.dst(edit);
    const bool adds = edits.edges.edits[edit].adds;
    const Keying keying = adds ? after : before;
    const Offset edge = adds ? edits.edges.new_place(edit) : edits.edges.edits[edit].place;
    if ((is_second && owner == neighbour) || !keying.is_listed(edge)) return unlisted;
    return End{owner, neighbour, edit, keying.key(edge, neighbour, is_second)};
  });
}

void sort_by_word(Order &order, const Array<End> &ends, int word, int bits) {
  sort_order_by(order, bits, [=] DEVICE(uint32_t i) { return ends[i].key.words[word]; });
}

// The sorts are stable, and the ends start in the order of their edges. In a single direction, that
// is also the order of each owner's neighbours.
Array<End> sorted_ends(const GraphEdits &edits, const Keying &before, const Keying &after) {
  Array<End> ends = ends_of(edits, before, after);
  if (ends.size() < 2) return ends;
  const ListRule rule = before.rule;
  const int node_bits = bits_for(edits.nodes.keys.size() + 1);
  Order order = identity_order(ends.size());
  if (rule.direction == Direction::both)
    sort_order_by(order, node_bits + 1, [=] DEVICE(uint32_t i) {
      return 2 * ends[i].key.words[EntryKey::neighbour] + ends[i].key.words[EntryKey::is_inward];
    });
  if (before.ids.size() > 0 || after.ids.size() > 0) {
    sort_by_word(order, ends, EntryKey::id, 64);
    sort_by_word(order, ends, EntryKey::lacks_id, 1);
  }
  if (rule.order != ListOrder::by_neighbour) sort_by_word(order, ends, EntryKey::time, 64);
  if (rule.order == ListOrder::by_neighbour_and_time) {
    sort_by_word(order, ends, EntryKey::lacks_time, 1);
    sort_by_word(order, ends, EntryKey::first_neighbour, node_bits);
  }
  sort_order_by(order, node_bits, [=] DEVICE(uint32_t i) { return ends[i].owner; });
  return gather(ends, order);
}

struct Range {
  Offset first;
  Offset last;
};

// The list of a node that was not there is empty, and lies where it is to go.
DEVICE Range old_list(const Csr &old, const KeyChanges &nodes, Node change) {
  const int64_t position = nodes.old_position(change);
  return {old.offsets[position], old.offsets[position + (nodes.was_there(change) ? 1 : 0)]};
}

DEVICE bool lists_node(const Csr &csr, Node owner, Node neighbour) {
  return find_sorted(csr.targets, csr.offsets[owner], csr.offsets[owner + 1], neighbour) >= 0;
}

DEVICE bool are_linked(const Csr &out, Node a, Node b) {
  return a != b && (lists_node(out, a, b) || lists_node(out, b, a));
}

DEVICE Node owner_of(const Csr &csr, Offset entry) {
  return static_cast<Node>(partition_point(
      0, csr.node_count(), [&](int64_t node) { return csr.offsets[node + 1] <= entry; }));
}

DEVICE bool has_entry(const Adjacency &lists, const Keying &keying, Node owner, Node neighbour,
                      Offset edge, bool is_inward) {
  const EntryKey key = keying.key(edge, 2 * static_cast<uint64_t>(neighbour) + 1, is_inward);
  const Offset last = lists.csr.offsets[owner + 1];
  const Offset entry = partition_point(lists.csr.offsets[owner], last, [&](Offset other) {
    return keying.key_of_entry(lists, other) < key;
  });
  return entry < last && lists.edge(entry) == edge;
}

}  // namespace

ListEdits plan_lists(const Adjacency &old, ListRule rule, const Graph &base, const Graph &merged,
                     const GraphEdits &edits) {
  const Keying keying = keying_of(base, rule);
  const Array<End> ends = sorted_ends(edits, keying, keying_of(merged, rule));
  const KeyChanges nodes = edits.nodes;
  const Splice edges = edits.edges;
  const Array<Node> owners(ends.size());
  const Array<AddedEntry> added(ends.size());
  const Array<Edit> places = tabulate<Edit>(ends.size(), [=] DEVICE(int64_t i) {
    const End end = ends[i];
    owners[i] = end.owner;
    if (end.owner == nodes.keys.size()) return Edit{old.csr.edge_count(), false, false, true};
    added[i] = {nodes.new_position(end.neighbour),
                static_cast<uint32_t>(edges.new_place(end.edit))};

    // The search compares the key with the old entries, so it must number things as they do.
    Edit edit = edges.edits[end.edit];
    EntryKey key = end.key;
    key.words[EntryKey::edge] = edit.place;
    keying.set_neighbour(
        key, 2 * nodes.old_position(end.neighbour) + (nodes.was_there(end.neighbour) ? 1 : 0));
    const Range list = old_list(old.csr, nodes, end.owner);
    edit.place = partition_point(
        list.first, list.last, [&](Offset entry) { return keying.key_of_entry(old, entry) < key; });
    return edit;
  });
  return {plan_merge(old.csr.edge_count(), places), owners, added};
}

// Of the edits between two nodes, the last one makes or breaks their link, as the merged graph
// says.
ListEdits plan_links(const Csr &old, const Graph &base, const Graph &merged,
                     const GraphEdits &edits) {
  const ListRule rule{Direction::both, ListOrder::by_neighbour};
  const Array<End> ends = sorted_ends(edits, keying_of(base, rule), keying_of(merged, rule));
  const KeyChanges nodes = edits.nodes;
  const Csr out = merged.out;
  const Array<Node> owners(ends.size());
  const Array<AddedEntry> added(ends.size());
  const Array<Edit> places = tabulate<Edit>(ends.size(), [=] DEVICE(int64_t i) {
    const Node owner = ends[i].owner, neighbour = ends[i].neighbour;
    owners[i] = owner;
    if (owner == nodes.keys.size()) return Edit{old.edge_count(), false, false, true};
    added[i] = {nodes.new_position(neighbour), 0};

    const Range list = old_list(old, nodes, owner);
    const auto position = static_cast<Node>(nodes.old_position(neighbour));
    const Offset place = lower_bound(old.targets, list.first, list.last, position);
    if (i + 1 < ends.size() && ends[i + 1].owner == owner && ends[i + 1].neighbour == neighbour)
      return Edit{place, false, false, true};
    const bool was_linked =
        nodes.was_there(neighbour) && place < list.last && old.targets[place] == position;
    const bool is_linked =
        nodes.splice.edits[owner].adds && nodes.splice.edits[neighbour].adds &&
        are_linked(out, nodes.new_position(owner), nodes.new_position(neighbour));
    return Edit{place, was_linked && !is_linked, is_linked && !was_linked, true};
  });
  return {plan_merge(old.edge_count(), places), owners, added};
}

// The longer copy goes first, so that the GPU is busy while the rest is queued.
Csr merge_lists(const Csr &old, const ListEdits &lists, const GraphEdits &edits) {
  const KeyChanges nodes = edits.nodes;
  const Array<AddedEntry> added = lists.added;
  const Array<Node> targets = spliced<Node>(
      lists.splice, ItemsOr<Node>{old.targets},
      [=] DEVICE(int64_t edit) { return added[edit].neighbour; }, moves_of(nodes.splice));

  const Array<Node> owners = lists.owners;
  const Array<int64_t> shifts = lists.splice.shifts;
  auto growth = [=] DEVICE(int64_t change) {
    const auto owner = static_cast<Node>(change);
    const int64_t first = lower_bound(owners, 0, owners.size(), owner);
    const int64_t last = lower_bound(owners, first, owners.size(), owner + 1);
    return shifts[last] - shifts[first];
  };
  return {merge_offsets(old.offsets, nodes, growth), targets};
}

Array<uint32_t> merge_listed_edges(const Array<uint32_t> &old, const ListEdits &lists,
                                   const GraphEdits &edits) {
  const Array<AddedEntry> added = lists.added;
  return spliced<uint32_t>(
      lists.splice, ItemsOr<uint32_t>{old}, [=] DEVICE(int64_t edit) { return added[edit].edge; },
      moves_of(edits.edges));
}

void verify_listed_edges(const Adjacency &lists, ListRule rule, const Graph &graph) {
  const Keying keying = keying_of(graph, rule);
  const Csr out = graph.out;
  const bool has_outward = rule.direction != Direction::in;
  const bool has_inward = rule.direction != Direction::out;
  INVARIANT(lists.csr.node_count() == out.node_count());
  verify_offsets(lists.csr.offsets, lists.csr.edge_count());
  verify_each(lists.csr.edge_count(), [=] DEVICE(Offset entry) {
    const Offset edge = lists.edge(entry);
    const Node owner = owner_of(lists.csr, entry), neighbour = lists.csr.targets[entry];
    const Node source = owner_of(out, edge), target = out.targets[edge];
    INVARIANT(keying.is_listed(edge));
    INVARIANT((has_outward && owner == source && neighbour == target) ||
              (has_inward && owner == target && neighbour == source));
    INVARIANT(entry == lists.csr.offsets[owner] ||
              keying.key_of_entry(lists, entry - 1) < keying.key_of_entry(lists, entry));
  });
  verify_each(out.edge_count(), [=] DEVICE(Offset edge) {
    const Node source = owner_of(out, edge), target = out.targets[edge];
    if (!keying.is_listed(edge)) return;
    const bool is_second = has_outward && source != target;
    INVARIANT(!has_outward || has_entry(lists, keying, source, target, edge, false));
    INVARIANT(!has_inward || has_entry(lists, keying, target, source, edge, is_second));
  });
}

void verify_links(const Csr &links, const Csr &out) {
  INVARIANT(links.node_count() == out.node_count());
  links.verify(Repeats::forbidden);
  verify_each(links.edge_count(), [=] DEVICE(Offset entry) {
    INVARIANT(are_linked(out, owner_of(links, entry), links.targets[entry]));
  });
  verify_each(out.edge_count(), [=] DEVICE(Offset edge) {
    const Node a = owner_of(out, edge), b = out.targets[edge];
    INVARIANT(a == b || (lists_node(links, a, b) && lists_node(links, b, a)));
  });
}

}  // namespace gpugraph
