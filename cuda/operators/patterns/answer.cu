// Measuring and writing each row's fields, by following its entry's ancestors.
#include "operators/patterns/answer.h"

namespace gpugraph::patterns {
namespace {

struct RowWriter {
  Machine machine;
  Array<Pattern::Field> fields;
  KeyIndex integers, uuids, texts;

  // Each of these returns the number of words, and writes them unless `to` is null.

  static DEVICE int64_t write_text(WordKey text, int64_t *to) {
    for (int64_t k = -1; to != nullptr && k < text.length; k++)
      to[k + 1] = k < 0 ? text.length : static_cast<int64_t>(text[k]);
    return 1 + text.length;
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

    const Machine::Cell cell = machine.cell_in(entry, field.element, field.slot);
    const bool is_null = cell.property == nullptr;
    if (field.kind == FIELD_WORDS) {
      to[0] = is_null;
      for (int k = 0; k < field.words; k++) to[1 + k] = is_null ? 0 : cell.word(k);
      return 1 + field.words;
    }
    if (is_null) {
      if (to != nullptr) to[0] = -1;
      return 1;
    }
    const Offset *offsets = cell.property->offsets + cell.word(0);
    return write_text({cell.property->words + offsets[0], offsets[1] - offsets[0]}, to);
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
    for (int64_t i = 0; i < fields.size(); i++)
      size += write_field(fields[i], match, to == nullptr ? nullptr : to + size);
    return size;
  }
};

// The words of each row if all have as many, or else 0.
int64_t fixed_width(const Pattern &pattern) {
  int64_t width = 0;
  for (const Pattern::Field &field : pattern.fields) {
    const Pattern::Element &element = pattern.elements[field.element];
    const bool is_key = field.kind == FIELD_KEY;
    if (field.kind == FIELD_COUNT) {
      width += element.group != no_link;
    } else if (element.group != no_link || field.kind == FIELD_TEXT ||
               (is_key && element.key_type == TYPE_TEXT)) {
      return 0;
    } else {
      width += !is_key ? 1 + field.words : element.key_type == TYPE_UUID ? 2 : 1;
    }
  }
  return width;
}

Array<const Entry *> matches_among(const Machine &machine, const Array<const Entry *> &entries) {
  const Selection found =
      select(entries.size(), [=] DEVICE(int64_t i) { return machine.is_match(*entries[i]); });
  if (found.count == entries.size()) return entries;
  return collect<const Entry *>(found, [=] DEVICE(int64_t i) { return entries[i]; });
}

Array<int64_t> write_rows(const RowWriter &writer, const Array<const Entry *> &matches,
                          int64_t width, int64_t room) {
  Array<Offset> offsets;
  if (width == 0)
    offsets = offsets_from_sizes(
        matches.size(), [=] DEVICE(int64_t i) { return writer.write_row(matches[i], nullptr); });
  const int64_t size = width == 0 ? offsets.read(matches.size()) : width * matches.size();
  if (size > room) throw too_many_matches();
  Array<int64_t> words(size);
  for_each(matches.size(), [=] DEVICE(int64_t i) {
    writer.write_row(matches[i], words.data() + (width == 0 ? offsets[i] : i * width));
  });
  return words;
}

Array<int64_t> header_of(MatchMethod method, int first_element) {
  return tabulate<int64_t>(RESULT_HEADER_WORDS, [=] DEVICE(int64_t i) {
    return i == 0 ? static_cast<int>(method) : first_element;
  });
}

}  // namespace

Error too_many_matches() {
  return Error(sqlstate::past_limit, "the pattern has too many matches to hold")
      .with_hint(
          "Add conditions, lower a quantifier's bound, or ask for less: RETURN DISTINCT ends, a "
          "selector such as ANY SHORTEST, or a LIMIT.");
}

Answer::Answer(const Program &program, const Machine &machine, int64_t most_rows)
    : program_(program),
      machine_(machine),
      most_rows_(most_rows),
      fields_(static_cast<int64_t>(program.pattern.fields.size())),
      parts_(1) {
  fields_.copy_from(program.pattern.fields.data());
}

void Answer::add(const Array<const Entry *> &entries) {
  if (entries.empty() || is_full()) return;
  Array<const Entry *> matches = matches_among(machine_, entries);
  if (matches.empty()) return;
  matches = matches.slice(0, lesser(matches.size(), rows_wanted()));
  const RowWriter writer{machine_, fields_, program_.space(TYPE_INT64).index(),
                         program_.space(TYPE_UUID).index(), program_.space(TYPE_TEXT).index()};
  parts_.push_back(write_rows(writer, matches, fixed_width(program_.pattern), most_words - words_));
  rows_ += matches.size();
  words_ += parts_.back().size();
}

void Answer::expect(double rows) const {
  if (lesser(rows, static_cast<double>(rows_wanted())) > static_cast<double>(most_words - words_))
    throw too_many_matches();
}

Result Answer::finish(MatchMethod method, int first_element) {
  program_.check_comparisons(machine_);
  parts_[0] = header_of(method, first_element);
  return table_of({concatenate(parts_)});
}

}  // namespace gpugraph::patterns
