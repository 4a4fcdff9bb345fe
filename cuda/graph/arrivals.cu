// Numbering arrivals with a hash table. The table holds no items, only their numbers. An arriving
// item takes a provisional number from its place in the list, and equals keep the lowest in their
// slot. Those that find their own number there are new, and a prefix sum over them gives the final
// numbers.
#include "graph/arrivals.h"

namespace gpugraph {
namespace {

constexpr uint32_t vacant = UINT32_MAX;

struct Insertion {
  Array<uint32_t> slots;
  uint64_t seed;
  Array<uint64_t> settled;
  Array<uint64_t> arriving;

  DEVICE uint64_t item(int64_t number) const {
    return number < settled.size() ? settled[number] : arriving[number - settled.size()];
  }

  // Returns the slot. Once taken, a slot holds only numbers of equal items.
  DEVICE uint32_t insert(int64_t number) const {
    const uint64_t own = item(number), size = slots.size();
    for (uint64_t slot = multiply_high(mix(own ^ seed), size);;
         slot = slot + 1 == size ? 0 : slot + 1) {
      uint32_t &place = slots[static_cast<int64_t>(slot)];
      uint32_t seen = cached_load(place);
      if (seen == vacant) seen = atomic_compare_swap(place, vacant, static_cast<uint32_t>(number));
      if (seen != vacant && item(seen) != own) continue;
      if (seen != vacant) lower_to(place, static_cast<uint32_t>(number));
      return static_cast<uint32_t>(slot);
    }
  }
};

void insert_settled(const Insertion &table) {
  for_each(table.settled.size(), [=] DEVICE(int64_t number) { table.insert(number); });
}

}  // namespace

void Arrivals::make_room(int64_t count) {
  if (2 * count <= slots_.size()) return;
  int64_t room = lesser(greater(count, slots_.size()), max_nodes);
  Array<uint64_t> moved(room);
  moved.slice(0, count_).copy_from(items_.data());
  items_ = moved;
  slots_ = all_ones<uint32_t>(2 * room);
  insert_settled({slots_, seed_, items(), {}});
}

Array<Node> Arrivals::add(const Array<uint64_t> &arriving) {
  if (arriving.empty()) return {};
  make_room(count_ + arriving.size());
  const Insertion table{slots_, seed_, items(), arriving};
  const Array<uint64_t> all = items_;
  const int64_t settled = count_;

  const Array<uint32_t> slots = tabulate<uint32_t>(arriving.size(), [=] DEVICE(int64_t i) {
    return arriving[i] == padding ? vacant : table.insert(settled + i);
  });
  Array<Node> numbers(arriving.size());
  const Marks is_new = mark(arriving.size(), [=] DEVICE(int64_t i) {
    numbers[i] = arriving[i] == padding ? no_node : static_cast<Node>(table.slots[slots[i]]);
    return numbers[i] == settled + i;
  });
  for_each(arriving.size(), [=] DEVICE(int64_t i) {
    if (numbers[i] < settled) return;
    numbers[i] = static_cast<Node>(settled + is_new.rank(numbers[i] - settled));
    if (!is_new.contains(i)) return;
    all[numbers[i]] = arriving[i];
    table.slots[slots[i]] = numbers[i];
  });
  new_count_ = is_new.ranks.slice(is_new.words.size(), 1);
  return numbers;
}

}  // namespace gpugraph
