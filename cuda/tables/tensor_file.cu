// Placing tensors in a file, and writing its header. The format allows no padding between tensors,
// so they are aligned by their order: those whose sizes are multiples of 16 come first, then those
// of 8, and so on.
#include "tables/tensor_file.h"

#include <algorithm>

namespace gpugraph {
namespace {

int alignment_bits(int64_t bytes) { return __builtin_ctzll(static_cast<uint64_t>(bytes) | 16U); }

}  // namespace

std::string json_list(const std::vector<int64_t> &numbers) {
  std::string text = "[";
  for (int64_t number : numbers) text += (text.size() > 1 ? "," : "") + std::to_string(number);
  return text + "]";
}

void TensorFile::add(const std::string &name, ElementType type, const std::vector<int64_t> &shape,
                     Writer writer) {
  int64_t bytes = type.bytes;
  for (int64_t size : shape) bytes *= size;
  auto place = std::find_if(tensors_.begin(), tensors_.end(), [&](const Tensor &other) {
    return alignment_bits(other.bytes) < alignment_bits(bytes);
  });
  std::string description =
      '"' + name + R"(":{"dtype":")" + type.name + R"(","shape":)" + json_list(shape);
  tensors_.insert(place, {description, bytes, std::move(writer)});
}

void TensorFile::add_integers(const std::string &name, const std::vector<int64_t> &shape,
                              const std::function<void(int64_t *)> &writer) {
  add(name, {"I64", sizeof(int64_t)}, shape,
      [writer](uint8_t *to) { writer(reinterpret_cast<int64_t *>(to)); });
}

void TensorFile::note(const std::string &name, const std::string &text) {
  notes_ += (notes_.empty() ? "\"" : ",\"") + name + "\":\"" + text + '"';
}

std::string TensorFile::header() const {
  constexpr size_t data_alignment = 64;
  std::string text = R"({"__metadata__":{)" + notes_ + "}";
  int64_t first = 0;
  for (const Tensor &tensor : tensors_) {
    text += "," + tensor.description;
    text += R"(,"data_offsets":)" + json_list({first, first + tensor.bytes}) + "}";
    first += tensor.bytes;
  }
  text += "}";
  return text.append(-(sizeof(uint64_t) + text.size()) % data_alignment, ' ');
}

int64_t TensorFile::data_bytes() const {
  int64_t bytes = 0;
  for (const Tensor &tensor : tensors_) bytes += tensor.bytes;
  return bytes;
}

void TensorFile::write_data(uint8_t *data) const {
  for (const Tensor &tensor : tensors_) {
    tensor.writer(data);
    data += tensor.bytes;
  }
  for (const auto &check : checks_) check();
}

}  // namespace gpugraph
