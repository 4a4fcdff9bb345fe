// Each task tries every variable that it could bind next, and keeps the one with the least expected
// cost. The unit of cost is looking at one edge. Estimates come from the sizes of the labels' lists
// and from a sample of each condition, so the way that a pattern is written does not matter.
#include "operators/patterns/join_plan.h"

#include <algorithm>

#include "operators/patterns/statistics.h"
#include "operators/patterns/windows.h"

namespace gpugraph::patterns {
namespace {

constexpr double cost_of_row = 6, cost_of_search = 3, cost_of_result_row = 20;
constexpr int64_t few_keys = 16;
// No list is worth choosing over one that never has more edges than this.
constexpr int64_t always_short = 4;
// Many nodes that all depend on each other have too many orders to weigh. After this many choices,
// a task begins in the way that leaves the fewest rows.
constexpr size_t most_choices_weighed = 1000;

double share_that_passes(const Pattern::Clause &clause) {
  if (clause.kind != CLAUSE_COMPARE) return 0.5;
  if (clause.outcomes == (COMPARES_LESS | COMPARES_GREATER)) return 1;
  return clause.outcomes == COMPARES_EQUAL ? 0.1 : 0.4;
}

class JoinPlanner {
 public:
  JoinPlanner(Program &program, const JoinShape &shape, ElementSet kept, ElementSet measured)
      : program_(program),
        pattern_(program.pattern),
        shape_(shape),
        kept_(kept),
        measured_(measured),
        shares_(passing_shares(program)),
        sides_(2 * pattern_.elements.size()),
        key_counts_(pattern_.elements.size()) {
    const bool has_few_keys = is_local(program, shape);
    for (const int edge : Members{shape.edges()})
      for (const int toward : {1, -1}) measure_side(edge, toward, has_few_keys);
    for (int node = 0; node < pattern_.element_count(); node++)
      if (!pattern_.elements[node].is_edge && shape.variable(node) == node) count_keys(node);
  }

  JoinPlan plan() {
    plan_.root = &task_for(shape_.all_variables(0), 1);
    return std::move(plan_);
  }

 private:
  // An edge's lists, as the node on one side of it has them.
  struct Side {
    double edges = 0, nodes = 0;
    int64_t longest = 0;

    double degree() const { return edges / greater(nodes, 1.0); }
  };

  // How a task begins: as in a Route. `toward` is 1 if the edge is followed from left to right.
  struct Opening {
    int edge = NO_ELEMENT, toward = 0, node = NO_ELEMENT;

    ElementSet binds() const {
      return (edge != NO_ELEMENT ? only(edge) : 0) | (node != NO_ELEMENT ? only(node) : 0);
    }
  };

  struct Choice {
    Opening opening;
    double cost_per_row;
  };

  // What is known of the inputs.

  const Side &side(int edge, int toward) const { return sides_[2 * edge + (toward > 0)]; }
  double degree(const Opening &opening) const {
    return side(opening.edge, opening.toward).degree();
  }

  void measure_side(int edge, int toward, bool has_few_keys) {
    const Direction direction = program_.direction_of(edge, toward);
    Side &own = sides_[2 * edge + (toward > 0)];
    for (const Pattern::Label &label : pattern_.elements[edge].labels) {
      const Graph &graph = *program_.inputs[label.input];
      const int64_t edges = graph.out.edge_count() * (direction == Direction::both ? 2 : 1);
      const ListSizes sizes =
          has_few_keys ? ListSizes{graph.nodes.size(), edges} : list_sizes(graph, direction);
      own.edges += static_cast<double>(edges);
      own.nodes += static_cast<double>(sizes.nonempty);
      own.longest += sizes.longest;
    }
  }

  // The fewest ids that are sure to include the node's in any match that has these edges.
  Domain domain_of(int node, ElementSet edges) const {
    const KeySpace &space = program_.space_of(node);
    const int part = pattern_.elements[node].part;
    Domain fewest{nullptr, space.size()};
    for (int element = 0; element < pattern_.element_count(); element++) {
      const Pattern::Element &own = pattern_.elements[element];
      // A label whose ends differ in type has keys that are no ids of this type.
      const bool has_node =
          own.is_edge
              ? (own.part == part || has(edges, element)) && has(shape_.ends_of(element), node) &&
                    pattern_.elements[element - 1].key_type ==
                        pattern_.elements[element + 1].key_type
              : own.part == part && own.is_unique && shape_.variable(element) == node;
      if (!has_node || own.labels.size() != 1) continue;
      const PropertyGraph *graph = program_.inputs[own.labels[0].input];
      if (graph->nodes.size() < fewest.count)
        fewest = {space.to_ids(graph).numbers, graph->nodes.size(), space.to_positions(graph)};
    }
    return fewest;
  }

