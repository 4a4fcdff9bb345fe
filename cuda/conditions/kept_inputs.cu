// Finding, keeping and dropping derived inputs. See kept_inputs.h.
#include "conditions/kept_inputs.h"

#include <array>
#include <set>

namespace gpugraph {
namespace {

// What an entry is taken to cost the host, besides its program. This bounds how many small inputs
// are kept.
constexpr int64_t entry_overhead = 4096;

// Guards every KeptInputs, and the two variables below. Inputs are freed under it, so that whoever
// finds nothing to shed also finds the memory free. Nothing allocates on the device under it.
std::mutex mutex;
std::set<KeptInputs *> all_kept;
// The hashes of recent programs. A new one overwrites another.
std::array<uint64_t, 1 << 15> recent;

int64_t host_bytes_of(const Program &program) {
  return entry_overhead + static_cast<int64_t>(program.size() * sizeof(int64_t));
}

}  // namespace

KeptInputs::KeptInputs() {
  std::lock_guard<std::mutex> guard(mutex);
  all_kept.insert(this);
}

KeptInputs::~KeptInputs() {
  std::lock_guard<std::mutex> guard(mutex);
  all_kept.erase(this);
  entries_.clear();
}

uint64_t KeptInputs::hash_of(const Program &program) const {
  uint64_t hash = seed_;
  for (int64_t word : program) hash = mix(hash + static_cast<uint64_t>(word));
  return hash;
}

KeptInputs::Entries::iterator KeptInputs::drop(Entries::iterator entry) {
  bytes_ -= entry->bytes;
  host_bytes_ -= host_bytes_of(entry->program);
  by_hash_.erase(entry->hash);
  return entries_.erase(entry);
}

std::shared_ptr<const Input> KeptInputs::find(const Program &program) {
  const uint64_t hash = hash_of(program);
  std::lock_guard<std::mutex> guard(mutex);
  auto found = by_hash_.find(hash);
  if (found == by_hash_.end() || found->second->program != program) return nullptr;
  return found->second->input;
}

bool KeptInputs::recurs(const Program &program) {
  const uint64_t hash = hash_of(program);
  std::lock_guard<std::mutex> guard(mutex);
  return std::exchange(recent[hash % recent.size()], hash) == hash;
}

void KeptInputs::keep(const Program &program, const std::shared_ptr<const Input> &input,
                      int64_t budget) {
  // The entry is made apart, so that a failure to allocate it changes nothing.
  Entries newest{{hash_of(program), program, input, input->bytes()}};
  const auto entry = newest.begin();
  std::lock_guard<std::mutex> guard(mutex);
  if (auto found = by_hash_.find(entry->hash); found != by_hash_.end()) drop(found->second);
  by_hash_.emplace(entry->hash, entry);
  entries_.splice(entries_.begin(), newest);
  bytes_ += entry->bytes;
  host_bytes_ += host_bytes_of(program);
  while (entries_.size() > 1 && bytes_ + host_bytes_ > budget) drop(std::prev(entries_.end()));
}

bool KeptInputs::shed_any() {
  std::lock_guard<std::mutex> guard(mutex);
  for (KeptInputs *kept : all_kept) {
    const size_t before = kept->entries_.size();
    for (auto entry = kept->entries_.begin(); entry != kept->entries_.end();)
      entry = entry->input.use_count() == 1 ? kept->drop(entry) : std::next(entry);
    if (kept->entries_.size() < before) return true;
  }
  return false;
}

}  // namespace gpugraph
