// Finding the range of a column's digits, and reading numerics from their text. See summary.h.
#include "operators/patterns/summary.h"

#include "primitives/reduce.h"

namespace gpugraph::patterns {
namespace {

// With the sign, a value that is summed fits 127 bits, and a numeric's rank fits 64.
constexpr int most_float_bits = 126, most_summed_digits = 37, most_ranked_digits = 17;
// Within these exponents, no sum overflows a double or is subnormal.
constexpr int lowest_exponent = -1000, highest_exponent = 900;

// The places of a column's digits, binary or decimal. A digit at place 0 counts ones.
struct DigitPlaces {
  static constexpr int32_t far = 1 << 20;

  int32_t lowest = far, end = -far;

  // For NaN, the infinities, and the negative zero, which an integer cannot stand for.
  static DEVICE DigitPlaces unfit() { return {-far, far}; }
};

struct EitherPlaces {
  HOST_DEVICE DigitPlaces operator()(const DigitPlaces &a, const DigitPlaces &b) const {
    return {lesser(a.lowest, b.lowest), greater(a.end, b.end)};
  }
};

struct FloatColumn {
  DigitPlaces places;
};

struct NumericColumn {
  Array<Decimal> decimals;  // for each string of the dictionary
  DigitPlaces places;
};

FloatColumn survey_floats(const Attribute &attribute) {
  const AttributeView column = view_of(attribute);
  auto places_of = [=] DEVICE(int64_t row) {
    if (column.is_null(row) || column.words[row] == 0) return DigitPlaces{};
    const auto bits = static_cast<uint64_t>(column.words[row]);
    const auto biased = static_cast<int>(bits >> 52 & 0x7ff);
    if (biased == 0 || biased == 0x7ff) return DigitPlaces::unfit();
    const uint64_t digits = bits | uint64_t{1} << 52;
    return DigitPlaces{biased - 1075 + 63 - leading_zeros(digits & -digits), biased - 1022};
  };
  return {reduce(attribute.size(), DigitPlaces{}, places_of, EitherPlaces{}).read(0)};
}

// `text` is as numeric_out writes it. Anything but a plain number gets too many digits to fit.
DEVICE Decimal read_decimal(const WordKey &text) {
  Decimal number{};
  bool is_negative = false, is_past_point = false;
  for (int64_t i = 0; i < 8 * text.length; i++) {
    const auto character = static_cast<char>(text[i / 8] >> 8 * (i % 8));
    if (character >= '0' && character <= '9') {
      number.digits = number.digits.times(10);
      number.digits.add(LongInteger::of(character - '0'));
      (is_past_point ? number.decimals : number.whole_digits)++;
    } else if (character == '-' || character == '.') {
      (character == '-' ? is_negative : is_past_point) = true;
    } else if (character != '\0') {
      number.whole_digits = DigitPlaces::far;
    }
  }
  if (is_negative) number.digits = number.digits.negated();
  return number;
}

NumericColumn survey_numerics(const Words &dictionary) {
  const Array<Decimal> decimals = tabulate<Decimal>(
      dictionary.size(), [=] DEVICE(int64_t i) { return read_decimal(dictionary[i]); });
  auto places_of = [=] DEVICE(int64_t i) {
    return DigitPlaces{-decimals[i].decimals, decimals[i].whole_digits};
  };
  return {decimals, reduce(decimals.size(), DigitPlaces{}, places_of, EitherPlaces{}).read(0)};
}

}  // namespace

bool prepare_measure(Program &program, Measure &measure) {
  if (measure.values != VALUES_FLOAT && measure.values != VALUES_NUMERIC) return true;
  DigitPlaces places;
  int number = program.first_labels[measure.element];
  for (const Pattern::Label &label : program.pattern.elements[measure.element].labels) {
    const PropertyGraph &graph = *program.inputs[label.input];
    const int column = label.columns[measure.slot];
    Property &property = program.properties[program.labels[number++].first_property + measure.slot];
    if (measure.values == VALUES_FLOAT) {
      const auto &floats =
          graph.derived<FloatColumn>(column, [&] { return survey_floats(graph.extras[column]); });
      places = EitherPlaces{}(places, floats.places);
    } else {
      const auto &numerics = graph.derived<NumericColumn>(
          column, [&] { return survey_numerics(graph.texts[column]); });
      property.decimals = numerics.decimals.data();
      places = EitherPlaces{}(places, numerics.places);
    }
  }
  if (places.lowest > places.end) return true;  // there are only zeros and NULLs
  const int digits = places.end - places.lowest;
  measure.unit = measure.values == VALUES_FLOAT ? places.lowest : -places.lowest;
  if (measure.values == VALUES_NUMERIC)
    return digits <= (measure.wants_extremes ? most_ranked_digits : most_summed_digits);
  return places.lowest >= lowest_exponent && places.end <= highest_exponent &&
         (!measure.wants_sum || digits <= most_float_bits);
}

}  // namespace gpugraph::patterns
