// The scores of listed pairs. The shorter of a pair's two lists is cut into pieces, and each piece
// is looked up in the longer one. Memory follows the number of pairs, whatever their degrees.
#include "dispatch/operator.h"
#include "forms/link_scores.h"

namespace gpugraph {
namespace {

constexpr int64_t piece_items = on_gpu ? 16 : 256;
constexpr int64_t launch_pieces = int64_t{1} << (on_gpu ? 22 : 16);

// Calls function(node) for each of sorted[first, last) that is in sorted[low, high) too.
template <class Function>
DEVICE void for_each_shared(const Array<Node> &sorted, Offset first, Offset last, Offset low,
                            Offset high, const Function &function) {
  high = lower_bound(sorted, low, high, sorted[last - 1] + 1);
  for (; first < last && low < high; first++) {
    Node node = sorted[first];
    // Doubling the stride keeps the search short where the lists are about equally dense.
    int64_t stride = 1;
    for (; low + stride < high && sorted[low + stride - 1] < node; stride *= 2) low += stride;
    low = lower_bound(sorted, low, lesser(low + stride, high), node);
    if (low < high && sorted[low] == node) {
      function(node);
      low++;
    }
  }
}

struct Overlaps {
  Array<int64_t> common;
  Array<ExactSum> adamic_adar;
};

Overlaps find_overlaps(const Csr &csr, const Array<double> &terms, const Array<Node> &a,
                       const Array<Node> &b) {
  int64_t count = a.size();
  Array<Offset> pieces = offsets_from_sizes(count, [=] DEVICE(int64_t pair) {
    return divide_up(lesser(csr.degree(a[pair]), csr.degree(b[pair])), piece_items);
  });
  Overlaps overlaps{zeros<int64_t>(count), zeros<ExactSum>(count)};

  int64_t total = pieces.read(count);
  for (int64_t done = 0; done < total; done += launch_pieces) {
    auto add_piece = [=] DEVICE(int64_t i) {
      int64_t piece = done + i;
      int64_t pair = partition_point(0, count, [&](int64_t p) { return pieces[p + 1] <= piece; });
      bool a_is_shorter = csr.degree(a[pair]) < csr.degree(b[pair]);
      Node shorter = a_is_shorter ? a[pair] : b[pair], longer = a_is_shorter ? b[pair] : a[pair];
      Offset first = csr.offsets[shorter] + (piece - pieces[pair]) * piece_items;

      int64_t common = 0;
      ExactSum sum{};
      for_each_shared(csr.targets, first, lesser(first + piece_items, csr.offsets[shorter + 1]),
                      csr.offsets[longer], csr.offsets[longer + 1], [&](Node node) {
                        common++;
                        sum = sum + ExactSum::of(terms[node]);
                      });
      if (common == 0) return;
      atomic_add(overlaps.common[pair], common);
      atomic_add(overlaps.adamic_adar[pair].high, sum.high);
      atomic_add(overlaps.adamic_adar[pair].low, sum.low);
    };
    if (done > 0) backend::synchronize();
    for_each(lesser(total - done, launch_pieces), add_piece, default_grain / 64);
  }
  return overlaps;
}

}  // namespace

OPERATOR(similarity)(const Arguments &arguments) {
  const auto &graph = arguments.object<Graph>("graph");
  Nullable<Key> src = arguments.list("src"), dst = arguments.list("dst");
  if (src.size() != dst.size()) throw Error(sqlstate::internal, "src and dst differ in length");
  const Csr csr = links(graph);
  Array<Node> a = graph.nodes.find_all(src), b = graph.nodes.find_all(dst);
  Overlaps overlaps = find_overlaps(csr, adamic_adar_terms(graph), a, b);

  Array<double> jaccards(a.size()), adamic_adars(a.size());
  for_each(a.size(), [=] DEVICE(int64_t pair) {
    jaccards[pair] = jaccard(overlaps.common[pair], csr.degree(a[pair]), csr.degree(b[pair]));
    adamic_adars[pair] = overlaps.adamic_adar[pair].rounded();
  });
  return table_of({src, dst, overlaps.common, jaccards, adamic_adars});
}

}  // namespace gpugraph
