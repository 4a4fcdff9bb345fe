// Dot products of chosen pairs of rows, summed in float8.
#pragma once

#include "primitives/dense.h"

namespace gpugraph {
namespace detail {

// The sum over an aligned group of `lanes` threads. The whole warp must call it.
DEVICE inline double group_sum(double sum, [[maybe_unused]] int lanes) {
#ifdef __CUDACC__
  for (int step = lanes / 2; step > 0; step /= 2) sum += __shfl_xor_sync(~0U, sum, step);
#endif
  return sum;
}

template <int size, class T>
Array<double> dot_packs(const Array<Node> &sources, const Array<Node> &targets,
                        const DenseRows<T> &a, const DenseRows<T> &b) {
  constexpr int64_t packs_per_lane = 4;
  const auto a_packs = a.values.template as<Pack<T, size>>();
  const auto b_packs = b.values.template as<Pack<T, size>>();
  int64_t packs = a.width / size;
  int lane_bits = on_gpu ? lesser(bits_for(divide_up(packs, packs_per_lane)), 5) : 0;
  int lanes = 1 << lane_bits;

  Array<double> dots(targets.size());
  int64_t threads = divide_up(dots.size() * lanes, 32) * 32;
  for_each_costly(threads, 2 * divide_up(a.width, lanes), [=] DEVICE(int64_t thread) {
    int64_t pair = thread >> lane_bits, lane = thread & (lanes - 1);
    Node a_row = pair < dots.size() ? a.row_of(sources[pair]) : no_node;
    Node b_row = pair < dots.size() ? b.row_of(targets[pair]) : no_node;
    double sum = 0;
    if (a_row != no_node && b_row != no_node) {
      for (int64_t pack = lane; pack < packs; pack += lanes) {
        Pack<T, size> x = a_packs[a_row * packs + pack], y = b_packs[b_row * packs + pack];
        UNROLL
        for (int i = 0; i < size; i++) sum += static_cast<double>(x.items[i]) * y.items[i];
      }
    }
    sum = group_sum(sum, lanes);
    if (lane == 0 && pair < dots.size()) dots[pair] = sum;
  });
  return dots;
}

}  // namespace detail

// a[sources[i]] . b[targets[i]], or 0 where either has no row. The widths are equal, and not 0.
template <class T>
Array<double> dot_products(const Array<Node> &sources, const Array<Node> &targets,
                           const DenseRows<T> &a, const DenseRows<T> &b) {
  constexpr int size = pack_bytes / sizeof(T);
  return a.width % size == 0 ? detail::dot_packs<size>(sources, targets, a, b)
                             : detail::dot_packs<1>(sources, targets, a, b);
}

}  // namespace gpugraph
