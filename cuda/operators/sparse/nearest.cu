// The exact nearest candidates of each query, by screening every pair and scoring a few.
//
// A score is a sum in float8, in the order of the elements, so it is the same on every device. The
// candidates are taken a range at a time. A product in float32 (screen.h) rules out the pairs that
// cannot beat the query's best so far, however its sums round, and only the others are scored.
//
// The candidates are shuffled, and each range is three times as long as all before it. So whatever
// the order of the scores, about three times `top` candidates of a range enter a query's best.
#include <numeric>

#include "graph/graph.h"
#include "operators/sparse/matrix_rows.h"
#include "operators/sparse/same_shape.h"
#include "primitives/reduce.h"
#include "primitives/screen.h"

namespace gpugraph {

GPUGRAPH_CHOICE(Likeness, LIKENESS_CHOICES)

namespace {

// These bound a batch's best pairs, and a range's bits and time.
constexpr int64_t most_queries = on_gpu ? 1 << 14 : 1 << 10;
constexpr int64_t most_kept = on_gpu ? 1 << 21 : 1 << 18;
constexpr int64_t most_pairs = on_gpu ? 1 << 30 : 1 << 24;
constexpr int64_t most_products = most_pairs << 8;

// Features in the type that they were read in.
struct Vectors {
  Array<float> floats;
  Array<double> doubles;
  int64_t width;
  Array<double> lengths;

  DEVICE double at(int64_t row, int64_t column) const {
    return floats.empty() ? doubles[row * width + column] : floats[row * width + column];
  }
};

// Within these bounds, no product of two lengths overflows or vanishes.
Vectors measure(const Features &features) {
  const bool is_float = features.values.holds<float>();
  Vectors vectors{is_float ? features.values_as<float>() : Array<float>(),
                  is_float ? Array<double>() : features.values_as<double>(), features.width(),
                  Array<double>(features.nodes.size())};
  const int64_t unfit = find_first(vectors.lengths.size(), [=] DEVICE(int64_t row) {
    double squares = 0;
    bool is_zero = true;
    for (int64_t column = 0; column < vectors.width; column++) {
      const double element = vectors.at(row, column);
      squares = add_product(squares, element, element);
      is_zero &= element == 0;
    }
    vectors.lengths[row] = sqrt(squares);
    return !is_zero && !(squares >= 1e-280 && squares <= 1e280);
  });
  if (unfit >= 0)
    throw Error(sqlstate::out_of_range,
                "the features of node %s must be finite, with a length of 0 or between 1e-140 and "
                "1e140",
                key_text(features.nodes.keys.read(unfit)).c_str());
  return vectors;
}

const Vectors &vectors_of(const Features &features) {
  return features.derived<Vectors>([&] { return measure(features); });
}

// The candidates as the screen takes them, scaled so that none is longer than 1.
struct Shuffled {
  int64_t count;
  int64_t stride;  // near count / the golden ratio, which spreads any range over all the rows
  double scale;    // what the candidates were divided by, for the metric 'dot'
  Panels panels;
  Array<float> slacks;  // more than rounding can take from such a product

  DEVICE Node row_at(int64_t position) const {
    return static_cast<Node>(position * stride % count);
  }
};

Shuffled shuffle(const Vectors &vectors, Likeness likeness) {
  const Array<double> lengths = vectors.lengths;
  const int64_t count = lengths.size();
  auto stride = static_cast<int64_t>(0.618033988749895 * static_cast<double>(count));
  while (std::gcd(stride, count) != 1) stride++;
  const double longest = reduce(count, 0.0, Items<double>{lengths}, Greatest{}).read(0);
  const bool is_cosine = likeness == Likeness::cosine;
  const Shuffled order{count, stride, is_cosine || longest == 0 ? 1 : longest, {}, {}};

  const Panels panels = make_panels(count, vectors.width, [=] DEVICE(int64_t i, int64_t column) {
    const Node row = order.row_at(i);
    if (lengths[row] == 0) return 0.0;
    return vectors.at(row, column) / (is_cosine ? lengths[row] : order.scale);
  });
  // Each addition, and the rounding of the factors and of the bar, errs by at most 2^-24 of the
  // candidate's length. The slack is twice all that, plus a constant for what underflows.
  const double error = static_cast<double>(vectors.width + 8) * 0x1p-23;
  const Array<float> slacks = tabulate<float>(panels.rows, [=] DEVICE(int64_t i) {
    if (i >= count) return -INFINITY;
    const double length = is_cosine ? 1 : lengths[order.row_at(i)] / order.scale;
    return static_cast<float>(error * length + 1e-30);
  });
  return {count, stride, order.scale, panels, slacks};
}

// Empty if no pair is left out.
struct Exclusions {
  Csr csr;
  Array<Node> sources;  // the graph's node for each query
  Array<Node> targets;  // and for each candidate

