// Finding a join's variables, and which of them depend on each other. See join_shape.h.
#include "operators/patterns/join_shape.h"

#include <algorithm>
#include <numeric>

namespace gpugraph::patterns {

std::optional<JoinShape> JoinShape::of(const Pattern &pattern) {
  for (const Pattern::Link &link : pattern.links)
    if (link.repeats) return std::nullopt;
  for (const Pattern::Path &path : pattern.paths)
    if (path.mode != MODE_WALK || path.selector != SELECT_ALL) return std::nullopt;
  for (const Pattern::Part &part : pattern.parts)
    if (part.kind == PART_TESTED) return std::nullopt;
  JoinShape shape(pattern);
  shape.merge_equal_nodes();
  if (!shape.nest_parts()) return std::nullopt;
  shape.tie_variables();
  for (const Part &part : shape.parts_)
    if (part.own == 0) return std::nullopt;
  return shape;
}

JoinShape::JoinShape(const Pattern &pattern)
    : pattern_(&pattern), variables_(pattern.elements.size()), parts_(pattern.parts.size()) {
  std::iota(variables_.begin(), variables_.end(), 0);
}

// A part may make its own node one with any other, but not two nodes of other parts.
void JoinShape::merge_equal_nodes() {
  for (const Pattern::Condition &each : pattern_->conditions) {
    if (!each.clause.equates_keys()) continue;
    const int a = variable(each.clause.left.element), b = variable(each.clause.right.element);
    if (pattern_->elements[greater(a, b)].part == each.part)
      std::replace(variables_.begin(), variables_.end(), greater(a, b), lesser(a, b));
  }
}

bool JoinShape::nest_parts() {
  std::vector<uint64_t> needed(parts_.size());  // by part: a bit for each part that it mentions
  for (const Pattern::Condition &each : pattern_->conditions)
    for (const int element : Members{each.elements})
      needed[each.part] |= only(pattern_->elements[element].part);
  for (int part = 1; part < static_cast<int>(parts_.size()); part++) {
    uint64_t others = (needed[part] | only(pattern_->parts[part].parent)) & ~only(part);
    parts_[part].parent = 63 - __builtin_clzll(others);
    for (int around = part; around != 0; others &= ~only(around)) around = parts_[around].parent;
    if (others != 0) return false;
  }
  return true;
}

void JoinShape::tie_variables() {
  for (int element = 0; element < pattern_->element_count(); element++) {
    const Pattern::Element &own = pattern_->elements[element];
    if (variable(element) == element) parts_[own.part].own |= only(element);
    if (!own.is_edge) continue;
    edges_ |= only(element);
    parts_[own.part].ties.push_back(only(element) | ends_of(element));
  }
  for (const Pattern::Condition &each : pattern_->conditions) {
    ElementSet variables = 0;
    for (const int element : Members{each.elements}) variables |= only(variable(element));
    if (each.clause.equates_keys() && size_of(variables) == 1) continue;
    conditions_.push_back({&each, variables});
    parts_[each.part].ties.push_back(variables);
  }
  for (auto part = parts_.rbegin(); part != parts_.rend(); ++part) {
    part->all |= part->own;
    part->mentioned =
        std::accumulate(part->ties.begin(), part->ties.end(), part->all, std::bit_or<>());
    if (&*part == parts_.data()) break;
    parts_[part->parent].all |= part->all;
    parts_[part->parent].ties.push_back(part->mentioned);
  }
}

int JoinShape::variable_of(const Pattern::Field &field) const {
  const Pattern::Element &element = pattern_->elements[field.element];
  const ElementSet own = parts_[element.part].own;
  if (field.kind == FIELD_COUNT) return first_of((own & edges_) != 0 ? own & edges_ : own);
  return has(own, variable(field.element)) ? variable(field.element) : NO_ELEMENT;
}

int JoinShape::part_of(ElementSet open) const { return pattern_->elements[first_of(open)].part; }

ElementSet JoinShape::context_of(ElementSet open) const {
  const Part &part = parts_[part_of(open)];
  ElementSet context = open == part.all ? part.mentioned : 0;
  for (const ElementSet tie : part.ties)
    if ((tie & open) != 0) context |= tie;
  return context & ~open;
}

// A condition that mentions no variable of its own part is tested as the part begins.
std::vector<const Pattern::Condition *> JoinShape::conditions_at(ElementSet open,
                                                                 ElementSet bound) const {
  const int part = part_of(open);
  std::vector<const Pattern::Condition *> found;
  for (const Tested &each : conditions_)
    if (each.condition->part == part && (each.variables & open & ~bound) == 0 &&
        ((each.variables & bound) != 0 || open == parts_[part].all))
      found.push_back(each.condition);
  return found;
}

std::vector<ElementSet> JoinShape::split(ElementSet left, int part) const {
  std::vector<ElementSet> sets;
  while (left != 0) {
    ElementSet set = only(first_of(left));
    for (ElementSet before = 0; before != set;) {
      before = set;
      for (const ElementSet tie : parts_[part].ties)
        if ((tie & set) != 0) set |= tie & left;
    }
    sets.push_back(set);
    left &= ~set;
  }
  return sets;
}

}  // namespace gpugraph::patterns