  Domain scanned_for(int node) const {
    const Array<Node> *ids = program_.ids_of(node);
    return ids != nullptr ? Domain{ids->data(), ids->size()} : domain_of(node, 0);
  }

  // How many keys a node may have before its conditions are tested. The shares of its elements are
  // of all the ids, and become shares of those keys.
  void count_keys(int node) {
    const auto all = static_cast<double>(program_.space_of(node).size());
    const auto in_domain = static_cast<double>(greater<int64_t>(domain_of(node, 0).count, 1));
    double keys = in_domain, share = 1;
    for (const int edge :
         Members{shape_.edges() & shape_.own_variables(pattern_.elements[node].part)})
      for (const int toward : {1, -1})
        if (shape_.variable(edge - toward) == node) keys = lesser(keys, side(edge, toward).nodes);
    key_counts_[node] = greater(keys, 1.0);
    for (int element = node; element < pattern_.element_count(); element++) {
      const Pattern::Element &own = pattern_.elements[element];
      if (shape_.variable(element) == node && own.part == pattern_.elements[node].part)
        share *= lesser(shares_[element] * (own.is_unique ? all / in_domain : 1), 1.0);
    }
    const Array<Node> *ids = program_.ids_of(node);
    shares_[node] =
        ids != nullptr ? lesser(static_cast<double>(ids->size()) / key_counts_[node], 1.0) : share;
  }

  // The ways to begin a task.

  // The open edges of the task's own part that have `bound_ends` bound ends, counting a loop's
  // twice.
  ElementSet edges_with(ElementSet open, int part, int bound_ends) const {
    ElementSet found = 0;
    for (const int edge : Members{open & shape_.edges() & shape_.own_variables(part)})
      if (!has(open, shape_.variable(edge - 1)) + !has(open, shape_.variable(edge + 1)) ==
          bound_ends)
        found |= only(edge);
    return found;
  }

  // The end with the shorter lists is searched.
  Opening closing_of(int edge) const {
    return {edge, side(edge, 1).degree() <= side(edge, -1).degree() ? 1 : -1};
  }

  // The edges that lead to the node from bound nodes, with the shortest lists first.
  std::vector<Opening> edges_toward(ElementSet open, int node) const {
    std::vector<Opening> found;
    for (const int edge : Members{edges_with(open, shape_.part_of(open), 1)})
      if (has(shape_.ends_of(edge), node))
        found.push_back({edge, shape_.variable(edge + 1) == node ? 1 : -1, node});
    std::stable_sort(found.begin(), found.end(), [&](const Opening &a, const Opening &b) {
      return degree(a) * shares_[a.edge] < degree(b) * shares_[b.edge];
    });
    return found;
  }

  // A scan is among them only if no edge can be followed, or if the node has a list of keys.
  std::vector<Opening> openings_of(ElementSet open) const {
    const int part = shape_.part_of(open);
    if (const ElementSet closing = edges_with(open, part, 2))
      return {closing_of(first_of(closing))};
    std::vector<Opening> found;
    for (const int node : Members{open & shape_.own_variables(part) & ~shape_.edges()}) {
      const std::vector<Opening> edges = edges_toward(open, node);
      if (!edges.empty()) found.push_back(edges[0]);
      if (edges_with(open, part, 1) == 0 || program_.ids_of(node) != nullptr)
        found.push_back({NO_ELEMENT, 0, node});
    }
    return found;
  }

  // Estimates. Each is for one row of the task.

  double edges_between_two(int edge) const {
    return side(edge, 1).edges / greater(side(edge, 1).nodes * side(edge, -1).nodes, 1.0);
  }

  double candidates_of(const Opening &opening) const {
    if (opening.edge == NO_ELEMENT) return static_cast<double>(scanned_for(opening.node).count);
    // An edge is bound between two nodes only once they are known to have one.
    return opening.node == NO_ELEMENT ? greater(edges_between_two(opening.edge), 1.0)
                                      : degree(opening);
  }

  double survivors_of(ElementSet open, const Opening &opening) const {
    double survivors =
        opening.edge == NO_ELEMENT ? key_counts_[opening.node] : candidates_of(opening);
    for (const int variable : Members{opening.binds()}) survivors *= shares_[variable];
    for (const Pattern::Condition *each : shape_.conditions_at(open, opening.binds()))
      if (size_of(each->elements) > 1) survivors *= share_that_passes(each->clause);
    if (opening.node == NO_ELEMENT) return survivors;
    for (const int edge : Members{edges_with(open & ~opening.binds(), shape_.part_of(open), 2)})
      survivors *= lesser(edges_between_two(edge), 1.0);
    return survivors;
  }

