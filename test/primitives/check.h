// What the tests of the primitives share. Each compares a primitive with a plain loop on the host.
#pragma once

#include <cinttypes>
#include <random>
#include <vector>

#include "runtime/array.h"
#include "runtime/error.h"

namespace gpugraph {

// Around a word of marks, a block of threads and a CPU's grain; and past the scans' serial sizes.
constexpr int64_t sizes[] = {0, 1, 2, 31, 32, 33, 257, 4096, 4097, 300007};

bool register_test(const char *name, void (*test)(), bool only_by_name);

// TEST(name) { ... }. Not static, since nvcc wants device lambdas in functions that it can name.
#define TEST(name) REGISTER_TEST(name, false)
// BROKEN(name, "part of the condition") { ... } breaks an invariant, which ends a checked program.
// So it runs only when it is named. test_primitives.py looks for the condition in the message.
#define BROKEN(name, condition) REGISTER_TEST(name, true)

#define REGISTER_TEST(name, only_by_name)                                                   \
  void test_##name();                                                                       \
  static const bool name##_is_registered = register_test(#name, test_##name, only_by_name); \
  void test_##name()

#define CHECK(...) \
  if (!(__VA_ARGS__)) throw Error(sqlstate::internal, "%s:%d: %s", __FILE__, __LINE__, #__VA_ARGS__)

// The same for the same arguments. Each is below `bound`.
template <class T>
std::vector<T> random_numbers(int64_t count, uint64_t bound) {
  std::mt19937_64 generator(count + bound);
  std::vector<T> numbers(count);
  for (T &number : numbers) number = static_cast<T>(generator() % bound);
  return numbers;
}

// The offsets of rows that are empty, short, around each size of piece, and three levels long.
inline std::vector<Offset> awkward_offsets() {
  std::vector<Offset> offsets{0};
  for (int64_t size : {0, 0, 1, 7, 8, 9, 63, 64, 65, 0, 127, 128, 129, 128 * 128 + 1, 3, 4097, 0})
    offsets.push_back(offsets.back() + size);
  for (int64_t size : random_numbers<int64_t>(300, 40)) offsets.push_back(offsets.back() + size);
  return offsets;
}

}  // namespace gpugraph
