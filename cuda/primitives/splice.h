// Copying a long array with a few edits, at the speed of a plain copy.
//
// Between two edits all items move by the same distance, which is a prefix sum over the edits. The
// result is cut into tiles. Most have no edit and are copied whole, and in the others each item
// searches the tile's own edits.
#pragma once

#include "primitives/scan.h"
#include "primitives/search.h"

namespace gpugraph {

// Removes the old item at `place`, adds an item before it, replaces it (both), or does nothing.
// Edits come in order: no edit has a place before end() of the one before it.
struct Edit {
  int64_t place;
  bool removes;
  bool adds;
  bool is_valid;  // false spoils the whole splice

  DEVICE int64_t end() const { return place + removes; }
};

struct Splice {
  // On the GPU a warp takes a tile, and each thread has several loads in flight.
  static constexpr int lanes = on_gpu ? 32 : 1;
  static constexpr int depth = on_gpu ? 8 : 256;
  static constexpr int64_t tile = int64_t{lanes} * depth;

  Array<Edit> edits;
  Array<int64_t> shifts;      // items added less items removed, before each edit and after the last
  Array<int64_t> tile_edits;  // how many edits lie before each tile of the result
  int64_t old_size = 0;
  int64_t size = 0;

  bool is_valid = true;  // if not, nothing else here may be used
  bool changes = false;  // some edit does something
  bool resizes = false;  // some edit only adds, or only removes
  bool moves = false;    // such an edit lies before the old end, so old items may change places

  // Where the edit's added item goes.
  DEVICE int64_t new_place(int64_t edit) const { return edits[edit].place + shifts[edit]; }
};

// Waits for the device.
Splice plan_splice(int64_t old_size, const Array<Edit> &edits);

// From the old place of an item that stays to its new one, for places that come in no order.
struct Moves {
  // A range of old places. There are more cells than edits, so most have none.
  struct alignas(16) Cell {
    int64_t shift;
    uint32_t first_edit;
    uint32_t last_edit;
  };

  Array<Cell> cells;  // empty if nothing moves
  int cell_bits = 0;
  Array<Edit> edits;
  Array<int64_t> shifts;

  template <class Place>
  DEVICE Place operator()(Place place) const {
    if (cells.empty()) return place;
    Cell cell = cells[place >> cell_bits];
    if (cell.first_edit == cell.last_edit) return static_cast<Place>(place + cell.shift);
    int64_t before = partition_point(cell.first_edit, cell.last_edit,
                                     [&](int64_t edit) { return edits[edit].end() <= place; });
    return static_cast<Place>(place + shifts[before]);
  }
};

Moves moves_of(const Splice &splice);

struct Unchanged {
  template <class T>
  DEVICE T operator()(T item) const {
    return item;
  }
};

// Fills `items` with change(kept(old place)) for the items that stay, and added(edit) for the rest.
template <class T, class Kept, class Added, class Change = Unchanged>
void splice_into(const Array<T> &items, const Splice &splice, Kept kept, Added added,
                 Change change = {}) {
  auto fill = [=] DEVICE(int64_t worker) {
    int64_t tile = worker / Splice::lanes, start = tile * Splice::tile + worker % Splice::lanes;
    int64_t first = splice.tile_edits[tile], last = splice.tile_edits[tile + 1];
    int64_t end = (tile + 1) * Splice::tile;
    if (first == last && end <= splice.size) {
      int64_t from = start - splice.shifts[first];
      T own[Splice::depth];
      for (int k = 0; k < Splice::depth; k++) own[k] = kept(from + int64_t{k} * Splice::lanes);
      for (int k = 0; k < Splice::depth; k++)
        items[start + int64_t{k} * Splice::lanes] = change(own[k]);
      return;
    }
    for (int64_t i = start; i < lesser(end, splice.size); i += Splice::lanes) {
      int64_t before =
          partition_point(first, last, [&](int64_t edit) { return splice.new_place(edit) <= i; });
      if (before > first && splice.edits[before - 1].adds && splice.new_place(before - 1) == i) {
        items[i] = added(before - 1);
      } else {
        items[i] = change(static_cast<T>(kept(i - splice.shifts[before])));
      }
    }
  };
  for_each(divide_up(splice.size, Splice::tile) * Splice::lanes, fill,
           16 * default_grain / Splice::depth);
}

template <class T, class Kept, class Added, class Change = Unchanged>
Array<T> spliced(const Splice &splice, Kept kept, Added added, Change change = {}) {
  Array<T> items(splice.size);
  splice_into(items, splice, kept, added, change);
  return items;
}

// The items of an array as `kept` or `added`. An array that is left out has `absent` everywhere.
template <class T>
struct ItemsOr {
  Array<T> items;
  T absent{};

  DEVICE T operator()(int64_t i) const { return items.empty() ? absent : items[i]; }
};

}  // namespace gpugraph
