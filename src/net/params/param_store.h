// The device memory of parameters, running statistics and optimiser state.

#ifndef SINGA_NET_PARAMS_PARAM_STORE_H_
#define SINGA_NET_PARAMS_PARAM_STORE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "net/params/param_layout.h"
#include "net/params/param_table.h"
#include "tensor/device.h"

namespace singa {

// A model's arrays, addressed by a place in the table and a slot: 0 is the
// value, 1 and 2 are the updater's h and v. They have checkpoint layout.
class ParamArrays {
 public:
  virtual ~ParamArrays() = default;

  // Copy part of an array, from value `first` on. A packed array must be
  // written in order, from its first value to its last, and Write throws
  // RunError for a value that its format would round.
  virtual void Read(int param, int slot, int64_t first,
                    std::span<float> values) const = 0;
  virtual void Write(int param, int slot, int64_t first,
                     std::span<const float> values) = 0;
};

// A model's arrays on one device. All start at zero.
class ParamStore final : public ParamArrays {
 public:
  // The slot of a trained parameter's gradient, after AddGradients.
  static constexpr int kGradientSlot = -1;

  // Is asked before the device, unless it is null, and may give nothing.
  using Allocator = std::function<Buffer(int64_t bytes)>;

  // `state_count` is UpdateRule::StateCount(), or 0 if nothing is updated here.
  ParamStore(const ParamTable& table, int state_count, Device& device);
  // Leaves the fixed arrays to AddFixed. `allocator` is for the replicated
  // parameters.
  ParamStore(const ParamTable& table, int state_count, Device& device,
             const Allocator& allocator);
  // Uses the trained parameters of `other`, and their state, in place. The
  // statistics are the new store's own, and the fixed arrays await AddFixed.
  ParamStore(const ParamStore& other, Device& device);

  // The slots that a store gives `param`.
  static int Slots(const StoredParam& param, int state_count);
  // The bytes that the first constructor would allocate.
  static int64_t Bytes(const ParamTable& table, int state_count);

  // Adds the shards that `worker` holds. The constructors leave them out.
  void AddShards(const ParamTable& table, int worker, int state_count);
  // Adds the fixed arrays that are whole, and the shards of the others. For
  // each it uses the memory of that store, which may be this one.
  void AddFixed(const ParamStore& whole, const ParamStore& shards);
  // Gives a store that shares another's parameters an h of its own.
  void AddOwnMomentum();
  // Allocate gradients for the replicated parameters, and for the shards.
  void AddGradients(const Allocator& allocator = nullptr);
  void AddShardGradients();

  [[nodiscard]] const ParamLayout& layout() const { return *layout_; }
  // Whether the array exists here, and is a shard or fixed.
  [[nodiscard]] bool HasShardOrFixed(int param, int slot) const;
  // Whether `param` is fixed, and in memory that this store has allocated.
  [[nodiscard]] bool OwnsFixed(int param) const;
  // How many values of `param` this store holds.
  [[nodiscard]] int64_t Count(int param) const {
    return layout_->places.at(param).count;
  }

  void Read(int param, int slot, int64_t first,
            std::span<float> values) const override;
  void Write(int param, int slot, int64_t first,
             std::span<const float> values) override;

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] float* Address(int param, int slot) const;
  // The buffers of the ParamLayout, in device memory.
  [[nodiscard]] std::span<float> Trained(int slot) const;
  [[nodiscard]] std::span<float> Shards(int slot) const;
  [[nodiscard]] std::span<float> Statistics() const;

 private:
  struct FixedBuffer {
    std::shared_ptr<std::byte> memory;
    bool is_own = false;
  };

  [[nodiscard]] Buffer AllocateTrained(int slots,
                                       const Allocator& allocator) const;
  void ReadPacked(int param, int64_t first, std::span<float> values) const;
  void WritePacked(int param, int64_t first, std::span<const float> values);

  Device& device_;
  std::shared_ptr<const ParamLayout> layout_;
  std::shared_ptr<std::byte> trained_;  // One buffer for each slot.
  Buffer own_momentum_;
  Buffer statistics_;
  FixedBuffer fixed_, fixed_shards_;
  std::vector<std::byte> staged_;  // A packed array on its way to a GPU.
  Buffer gradients_;
  int shard_slots_ = 0;
  Buffer shards_;  // One buffer for each slot.
  Buffer shard_gradients_;
};

}  // namespace singa

#endif  // SINGA_NET_PARAMS_PARAM_STORE_H_
