// Each outer node is tried as the first. From there the order is greedy: it follows the link that
// leaves the fewest partial matches. The order that is expected to try the fewest candidates wins.
#include "operators/patterns/order.h"

#include "operators/patterns/statistics.h"

namespace gpugraph::patterns {
namespace {

// More repetitions than this would make every order look equally hopeless.
constexpr int32_t most_repetitions_estimated = 4;

class Planner {
 public:
  Planner(Program &program, Purpose purpose)
      : program_(program),
        pattern_(program.pattern),
        purpose_(purpose),
        shares_(pattern_.elements.size(), 1) {}

  std::vector<Move> choose() {
    if (!has_obvious_start()) shares_ = passing_shares(program_);
    Trial best;
    best.cost = INFINITY;
    for (int node = 0; node < pattern_.element_count(); node++) {
      if (!may_enter_at(node) || pattern_.elements[node].part != 0) continue;
      const Trial trial = try_from(node);
      if (trial.is_allowed && (best.moves.empty() || trial.cost < 0.99 * best.cost)) best = trial;
    }
    return best.moves;
  }

 private:
  struct Trial {
    std::vector<Move> moves;
    ElementSet bound = 0;
    double rows = 1, cost = 0;
    bool is_allowed = true;
  };

  // A path with a few keys at one end needs no sample, which spares a small call a wait.
  bool has_obvious_start() const {
    for (int end : {pattern_.paths[0].first, pattern_.paths[0].last})
      if (const Array<Node> *ids = program_.ids_of(end))
        if (pattern_.paths.size() == 1 && ids->size() <= 16) return true;
    return pattern_.conditions.empty();
  }

  double key_count(int node) const {
    return greater(static_cast<double>(program_.space_of(node).size()), 1.0);
  }

  double scanned(int node) const {
    const Array<Node> *ids = program_.ids_of(node);
    return ids != nullptr ? static_cast<double>(ids->size()) : key_count(node);
  }

  // The share of nodes or edges that pass as this element.
  double share(int element, ElementSet bound) const {
    if (!pattern_.is_outer_node(element)) return shares_[element];
    if ((program_.equals_of(element) & bound) != 0) return 1 / key_count(element);
    return program_.ids_of(element) != nullptr ? scanned(element) / key_count(element)
                                               : shares_[element];
  }

  double degree(int edge) const {
    double sum = 0;
    for (const Pattern::Label &label : pattern_.elements[edge].labels) {
      const Graph &graph = *program_.inputs[label.input];
      sum += static_cast<double>(graph.out.edge_count()) /
             greater(static_cast<double>(graph.nodes.size()), 1.0);
    }
    return pattern_.elements[edge].direction == POINTS_EITHER_WAY ? 2 * sum : sum;
  }

  bool may_enter_at(int node) const {
    const Pattern::Path &path = pattern_.paths[pattern_.elements[node].path];
    const bool needs_end = path.mode == MODE_SIMPLE ||
                           (purpose_.has_states && path.mode != MODE_WALK) ||
                           path.selector != SELECT_ALL;
    return pattern_.is_outer_node(node) && (!needs_end || node == path.first || node == path.last);
  }

  // The combinations of the bound elements that are kept, or that something unbound depends on.
  double most_states(ElementSet bound) const {
    ElementSet live = purpose_.kept;
    for (const Pattern::Condition &each : pattern_.conditions)
      if ((each.elements & ~bound) != 0) live |= each.elements;
    for (const Pattern::Link &link : pattern_.links)
      if (!has(bound, link.first + 1)) live |= only(link.first) | only(link.last);
    live &= bound;
    double states = 1;
    for (int element = 0; element < pattern_.element_count(); element++) {
      if (!has(live, element)) continue;
      if (pattern_.elements[element].is_edge) return INFINITY;
      states *= scanned(element);
      live &= ~program_.equals_of(element);
    }
    return states;
  }

  Trial entered(Trial trial, int node) const {
    const ElementSet equals = program_.equals_of(node) & trial.bound;
    trial.moves.push_back({node, no_link, equals != 0 ? __builtin_ctzll(equals) : NO_ELEMENT});
    if (equals == 0) {
      trial.cost += trial.rows * scanned(node);
      trial.rows *= key_count(node) * share(node, trial.bound);
    }
    trial.bound |= only(node);
    return trial;
  }

