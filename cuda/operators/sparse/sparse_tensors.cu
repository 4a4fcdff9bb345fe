// Sparse tensors: each input's repeats are summed, the two lists of points are matched, and each
// element of a matched point becomes a row.
//
// Integers and booleans are computed in 128 bits, which no array can overflow, and only the final
// value must fit its type. So neither the answer nor the error depends on the order of the sums.
#include "dispatch/operator.h"
#include "forms/coordinates.h"
#include "primitives/reduce.h"

namespace gpugraph {
namespace {

using Exact = __int128;

enum class Combining { coalesce, mul, add, mask };

// A tensor with each point once. A point has `width` sums; a scalar is a width of 1.
template <class Sum>
struct Tensor {
  Coordinates points;
  Array<Sum> sums;
  int64_t width;

  DEVICE Sum at(int64_t point, int64_t element) const {
    return sums[width == 1 ? point : point * width + element];
  }
};

// The terms of each sum are numbered consecutively, and neighbouring sums read neighbouring values.
template <class Sum, class Value>
Array<Sum> sum_repeats(const Grouping &groups, const Array<Value> &values, int64_t width) {
  Array<Offset> runs = offsets_from_starts(groups.starts);
  if (width == 1)
    return reduce_segments(runs, Sum{0}, [=] DEVICE(int64_t i) { return values[groups.order[i]]; });

  Array<Offset> offsets = tabulate<Offset>(groups.starts.count * width + 1, [=] DEVICE(int64_t i) {
    int64_t point = i / width, element = i % width;
    return runs[point] * width + (element == 0 ? 0 : element * (runs[point + 1] - runs[point]));
  });
  return reduce_segments(offsets, Sum{0}, [=] DEVICE(int64_t term) {
    int64_t point = groups.starts.rank(term / width + 1) - 1;
    int64_t length = runs[point + 1] - runs[point], within = term - runs[point] * width;
    return values[groups.order[runs[point] + within % length] * width + within / length];
  });
}

template <class Sum>
Tensor<Sum> coalesce(const Coordinates &entries, const Column &values) {
  constexpr bool exact = std::is_same_v<Sum, Exact>;
  using Narrow = std::conditional_t<exact, int32_t, float>;
  using Wide = std::conditional_t<exact, int64_t, double>;
  if (entries.size() == 0) return {entries, {}, 1};

  int64_t width = values.rows() / entries.size();
  Grouping groups = group_entries(entries);
  return {groups.points,
          values.holds<Narrow>() ? sum_repeats<Sum>(groups, values.as<Narrow>().values, width)
                                 : sum_repeats<Sum>(groups, values.as<Wide>().values, width),
          width};
}

constexpr int64_t no_point = -1;

// A point of the result, as a point of each input or no_point.
struct Match {
  int64_t a;
  int64_t b;
};

Array<Match> match_first(const Coordinates &a) {
  return tabulate<Match>(a.size(), [=] DEVICE(int64_t i) { return Match{i, no_point}; });
}

Array<Match> match_second(const Coordinates &a, const Coordinates &b) {
  Array<SortedPlace> in_a = place_points(b, a);
  return tabulate<Match>(b.size(), [=] DEVICE(int64_t i) {
    return Match{in_a[i].found ? in_a[i].rank : no_point, i};
  });
}

Array<Match> match_both(const Coordinates &a, const Coordinates &b) {
  Array<SortedPlace> in_a = place_points(b, a);
  Selection shared = select(b.size(), [=] DEVICE(int64_t i) { return in_a[i].found; });
  return collect<Match>(shared, [=] DEVICE(int64_t i) { return Match{in_a[i].rank, i}; });
}

Array<Match> match_either(const Coordinates &a, const Coordinates &b) {
  Array<SortedPlace> in_b = place_points(a, b), in_a = place_points(b, a);
  Selection only_a = select(a.size(), [=] DEVICE(int64_t i) { return !in_b[i].found; });
  Array<Match> matches(only_a.count + b.size());
  for_each_selected(only_a, [=] DEVICE(int64_t i, int64_t rank) {
    matches[rank + in_b[i].rank] = {i, no_point};
  });
  for_each(b.size(), [=] DEVICE(int64_t i) {
    matches[i + only_a.rank(in_a[i].rank)] = {in_a[i].found ? in_a[i].rank : no_point, i};
  });
  return matches;
}

Array<Match> match(Combining operation, const Coordinates &a, const Coordinates &b) {
  return operation == Combining::coalesce ? match_first(a)
         : operation == Combining::mask   ? match_second(a, b)
         : operation == Combining::mul    ? match_both(a, b)
                                          : match_either(a, b);
}

DEVICE double product(double a, double b) { return a * b; }

// A factor beyond 64 bits overflows with any other but zero, and still does once it is capped.
DEVICE Exact product(Exact a, Exact b) {
  constexpr Exact cap = (Exact{1} << 63) + 1;
  return lesser(greater(a, -cap), cap) * lesser(greater(b, -cap), cap);
}

// The result, as a function of the row.
template <class Sum>
struct Combination {
  Combining operation;
  Tensor<Sum> a;
  Tensor<Sum> b;
  Array<Match> matches;
  int64_t width;

