// Choosing between an input that was kept, testing edges, and deriving an input. See filters.h.
#include "dispatch/filters.h"

#include "conditions/attribute_index.h"
#include "conditions/derive.h"

namespace gpugraph {
namespace {

// The inputs that are kept may take as much memory as their copy, or this much if that is more.
constexpr int64_t least_budget = 16 << 20;

std::map<std::string, TestsEdges> &edge_testers() {
  static std::map<std::string, TestsEdges> registered;
  return registered;
}

bool takes_shared_copies(const char *operator_name) {
  return strcmp(operator_name, "filter") == 0 || strcmp(operator_name, "merge_shared") == 0;
}

// A small tenant gets its own graph, since its nodes may have far more edges of other tenants.
bool is_tested_in_place(const Filter &filter, const Arguments &arguments, TestsEdges tests_edges) {
  return tests_edges != nullptr && filter.copy.kind == SharedCopy::Kind::graph &&
         !names_few_rows(filter) && tests_edges(arguments, filter.copy);
}

}  // namespace

bool register_edge_testing(const char *name, TestsEdges function) {
  return edge_testers().emplace(name, function).second;
}

FilteredInput::FilteredInput(const Filter &filter, const Arguments &arguments,
                             TestsEdges tests_edges)
    : filter_(filter), input_(filter.copy.kept->find(filter.program)) {
  session().input_bytes += filter.copy.own_bytes();
  if (input_ != nullptr) {
    session().input_bytes += input_->bytes();
    is_to_be_kept_ = true;
  } else if (is_tested_in_place(filter, arguments, tests_edges)) {
    auto graph = std::make_shared<Graph>(static_cast<const Graph &>(filter.copy));
    graph->test = filter.edge_test();
    input_ = graph;
  } else {
    input_ = derive_input(filter);
    is_to_be_kept_ = filter.copy.kept->recurs(filter.program);
  }
}

// Once this request lets go, another stream may read the input or free it. Hence the wait.
FilteredInput::~FilteredInput() {
  if (!is_to_be_kept_) return;
  try {
    backend::synchronize();
    filter_.copy.kept->keep(filter_.program, input_,
                            greater(filter_.copy.own_bytes(), least_budget));
  } catch (...) {
    // Keeping only saves time, and the request's own wait will report a device that has failed.
    return;
  }
}

std::list<FilteredInput> replace_filters(const char *operator_name, Arguments &arguments) {
  std::list<FilteredInput> inputs;
  for (const Arguments::Passed &each : arguments.passed) {
    if (dynamic_cast<const SharedCopy *>(each.object) != nullptr &&
        !takes_shared_copies(operator_name))
      throw Error(sqlstate::internal, "argument \"%s\" is a shared copy without a filter",
                  each.argument->name);
    const auto *filter = dynamic_cast<const Filter *>(each.object);
    if (filter == nullptr) continue;

    const auto tester = edge_testers().find(operator_name);
    inputs.emplace_back(*filter, arguments,
                        tester == edge_testers().end() ? nullptr : tester->second);
    for (Arguments::Passed &same : arguments.passed)
      if (same.object == filter) same.object = &inputs.back().input();
  }
  return inputs;
}

}  // namespace gpugraph
