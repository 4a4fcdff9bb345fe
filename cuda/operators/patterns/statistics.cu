// Sampling the conditions, and measuring the labels' lists. See statistics.h.
#include "operators/patterns/statistics.h"

#include "primitives/reduce.h"

namespace gpugraph::patterns {
namespace {

constexpr int64_t sample_size = 1024;

// The rows of one label of an edge, or all the ids that a node may have.
struct Population {
  int element;
  int label;  // 0 for a node
  int32_t first_test;
  int64_t size;
};

Array<int64_t> count_passing(const Tester &tester, const Array<Population> &populations) {
  Array<int64_t> counts = zeros<int64_t>(populations.size());
  for_each(populations.size() * sample_size, [=] DEVICE(int64_t i) {
    const Population population = populations[i / sample_size];
    const uint64_t row = multiply_high(mix(i % sample_size + 1), population.size);
    const LoneElement drawn{held_edge(population.label, static_cast<uint32_t>(row))};
    if (tester.passes(population.first_test, drawn))
      atomic_add(counts[i / sample_size], int64_t{1});
  });
  return counts;
}

struct AddSizes {
  DEVICE ListSizes operator()(const ListSizes &a, const ListSizes &b) const {
    return {a.nonempty + b.nonempty, greater(a.longest, b.longest)};
  }
};

ListSizes measure_lists(const Graph &graph, Direction direction) {
  const Csr out = graph.out;
  const Array<int64_t> inward = direction == Direction::out ? Array<int64_t>() : graph.in_degrees();
  auto of_node = [=] DEVICE(int64_t node) {
    const int64_t size = (direction == Direction::in ? 0 : out.degree(static_cast<Node>(node))) +
                         (direction == Direction::out ? 0 : inward[node]);
    return ListSizes{size > 0, size};
  };
  return reduce(graph.nodes.size(), ListSizes{}, of_node, AddSizes{}).read(0);
}

}  // namespace

std::vector<double> passing_shares(Program &program) {
  const Pattern &pattern = program.pattern;
  std::vector<Population> populations;
  for (int element = 0; element < pattern.element_count(); element++) {
    const int32_t test = program.add_own_tests(element);
    const Pattern::Element &own = pattern.elements[element];
    if (test == Test::passes) continue;
    if (!own.is_edge && program.space_of(element).size() > 0)
      populations.push_back({element, 0, test, program.space_of(element).size()});
    for (int i = 0; own.is_edge && i < static_cast<int>(own.labels.size()); i++)
      if (const int64_t size = program.inputs[own.labels[i].input]->out.edge_count())
        populations.push_back({element, program.first_labels[element] + i, test, size});
  }
  std::vector<double> shares(pattern.elements.size(), 1);
  if (populations.empty()) return shares;

  const std::vector<int64_t> counts =
      count_passing(program.upload(), to_device(populations)).read_all();
  std::vector<double> passing(shares.size()), all(shares.size());
  for (size_t i = 0; i < populations.size(); i++) {
    const int element = populations[i].element;
    const auto size = static_cast<double>(populations[i].size);
    passing[element] += size * greater(static_cast<double>(counts[i]), 0.1) / sample_size;
    all[element] += size;
    shares[element] = passing[element] / all[element];
  }
  return shares;
}

ListSizes list_sizes(const Graph &graph, Direction direction) {
  return graph.derived<ListSizes>(direction, [&] { return measure_lists(graph, direction); });
}

}  // namespace gpugraph::patterns
