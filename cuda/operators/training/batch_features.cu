// Gathering a batch's features. Rows of plain numbers are copied from a matrix in the batch's own
// type. Rows that also hold categories or times are taken apart element by element, as they are
// stored, so they need no second copy.
#include "operators/training/batch_features.h"

#include <optional>

#include "graph/edge_columns.h"
#include "keys/key_codes.h"
#include "operators/training/gather.h"

namespace gpugraph {
namespace {

constexpr int64_t ticks_per_second = 1'000'000;
constexpr double ticks_per_day = 86'400e6;
constexpr int64_t seconds_until_2000 = 946'684'800;
// Within this, a time in seconds fits in ticks.
constexpr double most_seconds = 9e12;

ElementType element_type(Dtype dtype) {
  if (dtype == Dtype::float32) return {"F32", 4};
  return {dtype == Dtype::float16 ? "F16" : "BF16", 2};
}

// Calls function(row, column). On a GPU, neighbouring threads take neighbouring columns.
template <class Function>
void for_each_cell(int64_t rows, int64_t width, const Function &function) {
  if (width == 0) return;
  const int lane_bits = on_gpu ? lesser(bits_for(width), 5) : 0;
  auto work = [=] DEVICE(int64_t worker) {
    const int64_t lanes = int64_t{1} << lane_bits;
    for (int64_t column = worker & (lanes - 1); column < width; column += lanes)
      function(worker >> lane_bits, column);
  };
  for_each(rows << lane_bits, work, divide_up(default_grain, width));
}

struct Cell {
  double value;  // 0 if it is missing
  bool is_missing;
};

// A column of arrays, in whichever of the two types it was read as.
struct StoredCells {
  Array<float> narrow;
  Array<double> wide;
  int64_t width;

  explicit StoredCells(const Column &column) : width(column.width()) {
    if (column.holds<float>()) narrow = column.as<float>().values;
    if (column.holds<double>()) wide = column.as<double>().values;
  }

  DEVICE Cell at(int64_t row, int64_t column) const {
    if (row == no_node) return {0, true};
    const int64_t i = row * width + column;
    if (wide.empty() ? bit_cast<uint32_t>(narrow[i]) == NULL_FLOAT32_BITS
                     : bit_cast<uint64_t>(wide[i]) == NULL_FLOAT64_BITS)
      return {0, true};
    return {wide.empty() ? narrow[i] : wide[i], false};
  }
};

// The cells of `x`: the elements that are no categories, with ages in place of times.
struct NodeNumbers {
  StoredCells stored;
  Array<Node> rows;
  ElementRoles roles;
  Horizon horizon;
  int64_t now;

  DEVICE Cell operator()(int64_t node, int64_t column) const {
    const int64_t element = column + partition_point(0, roles.categories.size(), [&](int64_t i) {
                              return roles.categories[i] - i <= column;
                            });
    const Cell cell = stored.at(rows[node], element);
    const bool is_time = find_sorted(roles.ages, 0, roles.ages.size(), element) >= 0;
    return is_time && !cell.is_missing ? age_of(node, cell.value) : cell;
  }

  // A time that is yet to come counts as NULL, as it would have been when the input was new.
  DEVICE Cell age_of(int64_t node, double seconds) const {
    if (!(fabs(seconds) < most_seconds)) return {0, true};
    const double whole = floor(seconds);
    const int64_t ticks = (static_cast<int64_t>(whole) - seconds_until_2000) * ticks_per_second +
                          static_cast<int64_t>(rint((seconds - whole) * ticks_per_second));
    const bool is_timed = !horizon.spans.until.empty();
    if (is_timed ? horizon.hides_moment(node, ticks) : ticks > now) return {0, true};
    const int64_t until = is_timed ? horizon.spans.until[horizon.nodes.tree(node)] : now;
    return {(static_cast<double>(until) - static_cast<double>(ticks)) / ticks_per_day, false};
  }
};

struct EdgeNumbers {
  StoredCells stored;
  Array<int64_t> edges;

  DEVICE Cell operator()(int64_t i, int64_t column) const { return stored.at(edges[i], column); }
};

// Where a writer leaves a value that it could not write. The host looks only once all tensors are
// queued, so the checks add no wait of their own.
struct Misfit {
  Array<uint64_t> bits = all_ones<uint64_t>(1);

  DEVICE void note(double value) const { lower_to(bits[0], bit_cast<uint64_t>(value)); }

