// Integer codes for uuid and text keys, so that operators work on integers alone.
//
// Codes ascend as their keys do, so an operator's "ascending" and "smallest" hold for the keys too.
// A call takes its codes from the dictionary of its first input: the key of rank r there has the
// code (r + 1) << 32. Any other key of the call is a stranger. Its code lies in the gap between its
// neighbours in the dictionary, and its low half is 1 + its rank among the strangers.
#pragma once

#include <string>

#include "keys/input.h"

namespace gpugraph {

struct KeyCodes {
  Words known;
  Words strangers;

  // Any integer may be asked for, as the value beneath a NULL is. One that is no code has no words.
  DEVICE WordKey operator[](Key code) const {
    int64_t rank = (code >> 32) - 1, stranger = (code & UINT32_MAX) - 1;
    if (stranger >= 0) return stranger < strangers.size() ? strangers[stranger] : WordKey{};
    return rank >= 0 && rank < known.size() ? known[rank] : WordKey{};
  }
};

// All that a call needs to give its operator integers in place of keys.
struct Encoding {
  KeyCodes codes;
  std::vector<KeyMap> inputs;     // the `nodes` of each input but the first, in these codes
  std::vector<Array<Key>> lists;  // the codes of each list's items
};

// Either may be empty. Waits for the device.
Encoding encode(const std::vector<const Input *> &inputs, const std::vector<NullableWords> &lists);

// For an input that a call has made: gives it a dictionary of exactly its own keys, and that
// dictionary's codes.
void take_dictionary(Input &input, const KeyCodes &codes);

// A result whose key columns hold codes. They become keys a chunk at a time.
class DecodedTable : public Table {
 public:
  DecodedTable(Table table, KeyCodes codes, ColumnType key_type, uint32_t key_columns);

  int64_t copy_chunk(int64_t first, int64_t capacity, char *buffer,
                     const Placement *placements) const override;

 private:
  KeyCodes codes_;
};

// While it lives, key_text() in this thread reads keys as these codes.
class CodesInMessages {
 public:
  CodesInMessages(const KeyCodes &codes, ColumnType key_type);
  CodesInMessages(const CodesInMessages &) = delete;
  ~CodesInMessages();
};

// A key as the user wrote it, for a message. Never print a Key as a number.
std::string key_text(Key key);
// Likewise, for one key of a list of this type.
std::string key_text(const Words &keys, int64_t i, ColumnType key_type);

}  // namespace gpugraph
