// From a condition's program to a tree of clauses, and from that tree to the steps of an EdgeTest.
#include "conditions/condition.h"

namespace gpugraph {
namespace {

void require(bool is_well_formed) {
  if (!is_well_formed) throw Error(sqlstate::internal, "the condition is malformed");
}

class Parser {
 public:
  Parser(const Program &program, int64_t columns) : program_(program), columns_(columns) {}

  Clause parse() {
    while (words_left() > 0) {
      const auto kind = static_cast<ConditionStep>(number_within(CONDITION_TEST, CONDITION_OR));
      results_.push_back(kind == CONDITION_TEST ? Parsed{test(), 0} : combination(kind));
    }
    require(results_.size() == 1);
    return std::move(results_[0].clause);
  }

 private:
  struct Parsed {
    Clause clause;
    int depth;
  };

  int64_t words_left() const { return static_cast<int64_t>(program_.size() - position_); }

  int64_t number_within(int64_t least = INT64_MIN, int64_t greatest = INT64_MAX) {
    require(words_left() > 0 && program_[position_] >= least && program_[position_] <= greatest);
    return program_[position_++];
  }

  WideValue value(int words) { return {number_within(), words == 2 ? number_within() : 0}; }

  Clause test() {
    Clause clause{CONDITION_TEST, {}};
    clause.column = static_cast<int>(number_within(0, columns_ - 1));
    clause.words = static_cast<int>(number_within(1, lesser<int64_t>(2, columns_ - clause.column)));
    clause.accepts_null = number_within(0, 1) != 0;
    for (int64_t left = number_within(0, INT32_MAX); left > 0; left--) {
      const ValueRange range{value(clause.words), value(clause.words)};
      require(!(range.greatest < range.least));
      require(clause.ranges.empty() || clause.ranges.back().greatest < range.least);
      clause.ranges.push_back(range);
    }
    return clause;
  }

  Parsed combination(ConditionStep kind) {
    const auto first = results_.end() - number_within(0, static_cast<int64_t>(results_.size()));
    Parsed combined{{kind, {}}, 1};
    for (auto part = first; part != results_.end(); ++part) {
      combined.clause.parts.push_back(std::move(part->clause));
      combined.depth = greater(combined.depth, part->depth + 1);
    }
    require(combined.depth <= MAX_CONDITION_DEPTH);
    results_.erase(first, results_.end());
    return combined;
  }

  const Program &program_;
  int64_t columns_;
  size_t position_ = 0;
  std::vector<Parsed> results_;
};

// Steps are made from the last to the first, so that each knows where its outcomes lead.
struct Compiler {
  const AttributeViews &attributes;
  CompiledTest &compiled;

  // Returns the clause's first step.
  int32_t compile(const Clause &clause, int32_t if_true, int32_t if_false) {
    if (clause.kind == CONDITION_TEST) return add_step(clause, if_true, if_false);
    const bool is_and = clause.kind == CONDITION_AND;
    int32_t rest = is_and ? if_true : if_false;
    for (auto part = clause.parts.rbegin(); part != clause.parts.rend(); ++part)
      rest = is_and ? compile(*part, rest, if_false) : compile(*part, if_true, rest);
    return rest;
  }

  int32_t add_step(const Clause &test, int32_t if_true, int32_t if_false) {
    const auto count = static_cast<int32_t>(test.ranges.size());
    const AttributeView *words = &attributes.columns[Attributes::first_extra + test.column];
    compiled.steps.push_back({{words[0], test.words == 2 ? words[1].words : nullptr},
                              count == 1 ? test.ranges[0] : ValueRange{},
                              static_cast<int32_t>(compiled.lists.size()),
                              count,
                              test.accepts_null ? if_true : if_false,
                              if_true,
                              if_false});
    if (count > 1)
      compiled.lists.insert(compiled.lists.end(), test.ranges.begin(), test.ranges.end());
    return static_cast<int32_t>(compiled.steps.size()) - 1;
  }
};

}  // namespace

Filter::Filter(const SharedCopy &copy, Program program)
    : copy(copy),
      program(std::move(program)),
      condition(Parser(this->program, copy.attribute_columns()).parse()) {}

CompiledTest compile_test(const Clause &condition, const AttributeViews &attributes) {
  CompiledTest compiled;
  compiled.first =
      Compiler{attributes, compiled}.compile(condition, EdgeTest::passes, EdgeTest::fails);
  return compiled;
}

EdgeTest Filter::edge_test() const {
  // A condition's columns are counted from the first after the properties.
  Attributes attributes = copy.attributes();
  const auto properties = attributes.columns.begin() + Attributes::first_extra;
  attributes.columns.erase(properties, properties + copy.property_count());
  const CompiledTest compiled = compile_test(condition, views_of(attributes));
  EdgeTest test;
  test.first = compiled.first;
  if (test.first < 0) return test;
  if (!compiled.lists.empty()) test.lists = to_device(compiled.lists);
  test.steps = to_device(compiled.steps);
  return test;
}

}  // namespace gpugraph
