// Lawler's method, of which Yen's is the case for paths without cycles. It runs on the host.
//
// Paths are built backwards from the goal. The paths that end with a given suffix are a set, whose
// best member is found by a search that avoids what the suffix has used. The rest of the set falls
// into smaller sets, one for each transition by which a path may branch off that member.
//
// Costs are counted as detours from the best ways that the device has found. So a set's own detours
// bound its cost, most sets are never searched, and a search mostly goes straight to the start.
//
// A best member may still cross itself, as when a group must repeat several times. It is then no
// result, but its set is divided all the same. Only then can the time grow exponentially; finding a
// path that keeps to both a pattern and a mode is NP-hard in general.
#include "operators/patterns/ranking.h"

#include <algorithm>
#include <queue>
#include <unordered_set>

namespace gpugraph::patterns {
namespace {

constexpr size_t most_suffixes = size_t{1} << 24;
constexpr size_t steps_per_batch = size_t{1} << 18;
constexpr int64_t no_suffix = -1;

// The nodes or the edges that a suffix has used.
class Used {
 public:
  Used(const Program &program, Node end)
      : program_(program),
        mode_(program.steps.back().mode),
        end_(node_key(program.steps.back().key_type, end)) {
    if (mode_ == MODE_ACYCLIC) keys_.insert(end_);
  }

  bool allows(const Transition &transition) const {
    if (!counts(transition)) return true;
    // A SIMPLE path that has come back to its end must begin there.
    return keys_.count(key_of(transition)) == 0 && (mode_ != MODE_SIMPLE || keys_.count(end_) == 0);
  }

  void add(const Transition &transition) {
    if (counts(transition)) keys_.insert(key_of(transition));
  }

 private:
  static uint64_t node_key(int type, Node node) { return static_cast<uint64_t>(type) << 32 | node; }

  bool counts(const Transition &transition) const {
    return mode_ != MODE_WALK && program_.steps[transition.step].kind == Step::Kind::edge;
  }

  uint64_t key_of(const Transition &transition) const {
    if (mode_ != MODE_TRAIL)
      return node_key(program_.steps[transition.step].from_key_type, transition.from_node);
    return static_cast<uint64_t>(program_.labels[transition.label].input) << 32 | transition.edge;
  }

  const Program &program_;
  PathMode mode_;
  uint64_t end_;
  std::unordered_set<uint64_t> keys_;
};

// A transition, and what comes after it.
struct Suffix {
  const Transition *first;
  int64_t rest;
};

struct Queued {
  double detour;
  int64_t suffix;

  // Among equals the newest comes first, so that a search keeps to its way.
  bool operator<(const Queued &other) const {
    return detour != other.detour ? detour > other.detour : suffix < other.suffix;
  }
};

struct Completion {
  double detour = INFINITY;
  RankedPath backwards;
};

// The best way to a state that uses nothing which is used already, by Dijkstra's method.
Completion complete(Transitions &transitions, State state, const Used &used) {
  std::vector<Suffix> suffixes;
  std::priority_queue<Queued> queue;
  std::unordered_set<State> seen{state};
  Queued at{0, no_suffix};
  while (state != no_state) {
    for (const int32_t is_best : {0, 1})
      for (const Transition &each : transitions.into(state)) {
        if (each.is_best != is_best || seen.count(each.from) != 0 || !used.allows(each)) continue;
        queue.push({at.detour + each.detour, static_cast<int64_t>(suffixes.size())});
        suffixes.push_back({&each, at.suffix});
      }
    if (suffixes.size() > most_suffixes) throw too_many_matches();
    if (seen.size() % default_grain == 0) check_cancelled();
    do {
      if (queue.empty()) return {};
      at = queue.top();
      queue.pop();
      state = suffixes[at.suffix].first->from;
    } while (!seen.insert(state).second);
  }
  Completion found{at.detour, {}};
  for (int64_t i = at.suffix; i != no_suffix; i = suffixes[i].rest)
    found.backwards.push_back(suffixes[i].first);
  std::reverse(found.backwards.begin(), found.backwards.end());
  return found;
}

class Ranker {
 public:
  Ranker(const Ranking &ranking, const Goal &goal) : ranking_(ranking), goal_(goal) {}

