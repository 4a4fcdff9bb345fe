// The scores of a pair of nodes, from their common neighbours. Sums are taken in integers, so a
// score depends neither on the order of its terms nor on the function that computes it.
#pragma once

#include "forms/matrix.h"

namespace gpugraph {

// The exact sum of up to 2^31 doubles that are 0 or lie between 2^-5 and 2. Such a double is a
// whole number of units of 2^-57; its two halves are summed apart, which leaves room for the
// carries.
struct alignas(16) ExactSum {
  static constexpr int low_bits = 29;
  static constexpr int64_t low_mask = (int64_t{1} << low_bits) - 1;

  int64_t high;
  int64_t low;

  DEVICE static ExactSum of(double term) {
    auto units = static_cast<int64_t>(term * 0x1p57);
    return {units >> low_bits, units & low_mask};
  }

  DEVICE ExactSum operator+(const ExactSum &other) const {
    return {high + other.high, low + other.low};
  }

  DEVICE double rounded() const {
    return static_cast<double>(high + (low >> low_bits)) * 0x1p-28 +
           static_cast<double>(low & low_mask) * 0x1p-57;
  }
};

namespace detail {

// A GPU's logarithm may differ from the host's in the last bit. That could split a tie such as
// 1 / ln 3 = 2 / ln 9 on one engine only, so both take the terms of low degrees from the host.
constexpr int64_t host_degrees = 4096;

struct AdamicAdarTerms {
  Array<double> by_node;
};

HOST_DEVICE inline double term_for(int64_t degree) {
  return degree < 2 ? 0 : 1 / log(static_cast<double>(degree));
}

struct TermsByDegree {
  Array<double> terms;
};

inline Array<double> terms_below(int64_t degrees) {
  std::vector<double> terms(lesser(degrees, host_degrees));
  for (size_t degree = 0; degree < terms.size(); degree++)
    terms[degree] = term_for(static_cast<int64_t>(degree));
  return to_device(terms);
}

}  // namespace detail

// For a graph whose degrees are not known beforehand.
inline const Array<double> &terms_by_degree(const Graph &graph) {
  auto build = [] { return detail::TermsByDegree{detail::terms_below(detail::host_degrees)}; };
  return graph.derived<detail::TermsByDegree>(build).terms;
}

// `by_degree` is from terms_by_degree().
DEVICE inline double adamic_adar_term(const double *by_degree, int64_t degree) {
  return degree < detail::host_degrees ? by_degree[degree] : detail::term_for(degree);
}

namespace detail {

inline Array<double> build_terms(const Csr &csr) {
  const Array<double> by_degree = terms_below(csr.node_count());
  return tabulate<double>(csr.node_count(), [=] DEVICE(int64_t node) {
    return adamic_adar_term(by_degree.data(), csr.degree(static_cast<Node>(node)));
  });
}

}  // namespace detail

// What each node adds to the Adamic-Adar score of two of its neighbours: 1 / ln(degree), or 0 if
// its degree is below 2.
inline const Array<double> &adamic_adar_terms(const Graph &graph) {
  const Csr &csr = links(graph);
  return graph
      .derived<detail::AdamicAdarTerms>(
          [&] { return detail::AdamicAdarTerms{detail::build_terms(csr)}; })
      .by_node;
}

DEVICE inline double jaccard(int64_t common, int64_t degree, int64_t other_degree) {
  if (common == 0) return 0;
  return static_cast<double>(common) / static_cast<double>(degree + other_degree - common);
}

}  // namespace gpugraph