  // If the task only counts the edges of a node, gives the node that they must not lead to.
  std::optional<int> as_edge_count(ElementSet open) const {
    const ElementSet edge = open & shape_.edges();
    const int part = shape_.part_of(open);
    if (size_of(edge) != 1 || (open & measured_) != 0 ||
        (open & ~shape_.own_variables(part)) != 0 ||
        (open & ~edge & ~shape_.ends_of(first_of(edge))) != 0 || edges_with(open, part, 0) != 0)
      return std::nullopt;
    const std::vector<const Pattern::Condition *> conditions = shape_.conditions_at(open, open);
    if (conditions.empty()) return NO_ELEMENT;
    const Pattern::Clause &clause = conditions[0]->clause;
    if (conditions.size() > 1 || !clause.compares_keys(COMPARES_LESS | COMPARES_GREATER))
      return std::nullopt;
    const int a = shape_.variable(clause.left.element), b = shape_.variable(clause.right.element);
    return has(open, a) == has(open, b) ? std::nullopt : std::optional(has(open, a) ? b : a);
  }

  std::optional<Domain> table_for(ElementSet open) const {
    const ElementSet context = shape_.context_of(open);
    if (size_of(context) != 1 || (context & shape_.edges()) != 0) return std::nullopt;
    return domain_of(first_of(context), open & shape_.own_variables(shape_.part_of(open)));
  }

  // For all the rows. The rows that a task gets are merged first, so they are no more than this.
  double distinct_rows(ElementSet open, double rows) const {
    double combinations = 1;
    for (const int variable : Members{shape_.context_of(open)})
      combinations *= has(shape_.edges(), variable) ? rows : key_counts_[variable];
    return lesser(rows, combinations);
  }

  double cost_of(ElementSet open, const Opening &opening, double rows) {
    const double candidates = rows * candidates_of(opening);
    const double survivors = rows * survivors_of(open, opening);
    const int part = shape_.part_of(open);
    const ElementSet left = open & ~opening.binds();
    double cost = rows + candidates * (1 + cost_of_search * size_of(edges_with(left, part, 2)));
    if ((open & kept_) != 0 && (left & kept_) == 0) cost += survivors * cost_of_result_row;
    for (const ElementSet branch : shape_.split(left, part)) {
      if ((branch & kept_) != 0) {
        cost += survivors * (cost_of_row + choose(branch, survivors).cost_per_row);
      } else if (as_edge_count(branch)) {
        cost += survivors;
      } else {
        const double distinct = distinct_rows(branch, survivors);
        cost += survivors * (table_for(branch) ? 1 : cost_of_row) +
                distinct * choose(branch, distinct).cost_per_row;
      }
    }
    return cost;
  }

  // One choice serves for all numbers of rows within a factor of 16.
  Choice choose(ElementSet open, double rows) {
    rows = std::clamp(rows, 1.0, 1e30);
    const std::pair key(open, std::ilogb(rows) / 4);
    if (const auto known = choices_.find(key); known != choices_.end()) return known->second;
    check_cancelled();
    std::optional<Choice> best;
    std::vector<Opening> openings = openings_of(open);
    if (choices_.size() > most_choices_weighed)
      openings = {*std::min_element(openings.begin(), openings.end(),
                                    [&](const Opening &a, const Opening &b) {
                                      return survivors_of(open, a) < survivors_of(open, b);
                                    })};
    for (const Opening &opening : openings) {
      const double cost = cost_of(open, opening, rows) / rows;
      if (!best || cost < best->cost_per_row) best = {opening, cost};
    }
    return choices_[key] = best.value();
  }

  // Making the tasks.

  Reach reach_of(const Opening &opening) {
    Reach reach{
        static_cast<int32_t>(program_.ways.size()),
        static_cast<int32_t>(pattern_.elements[opening.edge].labels.size()),
        shape_.variable(opening.edge - opening.toward),
        opening.node == NO_ELEMENT ? shape_.variable(opening.edge + opening.toward) : NO_ELEMENT};
    for (int32_t label = 0; label < reach.way_count; label++)
      program_.add_way(opening.edge, opening.toward, label,
                       program_.direction_of(opening.edge, opening.toward), false);
    return reach;
  }

