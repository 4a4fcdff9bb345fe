// Numbering inputs, and choosing the one that holds a joint form. See joint_forms.h.
#include "keys/joint_forms.h"

namespace gpugraph {
namespace {

// It is a form, so that the copies of an input that share their forms share it too.
struct Serial {
  uint64_t number;
};

std::atomic<uint64_t> last_serial;

}  // namespace

Partners partners_of(const std::vector<const Input *> &inputs, int variant) {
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

}  // namespace gpugraph