  int64_t rows() const { return matches.size() * width; }

  DEVICE Sum value(int64_t row) const {
    Match point = matches[row / width];
    int64_t element = row % width;
    if (point.a == no_point) return operation == Combining::mask ? 0 : b.at(point.b, element);
    Sum own = a.at(point.a, element);
    if (point.b == no_point || operation == Combining::mask) return own;
    return operation == Combining::mul ? product(own, b.at(point.b, element))
                                       : own + b.at(point.b, element);
  }

  // The axis after the points' own is the position in a dense value.
  DEVICE Key coordinate(int64_t row, int64_t axis) const {
    if (axis == a.points.rank) return row % width;
    Match point = matches[row / width];
    return point.a != no_point ? a.points.at(point.a, axis) : b.points.at(point.b, axis);
  }
};

Column value_column(const Combination<double> &result, const Coordinates &, int64_t) {
  return tabulate<double>(result.rows(), [=] DEVICE(int64_t row) { return result.value(row); });
}

Column value_column(const Combination<Exact> &result, const Coordinates &points, int64_t bits) {
  int64_t most = INT64_MAX >> (64 - bits);
  Array<int64_t> values(result.rows());
  int64_t overflow = find_first(values.size(), [=] DEVICE(int64_t row) {
    Exact value = result.value(row);
    values[row] = static_cast<int64_t>(value);
    return value > most || value < -most - 1;
  });
  if (overflow >= 0)
    throw Error(sqlstate::out_of_range, "the value at %s is out of range for type %s",
                points.describe(overflow).c_str(),
                bits == 16   ? "smallint"
                : bits == 32 ? "integer"
                             : "bigint")
        .with_hint(bits < 64 ? "Cast the values to bigint[], or to float8[] if they may be rounded."
                             : "Cast the values to float8[], if they may be rounded.");
  return values;
}

// A function without a second tensor passes an empty one.
template <class Sum>
Result compute(Combining operation, const Arguments &arguments) {
  int64_t rank = arguments.integer("rank");
  Tensor<Sum> a =
      coalesce<Sum>({arguments.list("a_coords").values, rank}, arguments.column("a_vals"));
  Coordinates second{arguments.list("b_coords").values, rank};
  Tensor<Sum> b = operation == Combining::mask ? Tensor<Sum>{group_entries(second).points, {}, 1}
                                               : coalesce<Sum>(second, arguments.column("b_vals"));
  const Combination<Sum> result{operation, a, b, match(operation, a.points, b.points),
                                greater(a.width, b.width)};

  int64_t axes = rank + (arguments.flag("is_dense") ? 1 : 0);
  Array<Key> keys = tabulate<Key>(result.rows() * axes, [=] DEVICE(int64_t i) {
    return result.coordinate(i / axes, i % axes);
  });
  return table_of({Column(keys, result.rows(), Shape{1, {static_cast<int32_t>(axes), 0}}),
                   value_column(result, {keys, axes}, arguments.integer("value_bits"))});
}

Result run(Combining operation, const Arguments &arguments) {
  const Column &values = arguments.column("a_vals");
  if (values.holds<double>() || values.holds<float>()) return compute<double>(operation, arguments);
  return compute<Exact>(operation, arguments);
}

}  // namespace

OPERATOR(array_sparse_coalesce)(const Arguments &arguments) {
  return run(Combining::coalesce, arguments);
}

OPERATOR(array_sparse_mul)(const Arguments &arguments) { return run(Combining::mul, arguments); }

OPERATOR(array_sparse_add)(const Arguments &arguments) { return run(Combining::add, arguments); }

OPERATOR(array_sparse_mask)(const Arguments &arguments) { return run(Combining::mask, arguments); }

}  // namespace gpugraph
