// The default memory limit, for kinds of device that the tests' own machine may not be.
#include "runtime/machine.h"

#include <unistd.h>

#include "check.h"

namespace gpugraph {

TEST(a_gpu_without_memory_of_its_own_leaves_most_to_postgresql) {
  const int64_t ram = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  CHECK(default_memory_limit(0) > 0 && default_memory_limit(0) <= ram / 4);
  CHECK(default_memory_limit(5 * ram) == 4 * ram);
}

}  // namespace gpugraph