  bool is_selected(int node) const {
    return pattern_.is_selected_apart(pattern_.elements[node].path);
  }

  // A path that is selected apart is followed to its other end at once.
  Trial begun(const Trial &before, int node) const {
    Trial trial = entered(before, node);
    if (!is_selected(node)) return trial;
    const Pattern::Path &path = pattern_.paths[pattern_.elements[node].path];
    const int end = path.first + path.last - node, count = static_cast<int>(pattern_.links.size());
    const double pairs = trial.rows * key_count(end) * share(end, trial.bound);
    for (int i = 0; i < count; i++) {
      const int link = node == path.first ? i : count - 1 - i;
      if (has(path.elements(), pattern_.links[link].first)) trial = followed(trial, link);
    }
    trial.rows = lesser(trial.rows, pairs);
    return trial;
  }

  Trial followed(Trial trial, int number) const {
    const Pattern::Link &link = pattern_.links[number];
    const int node = has(trial.bound, link.first) ? link.last : link.first;
    const bool is_probed = !link.repeats && (program_.equals_of(node) & trial.bound) != 0;
    double reached = link.least == 0 ? trial.rows : 0, rows = trial.rows;
    for (int32_t i = 0; i < lesser(link.most, most_repetitions_estimated); i++) {
      for (int element = link.first + 1; element < link.last; element++) {
        if (pattern_.elements[element].is_edge) {
          trial.cost += is_probed ? rows : rows * degree(element);
          rows *= degree(element);
        }
        rows *= share(element, trial.bound);
      }
      reached += rows;
    }
    trial.rows = reached * share(node, trial.bound);
    for (int element = link.first + 1; element < link.last; element++) trial.bound |= only(element);
    for (const Pattern::Condition &each : pattern_.conditions)
      if ((purpose_.has_states || is_selected(node)) && each.group == number &&
          (each.elements & ~trial.bound) != 0)
        trial.is_allowed = false;
    trial.bound |= only(node);
    trial.moves.push_back({node, number});
    if (purpose_.has_states) trial.rows = lesser(trial.rows, most_states(trial.bound));
    return trial;
  }

  bool is_entered(const Trial &trial, int node) const {
    const Pattern::Path &path = pattern_.paths[pattern_.elements[node].path];
    for (int element = path.first; element <= path.last; element++)
      if (has(trial.bound, element)) return true;
    return false;
  }

  // The trials that are one move further. A scan is among them only if nothing else is possible.
  std::vector<Trial> next_trials(const Trial &trial, int part) const {
    std::vector<Trial> joined, scans;
    for (int node = 0; node < pattern_.element_count(); node++) {
      if (!may_enter_at(node) || pattern_.elements[node].part != part || is_entered(trial, node))
        continue;
      const bool is_joined = (program_.equals_of(node) & trial.bound) != 0;
      if (is_joined && !is_selected(node)) return {entered(trial, node)};
      const Trial next = begun(trial, node);
      (is_joined && next.is_allowed ? joined : scans).push_back(next);
    }
    for (size_t i = 0; i < pattern_.links.size(); i++)
      if (has(trial.bound, pattern_.links[i].first) != has(trial.bound, pattern_.links[i].last))
        joined.push_back(followed(trial, static_cast<int>(i)));
    return joined.empty() ? scans : joined;
  }

  Trial try_from(int node) const {
    Trial trial = begun({}, node);
    for (int part = 0; part < static_cast<int>(pattern_.parts.size()); part++)
      for (std::vector<Trial> next; !(next = next_trials(trial, part)).empty();) {
        trial = next[0];
        for (const Trial &each : next)
          if (each.is_allowed && (!trial.is_allowed || each.rows < trial.rows)) trial = each;
      }
    return trial;
  }

  Program &program_;
  const Pattern &pattern_;
  Purpose purpose_;
  std::vector<double> shares_;
};

}  // namespace

std::vector<Move> choose_order(Program &program, Purpose purpose) {
  return Planner(program, purpose).choose();
}

}  // namespace gpugraph::patterns
