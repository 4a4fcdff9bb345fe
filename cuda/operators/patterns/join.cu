// Running the tasks of a JoinPlan, depth first over tiles of rows.
//
// A task is run in one of two ways. If the result needs none of its variables, it is totalled: each
// row gets the number of its matches and their summaries, and nothing else outlives a tile.
// Otherwise it is listed: its rows go on to the next task that must be listed, and at last to the
// groups.
//
// Two things keep a long pattern from costing as much as it has matches. A task that depends on one
// node is done once for all the nodes, as soon as enough rows have asked for it, so a tree costs
// one pass over each of its edges' labels. And rows that agree in all that a costly task depends on
// are merged before it.
#include "operators/patterns/join.h"

#include <functional>

#include "operators/patterns/join_result.h"
#include "operators/patterns/windows.h"

namespace gpugraph::patterns {
namespace {

// A table is made once the rows that have asked for it are this share of its domain.
constexpr int64_t ids_per_row_of_table = 8;
// Rows are sorted to find their repeats only before a task that costs more than this for each.
constexpr double worth_sorting = 48;
// A listing goes on once it has this many merged rows.
constexpr int64_t most_rows_merged = 1 << 23;

// The totals of some rows, which are rows `sources` of `totals`.
struct RowTotals {
  Totals totals;
  RowList sources;
};

struct JoinBatch {
  JoinRows rows;
  Totals totals;
  Array<uint32_t> parents;  // empty once the totals include those of the parents
};

JoinRows with_words(const JoinRows &rows, const WordRows &words) {
  return {words, rows.columns, rows.told_apart_by};
}

JoinBatch pick_batch(const JoinBatch &batch, const Selection &kept) {
  if (kept.count == batch.rows.count) return batch;
  if (kept.count == 0) return {};
  const Array<uint32_t> list = positions_of<uint32_t>(kept);
  const Batch picked = pick_rows({batch.rows, batch.totals}, list);
  return {with_words(batch.rows, picked.rows), picked.totals, gather(batch.parents, list)};
}

Selection rows_where(const RowTotals &found, int64_t count, bool has_matches) {
  const Array<uint64_t> counts = found.totals.counts;
  const RowList sources = found.sources;
  return select(count, [=] DEVICE(int64_t i) {
    return (sources[i] != no_row && counts[sources[i]] > 0) == has_matches;
  });
}

JoinBatch without_failures(const JoinBatch &batch) {
  return pick_batch(batch, rows_where({batch.totals, {}}, batch.rows.count, true));
}

JoinRows rows_of_domain(const Domain &domain, int node) {
  auto id = [=] DEVICE(int64_t i) { return domain.ids == nullptr ? i : int64_t{domain.ids[i]}; };
  return {{tabulate<uint64_t>(domain.count, id), domain.count, 1}, only(node), only(node)};
}

RowList places_in_domain(const Domain &domain, const WordRows &rows, int column) {
  return {tabulate<uint32_t>(rows.count, [=] DEVICE(int64_t row) {
    return static_cast<uint32_t>(domain.to_place(static_cast<Node>(rows[row][column])));
  })};
}

JoinRows only_columns(const JoinRows &rows, ElementSet columns) {
  if (columns == rows.columns) return {rows, columns, columns};
  const WordRows narrow = WordRows::uninitialized(rows.count, size_of(columns));
  for_each(rows.count, [=] DEVICE(int64_t row) {
    Held *cell = narrow[row];
    for (ElementSet left = columns; left != 0; left &= left - 1)
      *cell++ = rows[row][column_of(rows.columns, first_column_of(left))];
  });
  return {narrow, columns, columns};
}

RowList groups_of_rows(const RowGroups &groups, int64_t count) {
  const Array<uint32_t> numbers(count);
  for_each(count, [=] DEVICE(int64_t i) { numbers[groups.order[i]] = groups.group_at(i); });
  return {numbers};
}

class Join {
 public:
  Join(Program &program, const JoinShape &shape, JoinGroups &groups)
      : program_(program), shape_(shape), groups_(groups), tester_(program.upload()) {}

  const Tester &tester() const { return tester_; }

  void run(const Task &root) {
    JoinBatch start{{WordRows::uninitialized(1, 0)}, no_totals(1), {}};
    if (is_listed(root)) {
      start.totals.counts = filled<uint64_t>(1, 1);
      list(start, {{&root, PART_MATCH}});
    } else {
      start.totals = total_by_routes(root, start.rows);
      list(without_failures(start), {});
    }
  }

 private:
  // What a route has left to do for its children, once the factors have been taken.
  struct Remainder {
    std::vector<Branch> totalled, listed;
  };

