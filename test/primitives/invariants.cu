// Broken invariants, each of which a checked build must catch and any other build must ignore.
#include "check.h"
#include "primitives/sort.h"
#include "primitives/splice.h"
#include "primitives/verify.h"

namespace gpugraph {

void verify_two_lists(const std::vector<Node> &nodes, Repeats repeats) {
  verify_lists(to_device<Offset>({0, 2, 2, 4}), to_device(nodes), 3, repeats);
}

TEST(only_a_checked_build_evaluates_invariants) {
  int evaluations = 0;
  [[maybe_unused]] auto evaluate = [&] { return ++evaluations > 0; };
  INVARIANT(evaluate());
  CHECK(evaluations == (is_checked ? 1 : 0));
}

TEST(sound_lists_pass) {
  verify_two_lists({1, 2, 0, 1}, Repeats::forbidden);
  verify_two_lists({2, 2, 2, 2}, Repeats::allowed);
}

// The arrays are slices of larger ones, so that the accesses are harmless where nothing stops them.
BROKEN(a_kernel_writes_past_the_end, "size_") {
  const Array<Node> items = zeros<Node>(9).slice(0, 8);
  for_each(9, [=] DEVICE(int64_t i) { items[i] = 1; });
}

BROKEN(a_kernel_writes_before_the_start, "size_") {
  const Array<Node> items = zeros<Node>(9).slice(1, 8);
  for_each(9, [=] DEVICE(int64_t i) { items[i - 1] = 1; });
}

BROKEN(the_host_reads_past_the_end, "i < size_") { zeros<Node>(9).slice(0, 8).read(8); }

BROKEN(a_slice_is_too_long, "first + count <= size_") { zeros<Node>(9).slice(2, 8); }

BROKEN(offsets_fall, "offsets[i - 1] <= offsets[i]") {
  verify_offsets(to_device<Offset>({0, 3, 2, 4}), 4);
}

BROKEN(offsets_lose_an_item, "offsets[i] == total") {
  verify_offsets(to_device<Offset>({0, 2, 3}), 4);
}

BROKEN(a_list_falls, "starts_a_list") { verify_two_lists({1, 2, 1, 0}, Repeats::allowed); }

BROKEN(a_list_repeats, "starts_a_list") { verify_two_lists({1, 1, 0, 1}, Repeats::forbidden); }

BROKEN(a_list_names_no_node, "nodes[i] < node_count") {
  verify_two_lists({1, 3, 0, 1}, Repeats::allowed);
}

BROKEN(keys_repeat, "items[i] < items[i + 1]") { verify_ascending(to_device<Key>({-1, 5, 5})); }

BROKEN(an_order_is_not_one_to_one, "places[order[i]] == i") {
  places_in(to_device<uint32_t>({2, 0, 2}));
}

BROKEN(edits_are_out_of_order, "edits[i - 1].end()") {
  plan_splice(9, to_device<Edit>({{5, true, false, true}, {5, true, false, true}}));
}

}  // namespace gpugraph
