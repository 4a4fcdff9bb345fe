// Advancing a frontier on CPU threads. Include frontier.h, not this.
//
// A thread gathers the items that join, and reserves their places a batch at a time. A level is
// split by item, or by edge if it has a hub. One with few edges stays on the calling thread.
#pragma once

#include <algorithm>
#include <type_traits>

#include "primitives/frontier_state.h"
#include "primitives/scan.h"
#include "primitives/search.h"

namespace gpugraph::detail {

// A thread takes at least about this many edges at a time.
constexpr int64_t least_task_edges = 1024;

// In a wide level a thread takes more edges at a time, or the threads would queue for the tally.
inline int64_t task_edges(const Frontier &frontier) {
  return std::clamp(frontier.edges() / (int64_t{32} * backend::thread_count()), least_task_edges,
                    16 * least_task_edges);
}

// One thread's joins. They reach the frontier at the latest when it is destroyed.
template <class Rule>
class Stage {
 public:
  Stage(const FrontierQueues &queues, int32_t level, const Rule &rule)
      : queues_(queues), level_(level), rule_(rule) {}
  Stage(const Stage &) = delete;
  ~Stage() { flush(); }

  bool is_halted() const { return atomic_load(queues_.tally_of(level_).halted) != 0; }
  // Whether this thread halted the search. Unlike is_halted(), this reads no shared memory.
  bool has_halted_search() const { return has_halted_; }

  void add(Join join) {
    if (join.kind == Join::Kind::none) return;
    if (join.kind == Join::Kind::halt) {
      atomic_store(queues_.tally_of(level_).halted, 1U);
      has_halted_ = true;
    } else if (join.kind == Join::Kind::later) {
      items_[capacity - ++piled_] = join.item;
    } else {
      items_[joined_++] = join.kind == Join::Kind::next ? join.item : ~join.item;
    }
    if (joined_ + piled_ == capacity) flush();
  }

 private:
  static constexpr uint32_t capacity = 1024;

  [[gnu::noinline]] void flush() {
    if (piled_ > 0)
      memcpy(queues_.pile + atomic_add(queues_.counters->piled, piled_), items_ + capacity - piled_,
             piled_ * sizeof(Node));
    if (joined_ > 0) flush_joined();
    joined_ = piled_ = 0;
  }

  void flush_joined() {
    LevelTally &tally = queues_.tally_of(level_);
    uint64_t edges = 0, repeated = 0;
    uint32_t widest = 0;
    for (uint32_t i = 0; i < joined_; i++) {
      bool again = items_[i] < 0;
      items_[i] = again ? ~items_[i] : items_[i];
      auto degree = static_cast<uint32_t>(
          lesser<int64_t>(rule_.degree(items_[i]), LevelTally::widest_counted));
      edges += degree;
      repeated += again ? degree : 0;
      widest = greater(widest, degree);
    }
    uint32_t first = atomic_add(tally.items, joined_);
    atomic_add(tally.edges, edges);
    if (repeated > 0) atomic_add(tally.repeated_edges, repeated);
    for (uint32_t seen = atomic_load(tally.widest); seen < widest;)
      seen = atomic_compare_swap(tally.widest, seen, widest);
    memcpy(queues_.items_of(level_) + first, items_, joined_ * sizeof(Node));
  }

  FrontierQueues queues_;
  int32_t level_;
  const Rule &rule_;
  uint32_t joined_ = 0, piled_ = 0;
  bool has_halted_ = false;
  // The next level's items from the front, as ~item if they join again. The pile's from the back.
  Node items_[capacity];
};

template <class Rule, class JoinOf>
void stage_joins(const Frontier &frontier, const Rule &rule, int64_t count, const JoinOf &join_of) {
  for_each_range(count, default_grain, [&](int64_t first, int64_t last) {
    Stage<Rule> stage(frontier.queues(), frontier.level() + 1, rule);
    if (stage.is_halted()) return;
    for (int64_t i = first; i < last; i++) stage.add(join_of(i));
  });
}

template <class Rule, class = void>
constexpr bool can_look_ahead = false;
template <class Rule>
constexpr bool can_look_ahead<Rule, std::void_t<decltype(&Rule::is_promising)>> = true;

// One thread's edges. They are relaxed at the latest when it is destroyed.
//
// Relaxing branches on what it reads, and a wrong guess keeps the processor from starting the next
// read, so cache misses would follow one another. A batch of items therefore has its edges fetched
// first, then sifted without a branch, and only then relaxed.
template <class Rule>
class EdgeBatch {
 public:
  using Visit = decltype(std::declval<const Rule &>().visit(no_node));

