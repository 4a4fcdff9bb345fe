// What operators derive from an input, such as a graph's transpose. A form is built by the first
// request that asks for it, and is then kept for all.
//
// A form is found by its C++ type, and by a number where that type has variants, such as one for
// each direction. So give each form a struct of its own. It must hold positions and never keys: the
// same forms serve an input whose keys have been given other codes (see key_codes.h).
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <typeindex>

namespace gpugraph {

class Forms {
 public:
  // The reference lasts as long as the request. Under nvcc, `build` must call a named function to
  // launch kernels.
  template <class Form, class Build>
  const Form &get(int variant, Build build) {
    return *static_cast<const Form *>(find_or_build(
        {typeid(Form), variant}, [&] { return std::shared_ptr<void>(new Form(build())); }));
  }

  // Null unless it has been built.
  template <class Form>
  const Form *find(int variant) {
    return static_cast<const Form *>(find({typeid(Form), variant}));
  }

  int64_t bytes() const { return bytes_; }

  // Returns whether that freed any memory. No request may be using a form.
  bool clear();

 private:
  using Name = std::pair<std::type_index, int>;

  const void *find(Name name);
  const void *find_or_build(Name name, const std::function<std::shared_ptr<void>()> &build);

  std::mutex mutex_;
  std::condition_variable build_ended_;
  std::map<Name, std::shared_ptr<void>> forms_;  // null while a request is building it
  std::atomic<int64_t> bytes_{0};
};

}  // namespace gpugraph
