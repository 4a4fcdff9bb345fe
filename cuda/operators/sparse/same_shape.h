// The rule for operators that multiply the rows of one features relation with those of another.
#pragma once

#include "graph/features.h"

namespace gpugraph {

// Throws 2202E, with the arguments' names. Features without a row fit any shape.
inline void require_same_shape(const Features &a, const char *a_name, const Features &b,
                               const char *b_name) {
  Shape a_shape = a.values.info.shape, b_shape = b.values.info.shape;
  if (a.nodes.size() > 0 && b.nodes.size() > 0 && !shapes_equal(a_shape, b_shape))
    throw Error(sqlstate::shape_mismatch,
                "features differ in shape: \"%s\" has %s, and \"%s\" has %s", a_name,
                shape_text(a_shape).c_str(), b_name, shape_text(b_shape).c_str());
}

}  // namespace gpugraph
