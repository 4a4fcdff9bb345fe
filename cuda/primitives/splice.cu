// Working out where a splice moves each range of items. See splice.h.
#include "primitives/splice.h"

#include "runtime/error.h"

namespace gpugraph {
namespace {

enum Finding : int64_t { invalid = 1, changes = 2, resizes = 4, moves = 8 };

// A place in a cell with an edit costs a search, and on a GPU its whole warp waits for that.
constexpr int64_t cells_per_edit = 8;
constexpr int64_t fewest_cells = on_gpu ? 128 : 1024;

DEVICE int64_t findings_of(const Edit &edit, int64_t old_size) {
  int64_t found = (edit.is_valid ? 0 : int64_t{invalid});
  if (edit.removes || edit.adds) found |= changes;
  if (edit.removes != edit.adds)
    found |= edit.place < old_size ? resizes | moves : int64_t{resizes};
  return found;
}

}  // namespace

Splice plan_splice(int64_t old_size, const Array<Edit> &edits) {
  const int64_t count = edits.size();
  if (count > INT32_MAX) throw Error(sqlstate::past_limit, "too many changes to merge");

  // The findings follow the last shift, so that one wait brings both to the host.
  const Array<int64_t> storage = zeros<int64_t>(count + 2);
  for_each(count, [=] DEVICE(int64_t i) {
    storage[i] = int64_t{edits[i].adds} - int64_t{edits[i].removes};
    int64_t found = findings_of(edits[i], old_size);
    if ((found & ~cached_load(storage[count + 1])) != 0) atomic_or(storage[count + 1], found);
  });
  Splice splice{edits, storage.slice(0, count + 1), {}, old_size};
  exclusive_scan(splice.shifts);
  const std::vector<int64_t> ending = storage.slice(count, 2).read_all();

  splice.size = old_size + ending[0];
  splice.is_valid = (ending[1] & invalid) == 0;
  splice.changes = (ending[1] & changes) != 0;
  splice.resizes = (ending[1] & resizes) != 0;
  splice.moves = (ending[1] & moves) != 0;
  if (!splice.is_valid) return splice;
  verify_each(count, [=] DEVICE(int64_t i) {
    INVARIANT(edits[i].place >= (i == 0 ? 0 : edits[i - 1].end()) && edits[i].end() <= old_size);
  });

  splice.tile_edits =
      tabulate<int64_t>(divide_up(splice.size, Splice::tile) + 1, [=] DEVICE(int64_t tile) {
        return partition_point(
            0, count, [&](int64_t edit) { return splice.new_place(edit) < tile * Splice::tile; });
      });
  return splice;
}

Moves moves_of(const Splice &splice) {
  if (!splice.moves) return {};
  const int64_t count = splice.edits.size();
  const int bits =
      bits_for(divide_up(splice.old_size, greater(cells_per_edit * count, fewest_cells)));
  auto describe = [=] DEVICE(int64_t cell) {
    int64_t low = cell << bits, high = ((cell + 1) << bits) - 1;
    int64_t first =
        partition_point(0, count, [&](int64_t edit) { return splice.edits[edit].end() <= low; });
    int64_t last = partition_point(first, count,
                                   [&](int64_t edit) { return splice.edits[edit].end() <= high; });
    return Moves::Cell{splice.shifts[first], static_cast<uint32_t>(first),
                       static_cast<uint32_t>(last)};
  };
  return {tabulate<Moves::Cell>((splice.old_size >> bits) + 1, describe), bits, splice.edits,
          splice.shifts};
}

}  // namespace gpugraph
