// The weights and optimiser state of one server's chunks, and their update.

#ifndef SINGA_EXCHANGE_SHARD_H_
#define SINGA_EXCHANGE_SHARD_H_

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "exchange/chunks.h"
#include "optim/user_update.h"
#include "tensor/device.h"

namespace singa {

// Chunks keep the numbers that they have among all of the group's.
class Shard {
 public:
  // `in_place` is a whole trained row to keep the weights in, or empty for the
  // shard to have its own. A `user` needs a host device.
  Shard(const Chunks& chunks, int server, const UpdateRule& rule,
        Device& device, std::span<float> in_place,
        std::optional<UserUpdate> user = {});

  [[nodiscard]] const std::vector<int64_t>& held() const { return held_; }
  [[nodiscard]] bool Holds(int64_t chunk) const {
    return pieces_.contains(chunk);
  }
  [[nodiscard]] int slots() const { return slots_; }

  // In device memory. Slots are as in ParamArrays.
  [[nodiscard]] std::span<float> Values(int64_t chunk, int slot = 0) const {
    return pieces_.at(chunk).slots.at(slot);
  }
  // How many updates the chunk has had.
  [[nodiscard]] int64_t& Version(int64_t chunk) {
    return pieces_.at(chunk).version;
  }

  // Copy part of a chunk, from value `first` on, to and from the host.
  void Read(int64_t chunk, int slot, int64_t first,
            std::span<float> values) const;
  void Write(int64_t chunk, int slot, int64_t first,
             std::span<const float> values);

  // Device memory for a chunk's gradient, which Update reads.
  [[nodiscard]] float* gradient() {
    return reinterpret_cast<float*>(sum_.get());
  }
  // On a host device: makes that the sum of `terms`, added in order.
  void SumGradients(int64_t chunk, std::span<const float* const> terms);
  void Update(int64_t chunk, float learning_rate);

 private:
  // The part of one parameter that is in a chunk.
  struct Segment {
    int64_t first = 0;  // In the chunk.
    Kernel update;
  };
  struct Piece {
    std::vector<std::span<float>> slots;
    std::vector<Segment> segments;
    int64_t version = 0;
  };

  void AddSegments(const Chunks& chunks, const TrainedArray& array,
                   const UpdateRule& rule);

  // Its tensors are the three slots, then the gradient.
  [[nodiscard]] Kernel PrepareUpdate(int64_t count,
                                     const UpdateTarget& target) const;

  Device& device_;
  std::optional<UserUpdate> user_;
  int slots_;
  std::vector<int64_t> held_;
  std::map<int64_t, Piece> pieces_;
  Buffer memory_;
  Buffer sum_;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_SHARD_H_
