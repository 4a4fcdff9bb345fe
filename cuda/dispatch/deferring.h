// The steps of a call that concern pending changes. They come before those of call.h.
//
// A merge may bring its rows as arguments named `changed`, one for each column and NULL for an
// absent one, in place of the upload `rows`. The rows are then left pending where they can be.
#pragma once

#include "dispatch/versions.h"

namespace gpugraph {

// The rows of a shared copy that pass a condition, whether or not it has pending changes.
Result filter_of(const Object &copy, Program program);

// Replaces each ARGUMENT_COPY that came with a condition by its filter.
void apply_conditions(Arguments &arguments);

// As run_call, for arguments that may have pending changes. Throws SQLSTATE_NOT_MERGED if there is
// no memory to merge them.
Result run_or_defer(const Operation &operation, Arguments arguments);

}  // namespace gpugraph