  struct Table {
    int64_t rows_asked = 0;
    std::optional<Totals> totals;
  };

  bool is_listed(const Task &task) const { return (task.variables & groups_.kept()) != 0; }

  // An edge tells which nodes its ends are.
  ElementSet with_ends(ElementSet variables) const {
    for (const int edge : Members{variables & shape_.edges()}) variables |= shape_.ends_of(edge);
    return variables;
  }

  Totals no_totals(int64_t rows) const {
    return {zeros<uint64_t>(rows), std::vector<Array<Summary>>(groups_.measures().size())};
  }

  // Extensions.

  static int8_t column_for(int variable, const JoinRows &rows) {
    if (variable == NO_ELEMENT) return Factor::no_column;
    return has(rows.columns, variable) ? static_cast<int8_t>(column_of(rows.columns, variable))
                                       : Factor::new_node;
  }

  static Factor edges_as_factor(const Reach &reach, int unlike, PartKind kind,
                                const JoinRows &rows) {
    return {kind,
            column_for(reach.from, rows),
            column_for(reach.to, rows),
            column_for(unlike, rows),
            reach.first_way,
            reach.way_count,
            nullptr,
            {}};
  }

  std::optional<Factor> as_factor(Branch branch, const JoinRows &rows) {
    const Task &task = *branch.task;
    if (task.is_edge_count)
      return edges_as_factor(task.routes[0].reach, task.unlike, branch.kind, rows);
    const std::optional<Totals> &table = tables_[&task].totals;
    if (!table || !task.domain || (task.variables & groups_.measured()) != 0) return std::nullopt;
    return Factor{branch.kind,
                  column_for(first_of(task.context), rows),
                  Factor::no_column,
                  Factor::no_column,
                  0,
                  0,
                  table->counts.data(),
                  task.domain->to_place};
  }

  // take_factors adds the factors, since more tables may be made while the extension is in use.
  Extension extension_of(const Route &route, int32_t way, const JoinRows &rows) const {
    Extension extension{};
    extension.tester = tester_;
    extension.rows = rows;  // NOLINT(cppcoreguidelines-slicing)
    extension.columns = rows.columns;
    extension.edge = static_cast<int8_t>(route.edge);
    extension.node = static_cast<int8_t>(route.node);
    extension.domain = route.domain;
    if (route.edge != NO_ELEMENT) extension.way = program_.ways[way];
    extension.from = column_for(route.reach.from, rows);
    extension.to = column_for(route.reach.to, rows);
    extension.window = route.reach.window;
    extension.first_test =
        extension.way.values != nullptr ? route.first_test_in_window : route.first_test;
    return extension;
  }

  // Calls visit(route, way, extension) for each way of each route. Each row has candidates in the
  // extensions of one route.
  template <class Visit>
  void each_extension(const Task &task, const JoinRows &rows, Visit visit) {
    std::vector<Extension> extensions;
    std::vector<int32_t> ways;
    for (size_t number = 0; number < task.routes.size(); number++) {
      const Route &route = task.routes[number];
      for (int32_t i = 0; i < greater(route.reach.way_count, 1); i++) {
        const int32_t way = ways.emplace_back(route.reach.first_way + i);
        if (route.edge != NO_ELEMENT && program_.lacks_sorted_lists(way))
          sort_lists_if_due(program_, way, candidate_total(extension_of(route, way, rows)));
        extensions.push_back(extension_of(route, way, rows));
        extensions.back().route = static_cast<uint8_t>(number);
      }
    }
    const Array<uint8_t> choices =
        task.routes.size() > 1 ? choose_routes(extensions) : Array<uint8_t>();
    for (size_t i = 0; i < extensions.size(); i++) {
      extensions[i].choices = choices;
      visit(task.routes[extensions[i].route], ways[i], extensions[i]);
    }
  }

  // Makes the tables that the route's children will ask for, so that they need not become rows. But
  // a test or a closing edge may leave few children, and then `total` decides by the rows that are
  // left.
  void make_due_tables(const Route &route, const Extension &extension, bool lists) {
    if (extension.first_test != Test::passes) return;
    int64_t children = -1;
    for (const Branch &branch : route.branches) {
      const Task &task = *branch.task;
      if (task.is_edge_count && branch.kind != PART_OPTIONAL && size_of(task.context) > 1) return;
    }
    for (const Branch &branch : route.branches) {
      const Task &task = *branch.task;
      if (!task.domain || task.is_edge_count || tables_[&task].totals || (lists && is_listed(task)))
        continue;
      if (children < 0)
        children = route.edge == NO_ELEMENT ? extension.rows.count * route.domain.count
                                            : candidate_total(extension);
      if (children >= task.domain->count / ids_per_row_of_table) make_table(task);
    }
  }

