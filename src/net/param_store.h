// The device memory of parameters, running statistics and optimiser state.

#ifndef SINGA_NET_PARAM_STORE_H_
#define SINGA_NET_PARAM_STORE_H_

#include <cstdint>
#include <span>
#include <vector>

#include "net/param_table.h"
#include "tensor/device.h"

namespace singa {

// Arrays are addressed by a place in the table and a slot: 0 is the value, 1
// and 2 are the updater's h and v. All start at zero, in checkpoint layout.
class ParamStore {
 public:
  // `state_count` is UpdateRule::StateCount(), or 0 if nothing is trained.
  ParamStore(const ParamTable& table, int state_count, Device& device);

  // The slots that a store gives `param`.
  static int Slots(const StoredParam& param, int state_count);
  // What the constructor would allocate.
  static int64_t Bytes(const ParamTable& table, int state_count);

  // Copy part of an array, from value `first` on.
  void Read(int param, int slot, int64_t first, std::span<float> values) const;
  void Write(int param, int slot, int64_t first, std::span<const float> values);

  [[nodiscard]] float* Address(int param, int slot) const;

 private:
  Device& device_;
  Buffer memory_;
  std::vector<std::vector<int64_t>> offsets_;  // Bytes, by parameter and slot.
};

}  // namespace singa

#endif  // SINGA_NET_PARAM_STORE_H_