  bool run(const std::function<void(const RankedPath &)> &found) {
    queue_.push({0, no_suffix});
    for (int64_t count = 0; count < ranking_.most_paths;) {
      check_cancelled();
      if (queue_.empty() || queue_.top().detour > most_detour_)
        return goal_.cost + most_detour_ < ranking_.horizon || ranking_.horizon == INFINITY;
      const Queued set = queue_.top();
      queue_.pop();
      if (goal_.cost + set.detour >= ranking_.horizon) return false;

      Used used(ranking_.program, goal_.end);
      RankedPath path;
      for (int64_t i = set.suffix; i != no_suffix; i = suffixes_[i].rest) {
        used.add(*suffixes_[i].first);
        path.push_back(suffixes_[i].first);
      }
      const Completion best = complete(ranking_.transitions, start_of(set.suffix), used);
      const double detour = detour_of(set.suffix) + best.detour;
      if (detour > set.detour) {
        if (detour < INFINITY) queue_.push({detour, set.suffix});
      } else if (divide(set.suffix, best.backwards, used)) {
        path.insert(path.begin(), best.backwards.rbegin(), best.backwards.rend());
        found(path);
        count++;
        if (ranking_.only_ties) most_detour_ = detour;
      }
    }
    return true;
  }

 private:
  State start_of(int64_t suffix) const {
    return suffix == no_suffix ? goal_.state : suffixes_[suffix].first->from;
  }

  double detour_of(int64_t suffix) const { return suffix == no_suffix ? 0 : detours_[suffix]; }

  int64_t extend(int64_t suffix, const Transition &transition) {
    if (suffixes_.size() == most_suffixes) throw too_many_matches();
    detours_.push_back(detour_of(suffix) + transition.detour);
    suffixes_.push_back({&transition, suffix});
    return static_cast<int64_t>(suffixes_.size()) - 1;
  }

  // Queues the sets that branch off a set's best member. Returns whether that keeps to the mode.
  bool divide(int64_t suffix, const RankedPath &backwards, Used &used) {
    for (const Transition *taken : backwards) {
      for (const Transition &other : ranking_.transitions.into(start_of(suffix)))
        if (&other != taken && detour_of(suffix) + other.detour <= most_detour_ &&
            used.allows(other)) {
          const int64_t branch = extend(suffix, other);
          queue_.push({detours_[branch], branch});
        }
      if (!used.allows(*taken)) return false;
      used.add(*taken);
      suffix = extend(suffix, *taken);
    }
    return true;
  }

  const Ranking &ranking_;
  Goal goal_;
  std::vector<Suffix> suffixes_;
  std::vector<double> detours_;  // by suffix
  std::priority_queue<Queued> queue_;
  double most_detour_ = INFINITY;
};

}  // namespace

bool rank_paths(const Ranking &ranking, const Goal &goal,
                const std::function<void(const RankedPath &)> &found) {
  return Ranker(ranking, goal).run(found);
}

void PathBatch::add(const RankedPath &path) {
  for (const Transition *each : path) steps_.push_back(*each);
  ends_.push_back(steps_.size());
  if (steps_.size() >= steps_per_batch) flush();
}

void PathBatch::flush() {
  const Array<Entry> on_device(static_cast<int64_t>(steps_.size()));
  std::vector<Entry> entries;
  for (size_t end : ends_)
    for (const size_t first = entries.size(); entries.size() < end;) {
      const size_t i = entries.size();
      const Transition &step = steps_[i];
      Entry entry = Machine::after(i == first ? Entry{} : entries.back(),
                                   i == first ? machine_.root : on_device.data() + i - 1,
                                   program_.steps[step.step], step.step);
      entry.node = step.node;
      entry.edge = step.edge;
      entry.label = step.label;
      entries.push_back(entry);
    }
  on_device.copy_from(entries.data());
  backend::synchronize();
  answer_.add(addresses_of({on_device}));
  steps_.clear();
  ends_.clear();
}

}  // namespace gpugraph::patterns
