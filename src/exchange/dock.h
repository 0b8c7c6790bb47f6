// Where collectives meet one worker's memory, on the host or on a GPU.

#ifndef SINGA_EXCHANGE_DOCK_H_
#define SINGA_EXCHANGE_DOCK_H_

#include <cstdint>
#include <memory>
#include <span>

#include "exchange/chunks.h"
#include "exchange/shard.h"
#include "net/param_store.h"
#include "tensor/gpu.h"

namespace singa {

// Consecutive chunks, of which each server of a group has one, in order. The
// last round may have fewer.
struct Round {
  int64_t number = 0;
  Chunks::Range values;  // In the row.
  int64_t own = -1;      // This rank's chunk, if it has one.
};

class Dock {
 public:
  // Rank R has worker R and server R, whose `shard` keeps its weights in the
  // worker's `store`. All must outlive the dock.
  struct Berth {
    const Chunks& chunks;
    int rank = 0;
    int ranks = 1;
    ParamStore& store;
    Shard& shard;
  };

  static std::unique_ptr<Dock> OnHost(const Berth& berth);
  // `shard_gpu` is the shard's stream. Collectives get the GPU's own memory if
  // `direct`, and otherwise pinned copies.
  static std::unique_ptr<Dock> OnGpu(const Berth& berth, Gpu& shard_gpu,
                                     bool direct);

  virtual ~Dock() = default;

  [[nodiscard]] const Berth& berth() const { return berth_; }
  [[nodiscard]] int64_t rounds() const { return berth_.chunks.HeldBy(0); }
  [[nodiscard]] Round RoundAt(int64_t number) const;

  // What the collectives of a round read and write.
  [[nodiscard]] std::span<float> Gradients(const Round& round) const {
    return gradients_.subspan(round.values.first, round.values.size());
  }
  [[nodiscard]] float* Terms(const Round& round) const {
    return terms_ + round.values.first;
  }
  [[nodiscard]] std::span<float> Weights(const Round& round) const {
    return weights_.subspan(round.values.first, round.values.size());
  }

  // These follow each other in a step. The first begins to fill Gradients with
  // the work that has been queued, and the second tells when it has.
  virtual void Load(const Round& /*round*/) {}
  virtual bool IsLoaded(const Round& /*round*/, bool /*wait*/) { return true; }
  // Adds the own chunk's terms, in worker order, as the shard's gradient.
  virtual void Sum(const Round& round) = 0;
  // Returns when Weights has the own chunk as the shard has it.
  virtual void Publish(const Round& /*round*/) {}
  // Lets the worker's later work read Weights.
  virtual void Unload(const Round& /*round*/) {}

 protected:
  explicit Dock(const Berth& berth);

  [[nodiscard]] int64_t TermBytes() const;
  // The gradient that `worker` has for the own chunk. The own one is in the
  // store.
  [[nodiscard]] float* Term(const Round& round, int worker) const;

  Berth berth_;
  std::span<float> gradients_, weights_;  // Whole rows.
  float* terms_ = nullptr;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_DOCK_H_
