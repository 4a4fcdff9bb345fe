// Answering a pattern by a search of its states: the matches that a selector keeps, or one match
// for each distinct row.
#pragma once

#include "operators/patterns/answer.h"

namespace gpugraph::patterns {

struct Wish {
  PathSelector selector;
  int64_t k;
  ElementSet kept;  // matches are chosen for each combination of these
  int first, last;  // the nodes that are bound first and last
};

// Unless all modes are WALK and the wish is for one match, the pattern must be one path that is
// followed from end to end, and those ends must be what is kept.
void select_matches(const Program &program, const Machine &machine, const Wish &wish,
                    Answer &answer);

// Throws 22004 or 22023 if an edge that passes its own conditions has a cost that is NULL, negative
// or NaN. May wait for the device.
void check_costs(Program &program);

}  // namespace gpugraph::patterns
