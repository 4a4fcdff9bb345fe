// Each node's Adamic-Adar term, which is computed once and kept with its graph.
#include "forms/link_scores.h"

namespace gpugraph {
namespace {

// A GPU's logarithm may differ from the host's in the last bit. That could split a tie such as
// 1 / ln 3 = 2 / ln 9 on one engine only, so both take the terms of low degrees from the host.
constexpr int64_t host_degrees = 4096;

struct Terms {
  Array<double> by_node;
};

HOST_DEVICE double term_for(int64_t degree) {
  return degree < 2 ? 0 : 1 / log(static_cast<double>(degree));
}

Array<double> build_terms(const Csr &csr) {
  std::vector<double> on_host(lesser(csr.node_count(), host_degrees));
  for (size_t degree = 0; degree < on_host.size(); degree++)
    on_host[degree] = term_for(static_cast<int64_t>(degree));
  Array<double> by_degree = to_device(on_host);

  return tabulate<double>(csr.node_count(), [=] DEVICE(int64_t node) {
    int64_t degree = csr.degree(static_cast<Node>(node));
    return degree < by_degree.size() ? by_degree[degree] : term_for(degree);
  });
}

}  // namespace

const Array<double> &adamic_adar_terms(const Graph &graph) {
  const Csr &csr = links(graph);
  return graph.derived<Terms>([&] { return Terms{build_terms(csr)}; }).by_node;
}

}  // namespace gpugraph
