// Forms that are derived from several inputs together.
//
// Inputs are numbered as they are first used so, and the youngest holds the form. An input that
// changes is replaced by a younger one, so no input collects the forms of partners that came and
// went after it.
#pragma once

#include <vector>

#include "keys/input.h"

namespace gpugraph {

// Tells these inputs, in this order and for this variant of a form, from any others.
struct Partners {
  std::vector<uint64_t> serials;  // after the variant
  const Input *youngest = nullptr;
  int hash = 0;
};

Partners partners_of(const std::vector<const Input *> &inputs, int variant);

// As Input::derived, but returns a copy, which shares the form's arrays.
template <class Form, class Build>
Form derived_jointly(const std::vector<const Input *> &inputs, int variant, Build build) {
  struct Joint {
    std::vector<uint64_t> serials;
    Form form;
  };
  const Partners partners = partners_of(inputs, variant);
  const Joint &joint = partners.youngest->derived<Joint>(partners.hash, [&] {
    return Joint{partners.serials, build()};
  });
  // Other partners with the same hash may have come first.
  return joint.serials == partners.serials ? joint.form : build();
}

}  // namespace gpugraph
