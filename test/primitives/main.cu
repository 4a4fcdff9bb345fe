// Runs the named tests, or else all, on this engine's device, and prints a line for each: its name,
// and "ok" or why not. It stands in for the engine's server, with a limit that refuses nothing.
#include <atomic>
#include <cstdio>
#include <map>
#include <string>

#include "check.h"
#include "runtime/session.h"

namespace gpugraph {
namespace {

std::atomic<int64_t> bytes_in_use;

const DeviceHost lenient_host{[](void *, int64_t bytes, int64_t, Failure *) {
                                bytes_in_use += bytes;
                                return OUTCOME_DONE;
                              },
                              [](int64_t bytes) { bytes_in_use -= bytes; }, [] { return false; },
                              [](void *) { return false; }, [](void *, bool) {}};

struct Test {
  void (*run)();
  bool only_by_name;
};

std::map<std::string, Test> &tests() {
  static std::map<std::string, Test> all;
  return all;
}

std::string outcome_of(void (*test)()) {
  try {
    session().begin_request(0);
    test();
    backend::synchronize();
    CHECK(bytes_in_use == 0);
    return "ok";
  } catch (const Error &error) {
    return error.failure.message;
  }
}

}  // namespace

bool register_test(const char *name, void (*test)(), bool only_by_name) {
  return tests().emplace(name, Test{test, only_by_name}).second;
}

}  // namespace gpugraph

int main(int argc, char **argv) {
  using namespace gpugraph;
  host = &lenient_host;
  backend::open(0, 0);
  backend::attach();
  int failures = 0;
  std::vector<std::string> names(argv + 1, argv + argc);
  if (names.empty())
    for (const auto &test : tests())
      if (!test.second.only_by_name) names.push_back(test.first);
  for (const std::string &name : names) {
    std::string outcome = tests().count(name) > 0 ? outcome_of(tests()[name].run) : "is no test";
    printf("%s %s\n", name.c_str(), outcome.c_str());
    fflush(stdout);
    failures += outcome != "ok";
  }
  return failures > 0;
}
