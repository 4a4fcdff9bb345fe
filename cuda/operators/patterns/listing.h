// Finding every match of a pattern, by extending partial matches a tile at a time.
#pragma once

#include "operators/patterns/answer.h"

namespace gpugraph::patterns {

// Stops early once the answer is full.
void list_matches(Program &program, Machine machine, Answer &answer);

}  // namespace gpugraph::patterns