  std::optional<double> read() const {
    const uint64_t found = bits.read(0);
    return found == UINT64_MAX ? std::nullopt : std::optional(bit_cast<double>(found));
  }
};

template <class T, class Numbers>
void write_numbers(uint8_t *to, int64_t rows, int64_t width, const Numbers &numbers,
                   const Misfit &misfit) {
  T *cells = reinterpret_cast<T *>(to);
  for_each_cell(rows, width, [=] DEVICE(int64_t row, int64_t column) {
    const double exact = numbers(row, column).value;
    const T rounded = round_to<T>(exact);
    cells[row * width + column] = rounded;
    if (is_finite(exact) && !is_finite(widen(rounded))) misfit.note(exact);
  });
}

template <class Numbers>
void add_numbers(TensorFile &file, const std::string &name, int64_t rows, int64_t width,
                 const Numbers &numbers, Dtype dtype) {
  const Misfit misfit;
  const auto write = dtype == Dtype::float32   ? write_numbers<float, Numbers>
                     : dtype == Dtype::float16 ? write_numbers<Float16, Numbers>
                                               : write_numbers<BFloat16, Numbers>;
  file.add(name, element_type(dtype), {rows, width},
           [=](uint8_t *to) { write(to, rows, width, numbers, misfit); });
  if (dtype == Dtype::float32 && numbers.stored.wide.empty()) return;
  file.add_check([=] {
    if (const auto value = misfit.read())
      throw Error(sqlstate::out_of_range, "the feature %g is out of range for tensor \"%.80s\"",
                  *value, name.c_str())
          .with_hint("Scale the features, or use a wider dtype.");
  });
}

void write_missing(uint8_t *to, int64_t width, const NodeNumbers &numbers) {
  for_each_cell(numbers.rows.size(), width, [=] DEVICE(int64_t node, int64_t column) {
    to[node * width + column] = numbers(node, column).is_missing;
  });
}

void write_categories(int64_t *to, const NodeNumbers &numbers, const Misfit &misfit) {
  const StoredCells stored = numbers.stored;
  const Array<Node> rows = numbers.rows;
  const Array<int64_t> positions = numbers.roles.categories;
  for_each_cell(rows.size(), positions.size(), [=] DEVICE(int64_t node, int64_t column) {
    const double code = stored.at(rows[node], positions[column]).value;
    const bool is_code = code >= 0 && code <= 0x1p53 && code == floor(code);
    to[node * positions.size() + column] = is_code ? static_cast<int64_t>(code) : 0;
    if (!is_code) misfit.note(code);
  });
}

void add_categories(TensorFile &file, const NodeType &type, const NodeNumbers &numbers) {
  const Misfit misfit;
  file.add_integers(type.name + ".x_category", {numbers.rows.size(), type.roles.categories.size()},
                    [=](int64_t *to) { write_categories(to, numbers, misfit); });
  file.add_check([misfit, &type] {
    if (const auto code = misfit.read())
      throw Error(sqlstate::invalid_argument,
                  "a category of node type \"%.64s\" is %g, but must be a whole number from 0 up",
                  type.name.c_str(), *code);
  });
}

// A batch has no codes of its own, so an error takes the node's key from the features' dictionary.
FeatureMatrix plain_matrix(const NodeType &type, Dtype dtype) {
  const KeyCodes codes{type.features->dictionary, {}};
  std::optional<CodesInMessages> in_messages;
  if (type_has_words(type.key_type)) in_messages.emplace(codes, type.key_type);
  return feature_matrix(*type.features, dtype);
}

Array<Node> feature_rows(const NodeType &type, const SampledNodes &sampled,
                         const Horizon &horizon) {
  const IdTranslation input = sampled.space.translation(key_index(*type.features, type.key_type));
  return tabulate<Node>(horizon.nodes.size(), [=] DEVICE(int64_t i) {
    return horizon.hides_features(i) ? no_node : input.position(horizon.nodes.id(i));
  });
}

// The shape of one node's part of `x`.
std::vector<int64_t> shape_of_numbers(const NodeType &type) {
  const Shape row = type.features->values.info.shape;
  const int64_t width = type.features->width();
  if (type.roles.last < 0) return {row.dims, row.dims + row.ndims};
  if (type.features->nodes.size() == 0) return {0};
  if (type.roles.last >= width)
    throw Error(sqlstate::shape_mismatch,
                "node type \"%.64s\" names the element %" PRId64 ", but its features have %" PRId64,
                type.name.c_str(), type.roles.last, width)
        .with_hint("The positions in \"categories\" and \"ages\" count from 0.");
  return {width - type.roles.categories.size()};
}

}  // namespace

void add_node_features(TensorFile &file, const NodeType &type, const SampledNodes &sampled,
                       const Horizon &horizon, Dtype dtype, int64_t now) {
  const Array<Node> rows = feature_rows(type, sampled, horizon);
  const NodeNumbers numbers{StoredCells(type.features->values), rows, type.roles, horizon, now};
  std::vector<int64_t> shape = shape_of_numbers(type);
  const int64_t width = shape.size() == 1 ? shape[0] : shape[0] * shape[1];
  shape.insert(shape.begin(), rows.size());

  if (type.roles.last < 0) {
    const FeatureMatrix matrix = plain_matrix(type, dtype);
    file.add(type.name + ".x", element_type(dtype), shape,
             [=](uint8_t *to) { copy_rows(to, matrix.bytes, rows, matrix.row_bytes); });
  } else {
    add_numbers(file, type.name + ".x", rows.size(), width, numbers, dtype);
  }
  if (type.roles.wants_missing)
    file.add(type.name + ".x_missing", {"BOOL", 1}, shape,
             [=](uint8_t *to) { write_missing(to, width, numbers); });
  if (!type.roles.categories.empty()) add_categories(file, type, numbers);
}

void add_edge_features(TensorFile &file, const EdgeType &type, const Array<int64_t> &edges,
                       Dtype dtype) {
  const Column &features = dynamic_cast<const EdgeColumns &>(*type.graph).features;
  if (features.rows() > 0 && features.width() != type.feature_width)
    throw Error(sqlstate::shape_mismatch,
                "the features of edge type \"%.64s\" have %" PRId64 " elements, not %" PRId64,
                type.name.c_str(), features.width(), type.feature_width);
  add_numbers(file, type.name + ".edge_attr", edges.size(), type.feature_width,
              EdgeNumbers{StoredCells(features), edges}, dtype);
}

}  // namespace gpugraph
