// Laying a matrix out in slices, and multiplying it by a vector. See products.h.
#include "primitives/products.h"

#include "primitives/dense.h"
#include "primitives/reduce_rows.h"
#include "primitives/sort.h"

namespace gpugraph {
namespace {

constexpr int slice_pieces = on_gpu ? 32 : 4;
// How many reads of the vector a thread has under way at once.
constexpr int entries_at_once = on_gpu ? 8 : 2;

// Columns within a factor of two keep their order, and with it any locality that the keys have.
Array<Node> places_by_popularity(int64_t size, const Array<Node> &targets) {
  Array<int64_t> reads =
      histogram(size, targets.size(), [=] DEVICE(int64_t entry) { return targets[entry]; });
  Order order = identity_order(size);
  sort_order_by(order, bits_for(65), [=] DEVICE(uint32_t column) {
    return static_cast<uint64_t>(leading_zeros(reads[column]));
  });
  return places_in(order);
}

struct Product {
  SlicedMatrix matrix;
  Array<double> vector;
  Array<double> rows;
  Array<double> partials;

  // `popular` is a copy of the vector's first `popular_count` items, in quicker memory. A batch
  // starts all its reads of the rest before it uses any, so that they overlap.
  template <bool weighted>
  DEVICE void multiply(int64_t piece, const double *popular, Node popular_count) const {
    const SlicedMatrix::Head head = matrix.heads[piece];
    Offset entry = matrix.slice_offsets[piece / slice_pieces] + piece % slice_pieces;
    double sum = 0;
    for (int left = head.length; left > 0;
         left -= entries_at_once, entry += entries_at_once * slice_pieces) {
      Node places[entries_at_once];
      double weights[entries_at_once], values[entries_at_once];
      UNROLL
      for (int i = 0; i < entries_at_once; i++) {
        const Offset at = entry + i * slice_pieces;
        places[i] = i < left ? load_once(matrix.targets[at]) : no_node;
        weights[i] = weighted && i < left ? load_once(matrix.weights[at]) : 1;
      }
      UNROLL
      for (int i = 0; i < entries_at_once; i++)
        values[i] = places[i] >= popular_count ? vector[places[i]] : 0;
      UNROLL
      for (int i = 0; i < entries_at_once; i++) {
        const bool is_popular = on_gpu && i < left && places[i] < popular_count;
        sum += weights[i] * (is_popular ? popular[places[i]] : values[i]);
      }
    }
    (head.destination.is_final() ? rows.data() : partials.data())[head.destination.index()] = sum;
  }
};

#ifdef __CUDACC__

constexpr int product_threads = 1024;

// Each multiprocessor has one block, which copies the popular items to its shared memory once and
// then takes many slices. Slices are dealt to the blocks in turn, so all get equal shares of the
// long ones. Told of the one block, the compiler has the registers to keep a batch under way.
template <bool weighted>
__global__ void __launch_bounds__(product_threads, 1)
    product_kernel(Product product, Node popular_count) {
  extern __shared__ double popular[];
  for (int i = threadIdx.x; i < popular_count; i += product_threads) popular[i] = product.vector[i];
  __syncthreads();
  int64_t piece = (threadIdx.x / 32 * gridDim.x + blockIdx.x) * 32 + threadIdx.x % 32;
  for (; piece < product.matrix.heads.size(); piece += gridDim.x * product_threads)
    product.multiply<weighted>(piece, popular, popular_count);
}

struct ProductLimits {
  int blocks;
  int shared_bytes;
};

// Shared memory is taken from the first-level cache, and the reads under way need some of that. On
// an H200, the product takes a fifth to a half longer if they are left 32 kB less than here.
ProductLimits prepare_kernels() {
  int device, multiprocessors, most_bytes;
  CUDA_CHECK(cudaGetDevice(&device));
  CUDA_CHECK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device));
  CUDA_CHECK(cudaDeviceGetAttribute(&most_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
  const int bytes = most_bytes - 33 * 1024;
  for (auto *kernel : {product_kernel<false>, product_kernel<true>})
    CUDA_CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
  return {multiprocessors, bytes};
}

template <bool weighted>
void multiply_pieces(const Product &product) {
  static const ProductLimits limits = prepare_kernels();
  check_cancelled();
  const int64_t slices = divide_up(product.matrix.heads.size(), slice_pieces);
  if (slices == 0) return;
  const auto popular_count = static_cast<Node>(
      lesser<int64_t>(product.vector.size(), limits.shared_bytes / sizeof(double)));
  product_kernel<weighted>
      <<<lesser<int64_t>(slices, limits.blocks), product_threads, popular_count * sizeof(double),
         backend::stream()>>>(product, popular_count);
  CUDA_CHECK(cudaGetLastError());
}

#else

template <bool weighted>
void multiply_pieces(const Product &product) {
  for_each_costly(product.matrix.heads.size(), piece_entries,
                  [&](int64_t piece) { product.multiply<weighted>(piece, nullptr, 0); });
}

#endif

}  // namespace

SlicedMatrix slice_matrix(const PieceLevels &levels, int64_t size, const Array<Node> &targets,
                          const Array<double> &weights) {
  const Array<Piece> pieces = levels[0].pieces;
  Segments slices = segments_from_sizes(
      divide_up(pieces.size(), slice_pieces),
      [=] DEVICE(int64_t slice) { return pieces[slice * slice_pieces].length * slice_pieces; });
  SlicedMatrix matrix{places_by_popularity(size, targets), Array<SlicedMatrix::Head>(pieces.size()),
                      slices.offsets, Array<Node>(slices.total),
                      Array<double>(weights.empty() ? 0 : slices.total)};
  for_each(pieces.size(), [=] DEVICE(int64_t i) {
    matrix.heads[i] = {pieces[i].length, pieces[i].destination};
  });
  for_each(slices.total, [=] DEVICE(int64_t i) {
    int64_t slice = slices.owner(i), within = i - slices.offsets[slice];
    int64_t piece = slice * slice_pieces + within % slice_pieces, step = within / slice_pieces;
    if (piece >= pieces.size() || step >= pieces[piece].length) return;  // padding is never read
    Offset entry = pieces[piece].first + step;
    matrix.targets[i] = matrix.places[targets[entry]];
    if (!weights.empty()) matrix.weights[i] = weights[entry];
  });
  return matrix;
}

Array<double> spmv(const PieceLevels &levels, const SlicedMatrix &matrix,
                   const Array<double> &vector) {
  const Product product{matrix, vector, Array<double>(vector.size()),
                        Array<double>(levels[0].partial_count)};
  if (matrix.weights.empty()) {
    multiply_pieces<false>(product);
  } else {
    multiply_pieces<true>(product);
  }
  reduce_later_levels(levels, product.rows, product.partials, 0.0, Plus{});
  return product.rows;
}

}  // namespace gpugraph
