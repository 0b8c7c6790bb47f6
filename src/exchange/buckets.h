// How the trained parameters are divided among the parameter servers of a
// group.

#ifndef SINGA_EXCHANGE_BUCKETS_H_
#define SINGA_EXCHANGE_BUCKETS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "config/topology.h"
#include "net/ir/plan.h"
#include "net/params/param_store.h"
#include "net/params/scaled_update.h"

namespace singa {

// The owner of a parameter that is not in shards.
inline constexpr int kEveryWorker = -1;

// All that a server knows of a parameter, or of a shard. It travels as bytes.
struct TrainedArray {
  [[nodiscard]] UpdateTarget Target(const UpdateRule& rule,
                                    const std::array<Tensor, 3>& slots) const {
    return ScaledUpdate(rule, lr_scale, wd_scale, slots);
  }
  [[nodiscard]] bool IsOf(int worker) const {
    return owner == kEveryWorker || owner == worker;
  }

  int64_t first = 0;  // Offset in the owner's buffer of the ParamLayout.
  int64_t count = 0;
  float lr_scale = 1;
  float wd_scale = 1;
  int32_t param = 0;  // Index in the ParamTable.
  // For a shard, the worker of each group that has it.
  int32_t owner = kEveryWorker;
  int64_t learns = 0;  // 0 if no gradient reaches it, so that it never changes.
};

// The arrays whose gradients leave the workers, sorted by owner. `train` is the
// whole net, and leaves its gradients.
std::vector<TrainedArray> TrainedArrays(const ParamTable& table,
                                        const Plan& train,
                                        const Topology& topology);

// One worker's two trained buffers of the ParamLayout. Either may be empty.
struct TrainedBuffers {
  static TrainedBuffers In(const ParamStore& store, int slot) {
    return {store.Trained(slot), store.Shards(slot)};
  }
  [[nodiscard]] std::span<float> Of(int owner) const {
    return owner == kEveryWorker ? shared : shards;
  }

  std::span<float> shared{}, shards{};
};

// Each owner's buffer is cut into equal buckets, regardless of where parameters
// end, and they are dealt to the servers in turn. A bucket is the unit of
// messages, updates and versions: small parameters share one, and large ones
// are spread over all servers.
class Buckets {
 public:
  // The indices from `first` up to, but not including, `end`.
  struct Range {
    [[nodiscard]] int64_t size() const { return end - first; }

    int64_t first = 0;
    int64_t end = 0;
  };

  // Buckets are larger `among_gpus`, where a message costs more than its bytes.
  Buckets(std::vector<TrainedArray> arrays, int servers,
          bool among_gpus = false);
  // The first `workers` of a group have work. If the topology is sharded they
  // are the servers, and each has the buckets of its own shards.
  Buckets(std::vector<TrainedArray> arrays, const JobProto& job,
          const Topology& topology, int workers);

  [[nodiscard]] const std::vector<TrainedArray>& arrays() const {
    return arrays_;
  }
  [[nodiscard]] int64_t size() const { return std::ssize(owners_); }
  // The number of values in every bucket but perhaps the last of each buffer.
  [[nodiscard]] int64_t step() const { return step_; }
  // The length of an owner's buffer.
  [[nodiscard]] int64_t ValuesOfBuffer(int owner) const {
    return FlatBufferOf(owner).values;
  }

  [[nodiscard]] int OwnerOf(int64_t bucket) const { return owners_[bucket]; }
  // The bucket's range in its owner's buffer.
  [[nodiscard]] Range ValuesOf(int64_t bucket) const;
  // The part of `buffers` that is `bucket`, or nothing if its buffer is empty.
  [[nodiscard]] std::span<float> In(const TrainedBuffers& buffers,
                                    int64_t bucket) const;
  // The bucket that has value `index` of an owner's buffer.
  [[nodiscard]] int64_t BucketAt(int owner, int64_t index) const {
    return FlatBufferOf(owner).first_bucket + index / step_;
  }
  // The buckets that hold `array` or the zeros after it, which kernels may
  // read.
  [[nodiscard]] Range BucketsOf(const TrainedArray& array) const;
  // The buckets of both buffers of a worker.
  [[nodiscard]] std::vector<int64_t> BucketsOfWorker(int worker) const;

  [[nodiscard]] int ServerOf(int64_t bucket) const {
    return sharded_ && OwnerOf(bucket) != kEveryWorker
               ? OwnerOf(bucket)
               : static_cast<int>(bucket % servers_);
  }
  // The same buckets, for `servers` that take the outer steps.
  [[nodiscard]] Buckets DealtTo(int servers) const {
    Buckets dealt = *this;
    dealt.servers_ = servers;
    dealt.sharded_ = false;
    return dealt;
  }
  // How many buckets a server holds.
  [[nodiscard]] int64_t HeldBy(int server) const;

 private:
  struct FlatBuffer {
    int64_t values = 0;
    int64_t first_bucket = 0;
  };

  [[nodiscard]] FlatBuffer FlatBufferOf(int owner) const {
    return owner + 1 < std::ssize(buffers_) ? buffers_[owner + 1]
                                            : FlatBuffer();
  }

  std::vector<TrainedArray> arrays_;
  int servers_;
  bool sharded_ = false;
  int64_t step_ = 0;
  std::vector<FlatBuffer> buffers_;  // By owner, from kEveryWorker on.
  std::vector<int> owners_;          // By bucket.
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_BUCKETS_H_