  EdgeBatch(const Frontier &frontier, const Rule &rule)
      : level_(frontier.level() + 1), rule_(rule), stage_(frontier.queues(), level_, rule) {}
  ~EdgeBatch() { flush(); }

  bool is_halted() const { return stage_.is_halted(); }

  void add(const Visit &visit, Offset first, Offset last) {
    if constexpr (can_look_ahead<Rule>) {
      for (; first < last; first += run_edges) {
        const Offset end = lesser(last, first + run_edges);
        rule_.prefetch_edges(first, end);
        runs_[run_count_++] = {visit, first, end, 0};
        if (run_count_ == most_runs) flush();
      }
    } else {
      for (Offset edge = first; edge < last; edge++) stage_.add(rule_.relax(visit, edge, level_));
    }
  }

  // Flattened for the same reason as flush().
  [[gnu::flatten]] void add_items(const Node *first, const Node *last) {
    for (const Node *item = first; item < last; item++) {
      const Visit visit = rule_.visit(*item);
      add(visit, visit.first, visit.first + visit.count);
    }
  }

 private:
  static constexpr int most_runs = 32;
  static constexpr int run_edges = 64;

  struct Run {
    Visit visit;
    Offset first;
    Offset last;
    uint64_t promising;  // a bit for each edge
  };

  // A rule's functions may be too long for the compiler to inline them unasked, because of branches
  // that few searches take. The calls then cost a search of a grid a fifth of its time.
  [[gnu::flatten, gnu::noinline]] void flush() {
    if constexpr (can_look_ahead<Rule>) {
      if (stage_.has_halted_search()) run_count_ = 0;
      for (int i = 0; i < run_count_; i++) runs_[i].promising = sift(runs_[i]);
      for (const Run *run = runs_; run < runs_ + run_count_; run++)
        for (uint64_t bits = run->promising; bits != 0; bits &= bits - 1)
          stage_.add(rule_.relax(run->visit, run->first + __builtin_ctzll(bits), level_));
      run_count_ = 0;
    }
  }

  uint64_t sift(const Run run) const {
    uint64_t bits = 0;
    for (Offset edge = run.first; edge < run.last; edge++)
      bits |= uint64_t{rule_.is_promising(run.visit, edge, level_)} << (edge - run.first);
    return bits;
  }

  int32_t level_;
  const Rule &rule_;
  Stage<Rule> stage_;
  int run_count_ = 0;
  Run runs_[most_runs];
};

template <class Rule>
void split_by_item(const Frontier &frontier, const Rule &rule) {
  const Node *items = frontier.queues().items_of(frontier.level());
  const int64_t count = frontier.tally().items;
  const int64_t grain = divide_up(count * task_edges(frontier), count + frontier.edges());
  for_each_range(count, grain, [&](int64_t first, int64_t last) {
    EdgeBatch<Rule> batch(frontier, rule);
    if (!batch.is_halted()) batch.add_items(items + first, items + last);
  });
}

template <class Rule>
void split_by_edge(const Frontier &frontier, const Rule &rule) {
  const Array<Node> items = frontier.items();
  const Array<Offset> starts =
      offsets_from_sizes(items.size(), [&](int64_t i) { return rule.visit(items[i]).count; });
  for_each_range(starts[items.size()], task_edges(frontier), [&](int64_t first, int64_t last) {
    EdgeBatch<Rule> batch(frontier, rule);
    if (batch.is_halted()) return;
    for (int64_t i = lower_bound(starts, 0, items.size(), first + 1) - 1; starts[i] < last; i++) {
      const auto visit = rule.visit(items[i]);
      batch.add(visit, visit.first + greater<int64_t>(first - starts[i], 0),
                visit.first + lesser(visit.count, lesser(last, starts[i + 1]) - starts[i]));
    }
  });
}

// Whether one item would keep its thread busy long after the others have finished.
inline bool has_hub(const Frontier &frontier) {
  const int64_t widest = frontier.tally().widest;
  return widest > 4 * least_task_edges && (widest == LevelTally::widest_counted ||
                                           widest * 8 * backend::thread_count() > frontier.edges());
}

template <class Rule>
void take_levels(Frontier &frontier, const Rule &rule, Stride stride) {
  do {
    if (has_hub(frontier)) {
      split_by_edge(frontier, rule);
    } else {
      split_by_item(frontier, rule);
    }
    frontier.turn();
  } while (--stride.levels > 0 && !frontier.empty() && !frontier.halted() &&
           frontier.edges() <= lesser(stride.edges, least_task_edges));
}

}  // namespace gpugraph::detail
