// Gathering the rows of matches into the one column of the result.
#include "operators/patterns/answer.h"

namespace gpugraph::patterns {
namespace {

// The words of each row if all have as many, or else 0.
int64_t fixed_width(const Pattern &pattern) {
  int64_t width = pattern.rows == ROWS_COUNTED;
  for (const Pattern::Field &field : pattern.fields) {
    const Pattern::Element &element = pattern.elements[field.element];
    const bool is_key = field.kind == FIELD_KEY;
    if (element.is_optional) return 0;
    if (field.kind >= FIELD_COUNT) {
      width += element.group != no_link || field.kind == FIELD_EXISTS;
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
    : program_(program), machine_(machine), most_rows_(most_rows), parts_(1) {}

Answer::Answer(const Program &program, const Machine &machine, Taker taker)
    : program_(program), machine_(machine), most_rows_(INT64_MAX), taker_(std::move(taker)) {}

void Answer::add(const Array<const Entry *> &entries) {
  if (entries.empty() || is_full()) return;
  Array<const Entry *> matches = matches_among(machine_, entries);
  if (matches.empty()) return;
  if (taker_) return taker_(matches);
  matches = matches.slice(0, lesser(matches.size(), rows_wanted()));
  parts_.push_back(
      write_rows(writer(), matches, fixed_width(program_.pattern), most_words - words_));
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