  DEVICE bool contains(Node query, Node candidate) const {
    if (sources.empty() || sources[query] == no_node) return false;
    const Node source = sources[query];
    return find_sorted(csr.targets, csr.offsets[source], csr.offsets[source + 1],
                       targets[candidate]) >= 0;
  }
};

// A batch of queries, which are numbered within it, against all the candidates.
struct Contest {
  Likeness likeness;
  int64_t top;
  Vectors queries;
  Vectors candidates;
  Shuffled shuffled;
  Exclusions exclusions;
  Array<Node> query_rows;

  DEVICE double score(Node query, Node candidate) const {
    const Node row = query_rows[query];
    const double lengths = queries.lengths[row] * candidates.lengths[candidate];
    if (lengths == 0) return 0;
    double sum = 0;
    for (int64_t column = 0; column < queries.width; column++)
      sum = add_product(sum, queries.at(row, column), candidates.at(candidate, column));
    return likeness == Likeness::cosine ? sum / lengths : sum;
  }
};

// For each query, the last of its best pairs, or a score of -infinity while it has fewer than
// `top`.
Array<Scored> pairs_to_beat(const Contest &contest, const Array<Scored> &best) {
  const int64_t before = contest.top - 1;
  Array<Scored> lasts = filled(contest.query_rows.size(), Scored{0, 0, -INFINITY});
  for_each(best.size(), [=] DEVICE(int64_t i) {
    if (i >= before && best[i - before].row == best[i].row) lasts[best[i].row] = best[i];
  });
  return lasts;
}

Array<float> bars_for(const Contest &contest, const Array<Scored> &lasts, int64_t padded_count) {
  return tabulate<float>(padded_count, [=] DEVICE(int64_t query) {
    if (query >= lasts.size()) return INFINITY;
    const double length = contest.queries.lengths[contest.query_rows[query]];
    if (length == 0) return -INFINITY;
    const double unit = contest.likeness == Likeness::cosine ? 1 : length * contest.shuffled.scale;
    return static_cast<float>(lasts[query].score / unit);
  });
}

DEVICE int lowest_bit(uint64_t bits) { return 63 - leading_zeros(bits & (~bits + 1)); }

// The pairs of a range that beat their query's last. They are scored once to count them, and once
// more to list them.
Array<Scored> winners_of_range(const Contest &contest, const Panels &queries,
                               const Array<Scored> &lasts, int64_t first, int64_t count) {
  const Array<uint64_t> words =
      screen(queries, bars_for(contest, lasts, queries.rows), contest.shuffled.panels,
             contest.shuffled.slacks, first, count);
  const int64_t across = count / square_side;
  auto pair_at = [=] DEVICE(int64_t square, int bit) {
    const auto query = static_cast<Node>(square / across * square_side + bit / square_side);
    const Node candidate =
        contest.shuffled.row_at(first + square % across * square_side + bit % square_side);
    return Scored{query, candidate, contest.score(query, candidate)};
  };
  const Array<int64_t> squares =
      positions_of(select(words.size(), [=] DEVICE(int64_t i) { return words[i] != 0; }));
  const Array<Offset> offsets = offsets_from_sizes(squares.size(), [=] DEVICE(int64_t i) {
    uint64_t &word = words[squares[i]];
    int winners = 0;
    for (uint64_t bits = word; bits != 0; bits &= bits - 1) {
      const Scored pair = pair_at(squares[i], lowest_bit(bits)), last = lasts[pair.row];
      const bool beats = pair.score == last.score ? pair.node < last.node : pair.score > last.score;
      if (beats && !contest.exclusions.contains(contest.query_rows[pair.row], pair.node)) {
        winners++;
      } else {
        word ^= uint64_t{1} << lowest_bit(bits);
      }
    }
    return winners;
  });
  Array<Scored> winners(offsets.read(squares.size()));
  for_each_costly(squares.size(), 8 * queries.width, [=] DEVICE(int64_t i) {
    Offset place = offsets[i];
    for (uint64_t bits = words[squares[i]]; bits != 0; bits &= bits - 1)
      winners[place++] = pair_at(squares[i], lowest_bit(bits));
  });
  return winners;
}

Array<Scored> best_pairs(const Contest &contest) {
  const Vectors vectors = contest.queries;
  const Array<Node> rows = contest.query_rows;
  const Panels queries =
      make_panels(rows.size(), vectors.width, [=] DEVICE(int64_t i, int64_t column) {
        const double length = vectors.lengths[rows[i]];
        return length == 0 ? 0 : vectors.at(rows[i], column) / length;
      });
  const int64_t total = contest.shuffled.panels.rows;
  const int64_t longest = lesser(most_pairs, most_products / queries.width) / queries.rows;
  const PairPacking packing(rows.size(), contest.shuffled.count);

  Array<Scored> best;
  for (int64_t first = 0; first < total;) {
    const int64_t wished = greater<int64_t>(lesser(greater(3 * first, contest.top), longest), 1);
    const int64_t count =
        lesser(divide_up(wished, Panels::panel_rows) * Panels::panel_rows, total - first);
    const Array<Scored> winners =
        winners_of_range(contest, queries, pairs_to_beat(contest, best), first, count);
    if (!winners.empty())
      best = best_of_rows(concatenate<Scored>({best, winners}), packing, contest.top);
    first += count;
  }
  return best;
}

Array<Node> query_rows_of(const Features &queries, const Arguments &arguments) {
  if (arguments.is_null("nodes")) return sequence<Node>(queries.nodes.size());
  const Array<Node> rows =
      queries.nodes.find_all({number_ascending(arguments.list("nodes")).keys, {}});
  return collect<Node>(select(rows.size(), [=] DEVICE(int64_t i) { return rows[i] != no_node; }),
                       [=] DEVICE(int64_t i) { return rows[i]; });
}

Exclusions exclusions_of(const Features &queries, const Features &candidates,
                         const Arguments &arguments) {
  if (arguments.is_null("exclude")) return {};
  const auto &graph = arguments.object<Graph>("exclude");
  return {graph.out, graph.nodes.find_all({queries.nodes.keys, {}}),
          graph.nodes.find_all({candidates.nodes.keys, {}})};
}

}  // namespace

OPERATOR(nearest)(const Arguments &arguments) {
  const auto &queries = arguments.object<Features>("queries");
  const auto &candidates = arguments.object<Features>("candidates");
  require_same_shape(queries, "queries", candidates, "candidates");
  const Array<Node> rows = query_rows_of(queries, arguments);
  const int64_t limit = arguments.integer("top");
  const int64_t top = lesser(limit < 0 ? INT64_MAX : limit, candidates.nodes.size());
  MatrixRows result;
  if (rows.empty() || top == 0) return result.finish();

  const auto likeness = arguments.choice<Likeness>("metric");
  const Vectors &vectors = vectors_of(candidates);
  Contest contest{
      likeness,
      top,
      vectors_of(queries),
      vectors,
      candidates.derived<Shuffled>(likeness, [&] { return shuffle(vectors, likeness); }),
      exclusions_of(queries, candidates, arguments),
      {}};
  const int64_t batch = lesser(divide_up(most_kept, top), most_queries);
  for (int64_t first = 0; first < rows.size(); first += batch) {
    contest.query_rows = rows.slice(first, lesser(batch, rows.size() - first));
    result.append(best_pairs(contest), gather(queries.nodes.keys, contest.query_rows),
                  candidates.nodes.keys);
  }
  return result.finish();
}

}  // namespace gpugraph
