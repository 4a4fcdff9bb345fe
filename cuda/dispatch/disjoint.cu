// Looking for one key that two inputs share. See disjoint.h.
#include "dispatch/disjoint.h"

#include "keys/input.h"

namespace gpugraph {
namespace {

// Inputs that belong together share one of this many keys, and then the others are not looked up.
constexpr int64_t sample_size = 256;

bool finds_any(const KeyMap &map, const Array<Key> &keys, int64_t stride) {
  auto is_found = [=] DEVICE(int64_t i) { return map.find(keys[i * stride]) != no_node; };
  return find_first(divide_up(keys.size(), stride), is_found) >= 0;
}

}  // namespace

void warn_if_disjoint(const Arguments &arguments, const char *first, const char *second) {
  const KeyMap &a = arguments.object<Input>(first).nodes,
               &b = arguments.object<Input>(second).nodes;
  const KeyMap &few = a.size() < b.size() ? a : b, &many = a.size() < b.size() ? b : a;
  if (few.size() == 0 || finds_any(many, few.keys, divide_up(few.size(), sample_size)) ||
      finds_any(many, few.keys, 1))
    return;
  session().warning =
      Error("01000", "arguments \"%s\" and \"%s\" have no key in common", first, second)
          .with_hint("Check that both relations hold the same kind of id.")
          .failure;
}

}  // namespace gpugraph
