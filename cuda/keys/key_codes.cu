// From keys to codes and back. See key_codes.h.
#include "keys/key_codes.h"

#include <cstdio>

#include "keys/input.h"

namespace gpugraph {
namespace {

// A message has room for a few keys of this length.
constexpr size_t most_bytes_shown = 64;

thread_local const KeyCodes *message_codes;
thread_local ColumnType message_key_type;

Array<Key> codes_by_rank(int64_t count) {
  return tabulate<Key>(count, [] DEVICE(int64_t rank) { return code_of_rank(rank); });
}

// Fills in the codes, and returns the items that are not NULL and have none yet. Each such item is
// left with the code at the start of its gap.
NullableWords search_all(const KeyCodes &codes, const NullableWords &list, const Array<Key> &found,
                         const Array<int32_t> &lacks_code) {
  Array<uint8_t> is_settled = tabulate<uint8_t>(found.size(), [=] DEVICE(int64_t i) {
    found[i] = 0;
    if (!list.nulls.empty() && list.nulls[i] != 0) return true;
    // Two relations often have the same keys, and then each key has the same rank in both.
    bool is_in_step = i < codes.known.size() && compare(codes.known[i], list.keys[i]) == 0;
    int64_t rank = is_in_step ? i : codes.known.search(list.keys[i]);
    int64_t stranger = rank >= 0 ? -1 : greater<int64_t>(codes.strangers.search(list.keys[i]), -1);
    found[i] = code_of_rank(rank >= 0 ? rank : ~rank - 1) + stranger + 1;
    if (rank >= 0 || stranger >= 0) return true;
    atomic_store(lacks_code[0], 1);
    return false;
  });
  return {list.keys, is_settled};
}

// Appends each list's codes to `found`. Returns nothing if every item has a code, and otherwise
// each list's items that have none.
std::vector<NullableWords> look_up(const KeyCodes &codes, const std::vector<NullableWords> &lists,
                                   std::vector<Array<Key>> &found) {
  if (lists.empty()) return {};
  const Array<int32_t> lacks_code = zeros<int32_t>(1);
  std::vector<NullableWords> unsettled;
  for (const NullableWords &list : lists) {
    found.emplace_back(list.keys.size());
    unsettled.push_back(search_all(codes, list, found.back(), lacks_code));
  }
  if (lacks_code.read(0) == 0) unsettled.clear();
  return unsettled;
}

Encoding encode_lists(const Words &known, const std::vector<NullableWords> &lists) {
  Encoding encoding{{known, {}}, {}, {}};
  const bool has_dictionary = known.size() > 0;
  const std::vector<NullableWords> unsettled =
      has_dictionary ? look_up(encoding.codes, lists, encoding.lists) : lists;
  if (unsettled.empty()) return encoding;

  const DistinctWords strangers = distinct_ascending(unsettled);
  encoding.codes.strangers = strangers.keys;
  for (size_t i = 0; i < lists.size(); i++) {
    const Array<Node> ranks = strangers.numbers[i];
    if (!has_dictionary) encoding.lists.emplace_back(ranks.size());
    const Array<Key> keys = encoding.lists[i];
    for_each(keys.size(), [=] DEVICE(int64_t item) {
      keys[item] = (has_dictionary ? keys[item] : 0) + ranks[item] + 1;
    });
  }
  return encoding;
}

bool ascends(const Array<Key> &keys) {
  return find_first(keys.size(), [=] DEVICE(int64_t i) { return i > 0 && keys[i - 1] > keys[i]; }) <
         0;
}

// Only a map that stores its own numbers has keys out of order, and so needs a hash table.
KeyMap map_of_codes(const Array<Key> &codes) {
  return ascends(codes) ? KeyMap{{}, {}, codes} : number_by_first_occurrence({codes, {}}).to_map();
}

// `codes` has one for each key of the input's dictionary.
KeyMap nodes_in_codes(const Input &input, const Array<Key> &codes) {
  const Array<Key> own = input.nodes.keys;
  return map_of_codes(
      tabulate<Key>(own.size(), [=] DEVICE(int64_t i) { return codes[rank_of_code(own[i])]; }));
}

// The strangers are numbered together, whether they come from a list or from another input.
Encoding encode_together(const std::vector<const Input *> &inputs,
                         std::vector<NullableWords> lists) {
  const size_t list_count = lists.size();
  for (size_t i = 1; i < inputs.size(); i++) lists.push_back({inputs[i]->dictionary, {}});
  Encoding encoding = encode_lists(inputs.empty() ? Words{} : inputs[0]->dictionary, lists);
  for (size_t i = 1; i < inputs.size(); i++)
    encoding.inputs.push_back(nodes_in_codes(*inputs[i], encoding.lists[list_count + i - 1]));
  encoding.lists.resize(list_count);
  return encoding;
}

// What is kept of an encoding of inputs alone.
struct Matching {
  Words strangers;
  std::vector<KeyMap> inputs;
};

Words decode(const KeyCodes &codes, const Array<Key> &keys, bool two_words) {
  return tabulate_words(keys.size(), two_words, [=] DEVICE(int64_t i) { return codes[keys[i]]; });
}

// One column of text keys as it lies in a chunk.
struct TextChunk {
  int64_t rows;
  Array<uint32_t> spans;
  Array<uint64_t> words;
};

struct Fit {
  int64_t rows;
  int64_t words;
};

// As many of the rows as have room for their words.
TextChunk decode_text(const KeyCodes &codes, const Array<Key> &keys, int64_t width, int64_t room) {
  const Array<Offset> offsets =
      offsets_from_sizes(keys.size(), [=] DEVICE(int64_t i) { return codes[keys[i]].length; });
  auto measure = [=] DEVICE(int64_t) {
    int64_t rows = partition_point(0, keys.size() / width,
                                   [&](int64_t row) { return offsets[(row + 1) * width] <= room; });
    return Fit{rows, offsets[rows * width]};
  };
  Fit fit = tabulate<Fit>(1, measure).read(0);
  if (fit.rows == 0)
    throw Error(sqlstate::past_limit, "the keys in one row take more than %" PRId64 " bytes",
                8 * room);

  Array<uint64_t> words(fit.words);
  Array<uint32_t> spans = tabulate<uint32_t>(fit.rows * width, [=] DEVICE(int64_t i) {
    WordKey key = codes[keys[i]];
    for (int64_t k = 0; k < key.length; k++) words[offsets[i] + k] = key[k];
    return MAKE_SPAN(offsets[i], key.length);
  });
  return {fit.rows, spans, words};
}

std::string uuid_text(const unsigned char *bytes) {
  std::string text;
  for (int i = 0; i < 16; i++) {
    char digits[3];
    snprintf(digits, sizeof digits, "%02x", bytes[i]);
    text += i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "";
    text += digits;
  }
  return text;
}

}  // namespace

// Matching dictionaries takes time in proportion to their size, so it is kept for later calls. It
// serves unless a list brings a key that none of the inputs has.
Encoding encode(const std::vector<const Input *> &inputs, const std::vector<NullableWords> &lists) {
  if (inputs.size() < 2) return encode_together(inputs, lists);
  const auto matching = derived_jointly<Matching>(inputs, 0, [&] {
    const Encoding alone = encode_together(inputs, {});
    return Matching{alone.codes.strangers, alone.inputs};
  });
  Encoding encoding{{inputs[0]->dictionary, matching.strangers}, matching.inputs, {}};
  if (look_up(encoding.codes, lists, encoding.lists).empty()) return encoding;
  return encode_together(inputs, lists);
}

void take_dictionary(Input &input, const KeyCodes &codes) {
  const Array<Key> keys = input.nodes.keys;
  bool two_words = codes.known.offsets.empty() && codes.strangers.offsets.empty();
  if (ascends(keys)) {
    input.nodes = {{}, {}, codes_by_rank(keys.size())};
    input.dictionary = decode(codes, keys, two_words);
    return;
  }
  const Numbering ranks = number_ascending({keys, {}});
  input.nodes = map_of_codes(tabulate<Key>(
      keys.size(), [=] DEVICE(int64_t i) { return code_of_rank(ranks.number_of_item(i)); }));
  input.dictionary = decode(codes, ranks.keys, two_words);
}

DecodedTable::DecodedTable(Table table, KeyCodes codes, ColumnType key_type, uint32_t key_columns)
    : Table(std::move(table)), codes_(std::move(codes)) {
  for (size_t i = 0; i < columns.size(); i++) {
    if ((key_columns >> i & 1) == 0 || !column_has_values(&columns[i].info)) continue;
    if (!columns[i].holds<Key>()) throw Error(sqlstate::internal, "column %zu holds no keys", i);
    columns[i].info.type = key_type;
  }
}

int64_t DecodedTable::copy_chunk(int64_t first, int64_t capacity, char *buffer,
                                 const Placement *placements) const {
  std::vector<Column> chunk = slice(first, capacity);
  int64_t rows = capacity;
  for (Column &column : chunk) {
    if (!type_has_words(column.info.type) || column.bytes.empty()) continue;
    const Array<Key> keys = column.bytes.as<Key>();
    if (column.info.type == TYPE_UUID) {
      column.bytes = decode(codes_, keys, true).words.as<uint8_t>();
      continue;
    }
    auto room = static_cast<int64_t>(column_chunk_words(&column.info, capacity));
    TextChunk text = decode_text(codes_, keys, column.width(), room);
    column.bytes = text.spans.as<uint8_t>();
    column.words = text.words.as<uint8_t>();
    if (text.rows < column.rows()) rows = lesser(rows, text.rows);
  }
  copy_to_buffer(chunk, buffer, placements);
  return rows;
}

CodesInMessages::CodesInMessages(const KeyCodes &codes, ColumnType key_type) {
  message_codes = &codes;
  message_key_type = key_type;
}

CodesInMessages::~CodesInMessages() { message_codes = nullptr; }

std::string key_text(const Words &keys, int64_t i, ColumnType key_type) {
  std::vector<uint64_t> words = gather(keys, filled<int64_t>(1, i)).words.read_all();
  words.resize(words.size() + 2);
  const auto *bytes = reinterpret_cast<const char *>(words.data());
  if (key_type == TYPE_UUID) return uuid_text(reinterpret_cast<const unsigned char *>(bytes));
  // This may cut a character in two. The extension knows the encoding, and mends that.
  std::string text(bytes);
  if (text.size() > most_bytes_shown) text = text.substr(0, most_bytes_shown) + "...";
  return '"' + text + '"';
}

std::string key_text(Key key) {
  if (message_codes == nullptr) return std::to_string(key);
  return key_text(decode(*message_codes, filled<Key>(1, key), false), 0, message_key_type);
}

}  // namespace gpugraph
