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

  // Keeps patch(old form) if `base`, which a merge has replaced, has that form. A form is dropped
  // instead once it has followed `patience` merges without a get(). All versions of a form share
  // that count, since a transaction with writes of its own uses a version that no later merge
  // starts from.
  template <class Form, class Patch>
  void inherit(Forms &base, int variant, int patience, Patch patch) {
    const Name name{typeid(Form), variant};
    const Kept old = base.kept(name);
    if (old.form == nullptr || *old.idle_merges >= patience) return;
    ++*old.idle_merges;
    auto build = [&] {
      return std::shared_ptr<void>(new Form(patch(*static_cast<const Form *>(old.form.get()))));
    };
    find_or_build(name, build, old.idle_merges);
  }

  // Null unless it has been built.
  template <class Form>
  const Form *find(int variant) {
    return static_cast<const Form *>(kept({typeid(Form), variant}).form.get());
  }

  int64_t bytes() const { return bytes_; }

  // Returns whether that freed any memory. No request may be using a form.
  bool clear();

 private:
  using Name = std::pair<std::type_index, int>;
  using Count = std::shared_ptr<std::atomic<int>>;

  struct Kept {
    std::shared_ptr<void> form;  // null while a request is building it
    Count idle_merges;
  };

  Kept kept(Name name);
  const void *find_or_build(Name name, const std::function<std::shared_ptr<void>()> &build,
                            Count idle_merges = nullptr);

  std::mutex mutex_;
  std::condition_variable build_ended_;
  std::map<Name, Kept> forms_;
  std::atomic<int64_t> bytes_{0};
};

}  // namespace gpugraph
