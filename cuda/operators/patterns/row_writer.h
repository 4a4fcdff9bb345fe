// Measuring and writing a row's fields, by following its entry's ancestors. src/patterns.h gives
// the layout.
#pragma once

#include "operators/patterns/program.h"

namespace gpugraph::patterns {

struct RowWriter {
  Machine machine;
  KeyIndex integers, uuids, texts;

  // Each of these returns the number of words, and writes them unless `to` is null.

  static DEVICE int64_t write_text(WordKey text, int64_t *to) {
    for (int64_t k = -1; to != nullptr && k < text.length; k++)
      to[k + 1] = k < 0 ? text.length : static_cast<int64_t>(text[k]);
    return 1 + text.length;
  }

  // The string of this rank in a property's dictionary, or NULL if there is no property.
  static DEVICE int64_t write_string(const Property *property, int64_t rank, int64_t *to) {
    if (property == nullptr) {
      if (to != nullptr) to[0] = -1;
      return 1;
    }
    const Offset *offsets = property->offsets + rank;
    return write_text({property->words + offsets[0], offsets[1] - offsets[0]}, to);
  }

  DEVICE int64_t write_key(int type, Node id, int64_t *to) const {
    if (type == TYPE_TEXT) return write_text(texts.key(id).words, to);
    if (to != nullptr && type == TYPE_INT64) to[0] = integers.key(id).integer;
    for (int k = 0; to != nullptr && type == TYPE_UUID && k < 2; k++)
      to[k] = static_cast<int64_t>(uuids.key(id).words[k]);
    return type == TYPE_UUID ? 2 : 1;
  }

  DEVICE int64_t write_value(const Pattern::Field &field, const Entry *entry, int64_t *to) const {
    if (field.kind == FIELD_COUNT) return 0;
    if (field.kind == FIELD_KEY)
      return write_key(machine.bindings[field.element].key_type,
                       machine.node_in(entry, field.element), to);
    if (field.kind == FIELD_WORDS && to == nullptr) return 1 + field.words;

    const Cell cell = machine.cell_in(entry, field.element, field.slot);
    const bool is_null = cell.property == nullptr;
    if (field.kind == FIELD_WORDS) {
      to[0] = is_null;
      for (int k = 0; k < field.words; k++) to[1 + k] = is_null ? 0 : cell.word(k);
      return 1 + field.words;
    }
    return write_string(cell.property, is_null ? 0 : cell.word(0), to);
  }

  DEVICE int64_t write_field(const Pattern::Field &field, const Entry *match, int64_t *to) const {
    const Binding binding = machine.bindings[field.element];
    if (binding.leave == no_step)
      return write_value(field, Machine::outer_entry(match, binding.step), to);

    int64_t count = 0, size = 1;
    machine.each_repetition(match, binding.step, binding.leave, [&](const Entry *entry) {
      count++;
      size += write_value(field, entry, nullptr);
    });
    if (to == nullptr) return size;
    // The entries come from the last that was made, which is the path's first only if reversed.
    to[0] = count;
    int64_t *next = binding.is_reversed ? to + 1 : to + size;
    machine.each_repetition(match, binding.step, binding.leave, [&](const Entry *entry) {
      if (!binding.is_reversed) next -= write_value(field, entry, nullptr);
      const int64_t words = write_value(field, entry, next);
      if (binding.is_reversed) next += words;
    });
    return size;
  }

  DEVICE int64_t write_row(const Entry *match, int64_t *to) const {
    int64_t size = 0;
    auto write_word = [&](uint64_t word) {
      if (to != nullptr) to[size] = static_cast<int64_t>(word);
      size++;
    };
    if (machine.writes_counts) write_word(machine.is_folded ? match->matches : 1);
    for (int32_t i = 0; i < machine.field_count; i++) {
      const Pattern::Field &field = machine.fields[i];
      if (field.kind == FIELD_EXISTS) {
        write_word(machine.part_exists(match, field.element));
        continue;
      }
      const bool is_bound = machine.is_bound(match, field.element);
      if (machine.bindings[field.element].is_optional) write_word(is_bound);
      if (is_bound) size += write_field(field, match, to == nullptr ? nullptr : to + size);
    }
    return size;
  }
};

inline RowWriter row_writer(const Program &program, const Machine &machine) {
  return {machine, program.space(TYPE_INT64).index(), program.space(TYPE_UUID).index(),
          program.space(TYPE_TEXT).index()};
}

}  // namespace gpugraph::patterns
