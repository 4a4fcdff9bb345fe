// Laying out tensors in the safetensors format: the header's length in 8 bytes, a JSON header, and
// the tensors' bytes without gaps. See https://github.com/huggingface/safetensors.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace gpugraph {

struct ElementType {
  const char *name;
  int64_t bytes;
};

// Names and notes are written as they are, so they must already be escaped for JSON.
class TensorFile {
 public:
  // Queues the work that writes a tensor at this address on the device. The address is aligned to
  // the largest power of two, up to 16, that divides the tensor's size.
  using Writer = std::function<void(uint8_t *)>;

  void add(const std::string &name, ElementType type, const std::vector<int64_t> &shape,
           Writer writer);
  void add_integers(const std::string &name, const std::vector<int64_t> &shape,
                    const std::function<void(int64_t *)> &writer);
  // Runs after all the writers, so that it may wait for what they found, and throw.
  void add_check(std::function<void()> check) { checks_.push_back(std::move(check)); }
  // For `__metadata__`.
  void note(const std::string &name, const std::string &text);

  // Padded, so that the data begins at a multiple of 64 in the file.
  std::string header() const;
  int64_t data_bytes() const;
  // `data` is aligned to 16 bytes.
  void write_data(uint8_t *data) const;

 private:
  struct Tensor {
    std::string description;
    int64_t bytes;
    Writer writer;
  };

  std::vector<Tensor> tensors_;  // in the order of their data
  std::vector<std::function<void()>> checks_;
  std::string notes_;
};

// "[1,2,3]"
std::string json_list(const std::vector<int64_t> &numbers);

}  // namespace gpugraph