  // Gives the extension as many factors as it has room for.
  Remainder take_factors(const Route &route, const JoinRows &rows, bool lists,
                         Extension &extension) {
    Remainder remainder;
    extension.factor_count = 0;
    auto take = [&](const std::optional<Factor> &factor) {
      if (!factor || extension.factor_count == Extension::most_factors) return false;
      extension.factors[extension.factor_count++] = *factor;
      return true;
    };
    for (const Reach &reach : route.closing)
      take(edges_as_factor(reach, NO_ELEMENT, PART_EXISTS, rows));
    for (const Branch &branch : route.branches) {
      if (lists && is_listed(*branch.task)) {
        remainder.listed.push_back(branch);
      } else if (!take(as_factor(branch, rows))) {
        remainder.totalled.push_back(branch);
      }
    }
    return remainder;
  }

  static ElementSet variables_of(const Route &route) {
    return (route.edge != NO_ELEMENT ? only(route.edge) : 0) |
           (route.node != NO_ELEMENT ? only(route.node) : 0);
  }

  // The numbers of the measures whose variables the route binds.
  std::vector<size_t> measures_of(const Route &route) const {
    std::vector<size_t> numbers;
    for (size_t i = 0; i < groups_.measures().size(); i++)
      if (has(variables_of(route), shape_.variable(groups_.measures()[i].element)))
        numbers.push_back(i);
    return numbers;
  }

  // Calls visit(children) for each tile. The children's totals are complete but for the branches
  // that are listed. They have at least the `wanted` columns, as far as those are bound.
  void each_tile(const Route &route, Extension extension, const JoinRows &rows, bool lists,
                 ElementSet wanted, const std::function<void(const JoinBatch &)> &visit) {
    const RowCandidates candidates = candidates_of(extension);
    const int64_t count = candidates.spread.size();
    for (int64_t first = 0; first < count; first += join_tile) {
      const Remainder remainder = take_factors(route, rows, lists, extension);
      ElementSet columns = wanted | (groups_.measured() & variables_of(route));
      for (const Branch &branch : remainder.totalled) columns |= branch.task->context;
      columns &= rows.columns | variables_of(route);
      const Children children =
          make_children(extension, candidates, first, lesser(join_tile, count - first), columns);
      if (children.rows.count == 0) continue;

      JoinBatch batch{
          {children.rows, columns, rows.told_apart_by | (variables_of(route) & ~shape_.edges())},
          {children.counts, std::vector<Array<Summary>>(groups_.measures().size())},
          children.parents};
      for (const size_t i : measures_of(route)) {
        const Measure &measure = groups_.measures()[i];
        batch.totals.summaries[i] =
            summaries_of(tester_, batch.rows, column_of(columns, shape_.variable(measure.element)),
                         measure, children.counts);
      }
      for (size_t i = 0; i < remainder.totalled.size() && batch.rows.count > 0; i++) {
        const Branch branch = remainder.totalled[i];
        const RowTotals found = total(*branch.task, batch.rows);
        multiply_totals(batch.totals, branch.kind, found.totals, found.sources);
        if (branch.kind != PART_OPTIONAL && (lists || i + 1 < remainder.totalled.size()))
          batch = without_failures(batch);
      }
      if (batch.rows.count > 0) visit(batch);
    }
  }

  // Totalling.

  Totals total_by_routes(const Task &task, const JoinRows &rows) {
    Totals totals = no_totals(rows.count);
    if (rows.count == 0) return totals;
    each_extension(task, rows, [&](const Route &route, int32_t way, Extension extension) {
      make_due_tables(route, extension, false);
      if (!take_factors(route, rows, false, extension).totalled.empty()) {
        each_tile(route, extension, rows, false, 0, [&](const JoinBatch &children) {
          add_totals(totals, children.parents, children.totals, {});
        });
        return;
      }
      add_counts(extension, totals.counts);
      for (const size_t i : measures_of(route)) {
        if (totals.summaries[i].empty()) totals.summaries[i] = zeros<Summary>(rows.count);
        add_summaries(extension, groups_.measures()[i],
                      route.edge == NO_ELEMENT ? 0 : program_.way_sources[way].size,
                      totals.summaries[i]);
      }
    });
    return totals;
  }

  void make_table(const Task &task) {
    tables_[&task].totals =
        total_by_routes(task, rows_of_domain(task.domain.value(), first_of(task.context)));
  }

