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

  template <class Form, class Variant, class Patch>
  void inherit(const Input &base, Variant variant, int patience, Patch patch) const {
    forms_->inherit<Form>(*base.forms_, static_cast<int>(variant), patience, patch);
  }

  int64_t bytes() const final {
    return footprint(nodes.entries, nodes.keys, dictionary.words, dictionary.offsets) +
           content_bytes() + forms_->bytes();
  }
  // A request may be using the forms through a clone.
  bool shed() final { return forms_.use_count() == 1 && forms_->clear(); }

 protected:
  // The footprint of the arrays that the kind of input adds.
  virtual int64_t content_bytes() const = 0;

 private:
  std::shared_ptr<Forms> forms_ = std::make_shared<Forms>();
};

// A map relation as it stays on the device. Keys are held in the order of their `idx`.
struct Map : Input {
  Array<int64_t> stored_numbers;  // ascending; empty if the numbers are 0, 1, 2 and so on
  Array<int64_t> counts;          // empty if each key occurs once

  std::unique_ptr<Input> clone() const override { return std::make_unique<Map>(*this); }

 protected:
  int64_t content_bytes() const override { return footprint(stored_numbers, counts); }
};

// A joint form is derived from several inputs together. Each input gets a serial number when it
// first takes part in such a form, and the input with the highest number holds the form. An input
// that changes is replaced by a younger input, so no input collects the forms of partners that came
// and went after it.
//
// Partners identifies a list of inputs, in their order, together with a variant of a form.
struct Partners {
  std::vector<uint64_t> serials;  // the variant, and then each input's serial number
  const Input *youngest = nullptr;
  int hash = 0;
};

// The serial number is itself a form, so clones of an input, which share their forms, share it too.
struct Serial {
  uint64_t number;
};

inline Partners partners_of(const std::vector<const Input *> &inputs, int variant) {
  static std::atomic<uint64_t> last_serial;
  Partners partners{{static_cast<uint64_t>(variant)}};
  uint64_t highest = 0, hash = mix(variant);
  for (const Input *input : inputs) {
    uint64_t serial = input->derived<Serial>([] { return Serial{++last_serial}; }).number;
    partners.serials.push_back(serial);
    hash = mix(hash + serial);
    if (serial > highest) partners.youngest = input;
    highest = greater(highest, serial);
  }
  partners.hash = static_cast<int>(hash & INT32_MAX);
  return partners;
}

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
