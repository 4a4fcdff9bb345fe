// What every relation becomes on the device: some keys, and what it says about each of them.
#pragma once

#include "keys/forms.h"
#include "keys/key_map.h"
#include "keys/words.h"

namespace gpugraph {

struct Input : Object {
  KeyMap nodes;
  // For uuid and text: the keys themselves, ascending, while `nodes` has their codes. Operators
  // leave it alone; see key_codes.h.
  Words dictionary;

  // Shares the arrays and the forms.
  virtual std::unique_ptr<Input> clone() const = 0;

  // See Forms. `variant` is a number or an enum.
  template <class Form, class Variant, class Build>
  const Form &derived(Variant variant, Build build) const {
    return forms_->get<Form>(static_cast<int>(variant), build);
  }
  template <class Form, class Build>
  const Form &derived(Build build) const {
    return forms_->get<Form>(0, build);
  }
  template <class Form, class Variant = int>
  const Form *derived_if_built(Variant variant = {}) const {
    return forms_->find<Form>(static_cast<int>(variant));
  }

  int64_t bytes() const final {
    return footprint(nodes.entries, nodes.keys, dictionary.words, dictionary.offsets) +
           content_bytes() + forms_->bytes();
  }
  bool shed() final { return forms_->clear(); }

 protected:
  // The footprint of the arrays that the kind of input adds.
  virtual int64_t content_bytes() const = 0;

 private:
  std::shared_ptr<Forms> forms_ = std::make_shared<Forms>();
};

}  // namespace gpugraph