  RowTotals total(const Task &task, const JoinRows &rows) {
    if (task.is_edge_count) {
      const Factor factor = edges_as_factor(task.routes[0].reach, task.unlike, PART_MATCH, rows);
      return {{counts_of_factor(tester_, rows, factor), no_totals(0).summaries}, {}};
    }
    const bool may_repeat = rows.count > 1 && (rows.told_apart_by & ~with_ends(task.context)) != 0;
    if (task.domain) {
      Table &table = tables_[&task];
      table.rows_asked += may_repeat ? rows.count : 0;
      if (!table.totals && may_repeat &&
          table.rows_asked >= task.domain->count / ids_per_row_of_table)
        make_table(task);
      if (table.totals)
        return {*table.totals, places_in_domain(*task.domain, rows,
                                                column_of(rows.columns, first_of(task.context)))};
    }
    if (!may_repeat || (size_of(task.context) > 1 && task.cost_per_row < worth_sorting))
      return {total_by_routes(task, rows), {}};
    const JoinRows contexts = only_columns(rows, task.context);
    const RowGroups equal = group_rows(contexts, contexts.width);
    return {total_by_routes(task, with_words(contexts, pick_rows(contexts, equal.firsts()))),
            groups_of_rows(equal, rows.count)};
  }

  // Listing.

  // `agenda` has the branches that are still to be listed for these rows. A kept variable that the
  // rows then lack belongs to an optional part without a match.
  void list(const JoinBatch &batch, std::vector<Branch> agenda) {
    if (batch.rows.count == 0) return;
    if (agenda.empty()) {
      groups_.add(tester_, batch.rows, batch.totals);
      return;
    }
    const Branch next = agenda.back();
    agenda.pop_back();
    if (next.kind == PART_OPTIONAL)
      list(pick_batch(batch, rows_where(total(*next.task, batch.rows), batch.rows.count, false)),
           agenda);
    each_extension(*next.task, batch.rows, [&](const Route &route, int32_t, Extension extension) {
      make_due_tables(route, extension, true);
      std::vector<Branch> later = agenda;
      for (const Branch &branch : take_factors(route, batch.rows, true, extension).listed)
        later.push_back(branch);
      list_children(route, extension, batch, later);
    });
  }

  void list_children(const Route &route, const Extension &extension, const JoinBatch &parents,
                     const std::vector<Branch> &agenda) {
    ElementSet live = groups_.kept();
    double cost = 0;
    for (const Branch &branch : agenda) {
      live |= branch.task->context;
      cost += branch.task->cost_per_row;
    }
    live &= parents.rows.columns | variables_of(route);
    const ElementSet nodes = parents.rows.told_apart_by | (variables_of(route) & ~shape_.edges());
    const bool merges = cost > worth_sorting && (nodes & ~with_ends(live)) != 0;

    Merger merger;
    auto list_merged = [&] {
      const Batch merged = merger.take();
      list({{merged.rows, live, live & ~shape_.edges()}, merged.totals, {}}, agenda);
    };
    each_tile(route, extension, parents.rows, true, live, [&](JoinBatch children) {
      multiply_totals(children.totals, PART_MATCH, parents.totals, {children.parents});
      children.parents = {};
      if (!merges) {
        list(children, agenda);
        return;
      }
      merger.add({only_columns(children.rows, live), children.totals});
      if (merger.least_size() >= most_rows_merged) list_merged();
    });
    list_merged();
  }

  Program &program_;
  const JoinShape &shape_;
  JoinGroups &groups_;
  Tester tester_;
  std::map<const Task *, Table> tables_;
};

}  // namespace

Result try_join(Program &program) {
  const std::optional<JoinShape> shape = JoinShape::of(program.pattern);
  if (!shape) return nullptr;
  // Without aggregates, a join gains only by intersecting lists, and only far from a few keys.
  if (program.pattern.rows != ROWS_COUNTED && (!shape->has_cycle() || is_local(program, *shape)))
    return nullptr;
  for (const Pattern::Field &field : program.pattern.fields)
    if (shape->variable_of(field) == NO_ELEMENT) return nullptr;

  const JoinOutline outline = outline_join(program, *shape);
  FoundGroups found;
  for (size_t run = 0;; run++) {
    JoinGroups groups(outline, *shape, run);
    const JoinPlan plan = plan_join(program, *shape, groups.kept(), groups.measured());
    Join join(program, *shape, groups);
    join.run(*plan.root);
    program.check_comparisons(join.tester());
    groups.finish(found);
    if (run + 1 >= outline.distinct_fields.size())
      return write_join(program, join.tester(), outline, found, plan.root->routes[0].node);
  }
}

}  // namespace gpugraph::patterns
