#include "net/param_store.h"

namespace singa {
namespace {

int64_t SlotBytes(const StoredParam& param) {
  return PaddedBytes(CountValues(param.spec.shape) * int64_t{sizeof(float)});
}

}  // namespace

ParamStore::ParamStore(const ParamTable& table, int state_count, Device& device)
    : device_(device), memory_(device.Allocate(Bytes(table, state_count))) {
  int64_t offset = 0;
  for (const StoredParam& param : table) {
    std::vector<int64_t>& slots = offsets_.emplace_back();
    for (int slot = 0; slot < Slots(param, state_count);
         ++slot, offset += SlotBytes(param))
      slots.push_back(offset);
  }
}

int ParamStore::Slots(const StoredParam& param, int state_count) {
  return param.in_training && IsTrained(param.spec.role) ? 1 + state_count : 1;
}

int64_t ParamStore::Bytes(const ParamTable& table, int state_count) {
  int64_t bytes = 0;
  for (const StoredParam& param : table)
    bytes += Slots(param, state_count) * SlotBytes(param);
  return bytes;
}

void ParamStore::Read(int param, int slot, int64_t first,
                      std::span<float> values) const {
  device_.Download(Address(param, slot) + first,
                   static_cast<int64_t>(values.size_bytes()), values.data());
}

void ParamStore::Write(int param, int slot, int64_t first,
                       std::span<const float> values) {
  device_.Upload(values.data(), static_cast<int64_t>(values.size_bytes()),
                 Address(param, slot) + first);
}

float* ParamStore::Address(int param, int slot) const {
  return reinterpret_cast<float*>(memory_.get() + offsets_.at(param).at(slot));
}

}  // namespace singa
