// The features of listed nodes, as the bytes of a matrix.
#include "operators/training/gather.h"

#include "dispatch/operator.h"
#include "primitives/dense.h"

namespace gpugraph {
namespace {

// PostgreSQL's limit on a value. Checked here too, so that no larger one is computed first.
constexpr int64_t most_bytes = int64_t{1} << 30;

template <class T>
FeatureMatrix matrix_of(const Features &features) {
  return {features.values_or_zeros<T>().template as<uint8_t>(),
          features.width() * static_cast<int64_t>(sizeof(T))};
}

}  // namespace

FeatureMatrix feature_matrix(const Features &features, Dtype dtype) {
  if (dtype == Dtype::float16) return matrix_of<Float16>(features);
  return dtype == Dtype::bfloat16 ? matrix_of<BFloat16>(features) : matrix_of<float>(features);
}

OPERATOR(gather)(const Arguments &arguments) {
  const auto &features = arguments.object<Features>("features");
  const FeatureMatrix matrix = feature_matrix(features, arguments.choice<Dtype>("dtype"));
  const Array<Node> rows = features.nodes.find_all(arguments.list("nodes"));
  const int64_t size = rows.size() * matrix.row_bytes;
  if (size >= most_bytes)
    throw Error(sqlstate::past_limit,
                "the matrix would take %" PRId64 " bytes, and a value is limited to 1 GB", size)
        .with_hint("Gather fewer nodes at a time, or use a 16-bit dtype.");
  const Array<uint8_t> bytes(size);
  copy_rows(bytes.data(), matrix.bytes, rows, matrix.row_bytes);
  return table_of({bytes});
}

}  // namespace gpugraph
