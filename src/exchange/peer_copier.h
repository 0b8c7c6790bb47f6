// Carries tensors between a parameter server on a GPU and the GPUs of its
// workers.

#ifndef SINGA_EXCHANGE_PEER_COPIER_H_
#define SINGA_EXCHANGE_PEER_COPIER_H_

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "exchange/buckets.h"
#include "tensor/gpu.h"

namespace singa {

// The server makes every copy, on its own stream, so messages carry no values
// and only signal that a bucket is ready.
class PeerCopier {
 public:
  // A worker's trained buffers, on its GPU.
  struct Peer {
    TrainedBuffers weights, gradients;
    // If false, copies pass through pinned host memory.
    bool direct = true;
  };
  using Peers = std::map<int, std::vector<Peer>>;  // By group and worker.

  // `gpu` is the server's.
  PeerCopier(Gpu& gpu, const Buckets& buckets, Peers peers);

  // Queues the sum, in worker order, of a group's gradients for `bucket`.
  void SumGradients(int group, int64_t bucket, float* sum);
  // Returns when each worker of the group has `weights` as that bucket.
  void SendWeights(int group, int64_t bucket, std::span<const float> weights);

 private:
  // The workers of a group that have a bucket.
  [[nodiscard]] std::span<const Peer> WorkersOf(int group,
                                                int64_t bucket) const;
  void Copy(const Peer& peer, const float* from, int64_t count, float* to);

  Gpu& gpu_;
  const Buckets& buckets_;
  Peers peers_;
  Buffer term_;
  Buffer staging_;
  std::map<int64_t, Kernel> add_;  // By the size of the bucket.
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_PEER_COPIER_H_
