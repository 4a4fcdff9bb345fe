// Screening pairs of rows on a GPU. See screen.h.
//
// A block takes a panel of queries and a panel of candidates, and each thread keeps the sums of one
// square in registers. The panels pass through shared memory a step of columns at a time. There are
// two buffers, so the next step is fetched while this one is multiplied.
#include "primitives/screen.h"

#include "primitives/dense.h"

namespace gpugraph {
namespace {

constexpr int squares_across = Panels::panel_rows / square_side;
constexpr int screen_threads = squares_across * squares_across;
constexpr int quads_per_column = Panels::panel_rows / 4;
static_assert(Panels::step_columns * quads_per_column == screen_threads,
              "each thread fetches one quad of a step");

using Quad = Pack<float, 4>;

// `candidates` and `slacks` begin at the first candidate that is screened.
__global__ void __launch_bounds__(screen_threads, 2)
    screen_kernel(const Quad *__restrict__ queries, const float *__restrict__ bars,
                  const Quad *__restrict__ candidates, const float *__restrict__ slacks,
                  uint64_t *__restrict__ words, int steps, int query_panels, int64_t across) {
  __shared__ Quad query_steps[2][screen_threads], candidate_steps[2][screen_threads];
  const int thread = threadIdx.x, down = thread / squares_across, right = thread % squares_across;
  // Blocks that run together share their candidates, and all the queries stay in cache.
  const int64_t query_panel = blockIdx.x % query_panels,
                candidate_panel = blockIdx.x / query_panels;
  queries += query_panel * steps * screen_threads + thread;
  candidates += candidate_panel * steps * screen_threads + thread;
  Quad next_query = *queries, next_candidate = *candidates;

  float sums[square_side][square_side];
  UNROLL
  for (int j = 0; j < square_side; j++) {
    const float slack = slacks[(candidate_panel * squares_across + right) * square_side + j];
    UNROLL
    for (int i = 0; i < square_side; i++) sums[i][j] = slack;
  }

  // A thread that fills a buffer has passed the barrier of the step before, by which all threads
  // had finished with that buffer.
  for (int step = 0; step < steps; step++) {
    Quad *query_step = query_steps[step & 1], *candidate_step = candidate_steps[step & 1];
    query_step[thread] = next_query;
    candidate_step[thread] = next_candidate;
    __syncthreads();
    if (step + 1 < steps) {
      next_query = *(queries += screen_threads);
      next_candidate = *(candidates += screen_threads);
    }
    UNROLL
    for (int column = 0; column < Panels::step_columns; column++) {
      const int low = column * quads_per_column, high = low + squares_across;
      const Quad a[2] = {query_step[low + down], query_step[high + down]};
      const Quad b[2] = {candidate_step[low + right], candidate_step[high + right]};
      UNROLL
      for (int i = 0; i < square_side; i++) {
        UNROLL
        for (int j = 0; j < square_side; j++)
          sums[i][j] += a[i / 4].items[i % 4] * b[j / 4].items[j % 4];
      }
    }
  }

  const int64_t square_row = query_panel * squares_across + down;
  uint64_t word = 0;
  UNROLL
  for (int i = 0; i < square_side; i++) {
    const float bar = bars[square_row * square_side + i];
    UNROLL
    for (int j = 0; j < square_side; j++)
      if (sums[i][j] > bar) word |= uint64_t{1} << (i * square_side + j);
  }
  words[square_row * across + candidate_panel * squares_across + right] = word;
}

}  // namespace

Array<uint64_t> screen(const Panels &queries, const Array<float> &bars, const Panels &candidates,
                       const Array<float> &slacks, int64_t first, int64_t count) {
  check_cancelled();
  const int64_t across = count / square_side, query_panels = queries.rows / Panels::panel_rows;
  Array<uint64_t> words(queries.rows / square_side * across);
  if (words.empty()) return words;
  screen_kernel<<<words.size() / screen_threads, screen_threads, 0, backend::stream()>>>(
      queries.values.as<Quad>().data(), bars.data(),
      candidates.values.as<Quad>().data() + first * candidates.width / 4, slacks.data() + first,
      words.data(), static_cast<int>(queries.width / Panels::step_columns),
      static_cast<int>(query_panels), across);
  CUDA_CHECK(cudaGetLastError());
  return words;
}

}  // namespace gpugraph