  bool has_nulls(int edge, int slot) const {
    for (size_t i = 0; i < pattern_.elements[edge].labels.size(); i++) {
      const BoundLabel &label = program_.labels[program_.first_labels[edge] + i];
      const AttributeView values = program_.properties[label.first_property + slot].values;
      if (values.words == nullptr || values.nulls != nullptr) return true;
    }
    return false;
  }

  void add_conditions(Route &route, ElementSet open, ElementSet binds) {
    const std::vector<const Pattern::Condition *> conditions = shape_.conditions_at(open, binds);
    std::vector<const Pattern::Condition *> implied;
    if (route.edge != NO_ELEMENT && route.node != NO_ELEMENT) {
      ElementSet known = 0;
      for (int element = 0; element < pattern_.element_count(); element++)
        if (!has(open, shape_.variable(element))) known |= only(element);
      const WindowChoice choice = choose_window(program_, route.edge, conditions, known, false);
      route.reach.window = choice.window;
      for (int32_t i = 0; i < route.reach.way_count; i++)
        want_sorted_lists(program_, route.reach.first_way + i, choice.window.slot);
      if (choice.window.slot != NO_SLOT && !has_nulls(route.edge, choice.window.slot))
        implied = choice.implied;
    }
    for (auto each = conditions.rbegin(); each != conditions.rend(); ++each) {
      route.first_test = program_.add_tests(**each, false, route.first_test);
      if (std::find(implied.begin(), implied.end(), *each) == implied.end())
        route.first_test_in_window = program_.add_tests(**each, false, route.first_test_in_window);
    }
  }

  Route route_for(ElementSet open, const Opening &opening, double rows) {
    Route route{opening.edge, opening.node};
    if (opening.edge == NO_ELEMENT) {
      route.domain = scanned_for(opening.node);
    } else {
      route.reach = reach_of(opening);
    }
    add_conditions(route, open, opening.binds());
    const int part = shape_.part_of(open);
    const double survivors = rows * survivors_of(open, opening);
    for (const ElementSet variables : shape_.split(open & ~opening.binds(), part)) {
      const Task &task = task_for(variables, distinct_rows(variables, survivors));
      const int inner = shape_.part_of(variables);
      route.branches.push_back({&task, inner == part ? PART_MATCH : pattern_.parts[inner].kind});
      if (opening.node != NO_ELEMENT && (!task.is_edge_count || (variables & kept_) != 0))
        for (const int edge : Members{edges_with(variables, part, 2)})
          route.closing.push_back(reach_of(closing_of(edge)));
    }
    // The cheap branches come first, since they may leave fewer rows for the others.
    std::stable_sort(route.branches.begin(), route.branches.end(), [](Branch a, Branch b) {
      return a.task->cost_per_row < b.task->cost_per_row;
    });
    return route;
  }

  const Task &task_for(ElementSet open, double rows) {
    if (const auto made = plan_.tasks.find(open); made != plan_.tasks.end()) return made->second;
    Choice choice = choose(open, rows);
    const std::optional<int> unlike = as_edge_count(open);
    const Opening &first = choice.opening;
    std::vector<Opening> openings{first};
    if (first.node != NO_ELEMENT &&
        (unlike ||
         (first.edge != NO_ELEMENT && side(first.edge, first.toward).longest > always_short)))
      openings = edges_toward(open, first.node);
    Task task{open,
              shape_.context_of(open),
              {},
              unlike ? 1 : choice.cost_per_row,
              unlike.has_value(),
              unlike.value_or(NO_ELEMENT),
              table_for(open)};
    for (const Opening &opening : openings) task.routes.push_back(route_for(open, opening, rows));
    return plan_.tasks[open] = std::move(task);
  }

  Program &program_;
  const Pattern &pattern_;
  const JoinShape &shape_;
  ElementSet kept_, measured_;
  std::vector<double> shares_;      // by variable
  std::vector<Side> sides_;         // two for each edge
  std::vector<double> key_counts_;  // by node
  std::map<std::pair<ElementSet, int>, Choice> choices_;
  JoinPlan plan_;
};

}  // namespace

bool is_local(const Program &program, const JoinShape &shape) {
  for (const int node : Members{shape.own_variables(0) & ~shape.edges()})
    if (program.ids_of(node) != nullptr && program.ids_of(node)->size() <= few_keys) return true;
  return false;
}

JoinPlan plan_join(Program &program, const JoinShape &shape, ElementSet kept, ElementSet measured) {
  for (int element = 0; element < program.pattern.element_count(); element++)
    program.bindings[element].variable = static_cast<int8_t>(shape.variable(element));
  return JoinPlanner(program, shape, kept, measured).plan();
}

}  // namespace gpugraph::patterns
