// Finding the range of a column's digits, and reading numerics from their text. See summary.h.
#include "operators/patterns/summary.h"

#include "primitives/reduce.h"

namespace gpugraph::patterns {
namespace {

// With the sign, a value that is summed fits 127 bits, and a numeric's rank fits 64.
constexpr int most_summed_digits = 37, most_ranked_digits = 17;
// Within these exponents, no sum overflows a double or is subnormal.
constexpr int lowest_exponent = -1000, highest_exponent = 900;

// The places of a column's digits, binary or decimal. A digit at place 0 counts ones.
struct DigitPlaces {
  static constexpr int32_t far = 1 << 20;

  int32_t lowest = far, end = -far;
  int32_t has_oddities = 0;  // NaN, an infinity or the negative zero, which have no digits
};

struct EitherPlaces {
  HOST_DEVICE DigitPlaces operator()(const DigitPlaces &a, const DigitPlaces &b) const {
    return {lesser(a.lowest, b.lowest), greater(a.end, b.end), a.has_oddities | b.has_oddities};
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
    if (biased == 0x7ff || bits == sign_bit)
      return DigitPlaces{DigitPlaces::far, -DigitPlaces::far, 1};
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

std::vector<Measure> bands_of(Measure measure, const DigitPlaces &places) {
  if (!measure.wants_sum) return {measure};
  const int highest_shift = places.end - 53 - places.lowest;
  measure.bands = greater(highest_shift, 0) / Measure::band_exponents + 1;
  if (places.lowest < lowest_exponent || places.end > highest_exponent ||
      measure.bands > Measure::most_bands)
    return {};
  std::vector<Measure> bands;
  for (; measure.band < measure.bands; measure.band++) {
    measure.unit = places.lowest + measure.band * Measure::band_exponents;
    bands.push_back(measure);
  }
  return bands;
}

}  // namespace

std::vector<Measure> prepare_measure(Program &program, Measure measure) {
  if (measure.values != VALUES_FLOAT && measure.values != VALUES_NUMERIC) return {measure};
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
  measure.wants_extremes |= places.has_oddities != 0;
  if (places.lowest > places.end) return {measure};  // no value has any digits
  if (measure.values == VALUES_FLOAT) return bands_of(measure, places);
  measure.unit = -places.lowest;
  if (places.end - places.lowest >
      (measure.wants_extremes ? most_ranked_digits : most_summed_digits))
    return {};
  return {measure};
}

}  // namespace gpugraph::patterns
