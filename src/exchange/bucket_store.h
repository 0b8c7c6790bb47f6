// The weights and optimiser state of one server's buckets, and their update.

#ifndef SINGA_EXCHANGE_BUCKET_STORE_H_
#define SINGA_EXCHANGE_BUCKET_STORE_H_

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "exchange/buckets.h"
#include "optim/user_update.h"
#include "tensor/device.h"

namespace singa {

// Sets `sum` to the sum of `terms`, added in order. All are in host memory.
void SumInOrder(std::span<const float* const> terms, std::span<float> sum);

// Holds one parameter server's buckets, under the numbers that they have in
// Buckets.
class BucketStore {
 public:
  // `in_place` are whole trained buffers to keep the weights in, or empty for
  // the store to allocate its own. A user's updater, `user`, needs a host
  // device. `momenta` copies of h are kept, of which Values has the first.
  // With a `clip_norm`, Apply scales gradients by the norm that squares() has.
  BucketStore(const Buckets& buckets, int server, const UpdateRule& rule,
              Device& device, TrainedBuffers in_place,
              std::optional<UserUpdate> user = {}, int momenta = 1,
              float clip_norm = 0);

  [[nodiscard]] const Buckets& buckets() const { return buckets_; }
  [[nodiscard]] const std::vector<int64_t>& held() const { return held_; }
  [[nodiscard]] bool Holds(int64_t bucket) const {
    return entries_.contains(bucket);
  }
  [[nodiscard]] int slots() const { return slots_; }

  // A bucket's values, in device memory. Slots are as in ParamArrays.
  [[nodiscard]] std::span<float> Values(int64_t bucket, int slot = 0) const {
    return entries_.at(bucket).slots.at(slot);
  }
  // How many updates the bucket has had.
  [[nodiscard]] int64_t& Version(int64_t bucket) {
    return entries_.at(bucket).version;
  }

  // Read and Write copy part of a bucket, from value `first` on, to and from
  // the host.
  void Read(int64_t bucket, int slot, int64_t first,
            std::span<float> values) const;
  void Write(int64_t bucket, int slot, int64_t first,
             std::span<const float> values);
  // A copy of the bucket's weights on the host, valid until the next call.
  std::span<float> CopyOfWeights(int64_t bucket);

  // Updates a bucket by `gradient`, which is in device memory and padded as a
  // tensor, with copy number `momentum` of h.
  void Apply(int64_t bucket, float* gradient, float learning_rate,
             int momentum = 0);

  // The squared norm, in device memory. Null without a clip_norm.
  [[nodiscard]] double* squares() const {
    return reinterpret_cast<double*>(squares_.get());
  }
  void ClearSquares() { Run(clear_squares_, {}, {}); }
  // `gradient` is as for Apply.
  void AddSquares(int64_t bucket, float* gradient);

 private:
  // The part of one parameter that is in a bucket.
  struct Segment {
    int64_t first = 0;  // Offset in the bucket.
    Kernel update, add_squares;
  };
  struct Entry {
    std::vector<std::span<float>> slots;  // Then the other copies of h.
    std::vector<Segment> segments;
    int64_t version = 0;
  };

  void AddSegments(const TrainedArray& array, const UpdateRule& rule);

  // A kernel's tensors are the three slots, the gradient and the squares.
  void Run(const Kernel& kernel, std::array<void*, 5> tensors,
           const StepState& state) const;
  [[nodiscard]] Kernel PrepareUpdate(int64_t count,
                                     const UpdateTarget& target) const;

  const Buckets& buckets_;
  Device& device_;
  std::optional<UserUpdate> user_;
  int slots_;
  std::vector<int64_t> held_;
  std::map<int64_t, Entry> entries_;
  float clip_norm_;
  Kernel clear_squares_;
  Buffer memory_, squares_, scratch_;
  std::vector<float> copy_;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_BUCKET_STORE_H_
