#include "exchange/dock.h"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "net/param_layout.h"

namespace singa {
namespace {

float* FloatsOf(const Buffer& buffer) {
  return reinterpret_cast<float*>(buffer.get());
}

class HostDock final : public Dock {
 public:
  explicit HostDock(const Berth& berth)
      : Dock(berth),
        memory_(berth.store.device().Allocate(TermBytes())),
        addends_(berth.ranks) {
    terms_ = FloatsOf(memory_);
  }

  void Sum(const Round& round) override {
    for (int worker = 0; worker < berth_.ranks; ++worker)
      addends_[worker] = Term(round, worker);
    berth_.shard.SumGradients(round.own, addends_);
  }

 private:
  Buffer memory_;
  std::vector<const float*> addends_;
};

// MPI knows nothing of streams, so the host waits for what it is to read.
class GpuDock final : public Dock {
 public:
  GpuDock(const Berth& berth, Gpu& shard_gpu, bool direct)
      : Dock(berth),
        gpu_(dynamic_cast<Gpu&>(berth.store.device())),
        shard_gpu_(shard_gpu),
        direct_(direct),
        memory_(direct ? gpu_.Allocate(TermBytes())
                       : gpu_.AllocatePinned(TermBytes())) {
    terms_ = FloatsOf(memory_);
    if (!direct) {
      // A round's gradients have left before its weights come.
      row_ = gpu_.AllocatePinned(std::ssize(weights_) * kFloatBytes);
      gradients_ = weights_ = {FloatsOf(row_), weights_.size()};
      term_ = gpu_.Allocate(berth.chunks.step() * kFloatBytes);
    }
    for (int64_t round = 0; round < rounds(); ++round)
      loads_.push_back(gpu_.NewSideCopy());
    for (const int64_t chunk : berth.shard.held()) {
      const int64_t count = berth.chunks.ValuesOf(chunk).size();
      if (!add_.contains(count))
        add_[count] =
            shard_gpu.Prepare(Map{count, kSum, kSum, {.addend = kTerm}});
    }
    gpu_.Synchronize();
  }

  void Load(const Round& round) override {
    loads_[round.number]->Start(InStore(round, ParamStore::kGradientSlot),
                                direct_ ? 0 : round.values.size() * kFloatBytes,
                                direct_ ? nullptr : Gradients(round).data());
  }

  bool IsLoaded(const Round& round, bool wait) override {
    Gpu::SideCopy& load = *loads_[round.number];
    if (!wait && !load.IsDone()) return false;
    load.Wait();
    return true;
  }

  void Sum(const Round& round) override {
    const int64_t count = berth_.chunks.ValuesOf(round.own).size();
    float* const sum = berth_.shard.gradient();
    shard_gpu_.Copy(Term(round, 0), count * kFloatBytes, sum);
    for (int worker = 1; worker < berth_.ranks; ++worker) {
      float* term = Term(round, worker);
      if (!direct_ && worker != berth_.rank) {
        shard_gpu_.Copy(term, count * kFloatBytes, term_.get());
        term = FloatsOf(term_);
      }
      const std::array<void*, 2> addresses{sum, term};
      add_.at(count).run({addresses, nullptr, {}});
    }
  }

  void Publish(const Round& round) override {
    if (!direct_) {
      const std::span<const float> own = berth_.shard.Values(round.own);
      shard_gpu_.Copy(own.data(), std::ssize(own) * kFloatBytes,
                      berth_.chunks.In({weights_}, round.own).data());
    }
    shard_gpu_.Synchronize();
  }

  void Unload(const Round& round) override {
    if (direct_) return;
    gpu_.Copy(Weights(round).data(), round.values.size() * kFloatBytes,
              InStore(round, 0));
  }

 private:
  static constexpr Tensor kSum{0};
  static constexpr Tensor kTerm{1};

  [[nodiscard]] float* InStore(const Round& round, int slot) const {
    return berth_.store.Trained(slot).data() + round.values.first;
  }

  Gpu& gpu_;  // The worker's stream.
  Gpu& shard_gpu_;
  bool direct_;
  Buffer memory_;
  Buffer row_, term_;                                  // Unless `direct_`.
  std::vector<std::unique_ptr<Gpu::SideCopy>> loads_;  // By round.
  std::map<int64_t, Kernel> add_;                      // By length.
};

}  // namespace

std::unique_ptr<Dock> Dock::OnHost(const Berth& berth) {
  return std::make_unique<HostDock>(berth);
}

std::unique_ptr<Dock> Dock::OnGpu(const Berth& berth, Gpu& shard_gpu,
                                  bool direct) {
  return std::make_unique<GpuDock>(berth, shard_gpu, direct);
}

Dock::Dock(const Berth& berth)
    : berth_(berth),
      gradients_(berth.store.Trained(ParamStore::kGradientSlot)),
      weights_(berth.store.Trained(0)) {}

Round Dock::RoundAt(int64_t number) const {
  const Chunks& chunks = berth_.chunks;
  const int64_t first = number * berth_.ranks;
  const int64_t end = std::min(first + berth_.ranks, chunks.size());
  return {number,
          {chunks.ValuesOf(first).first, chunks.ValuesOf(end - 1).end},
          first + berth_.rank < end ? first + berth_.rank : -1};
}

int64_t Dock::TermBytes() const {
  return rounds() * berth_.ranks * berth_.chunks.step() * kFloatBytes;
}

float* Dock::Term(const Round& round, int worker) const {
  if (worker != berth_.rank)
    return Terms(round) + worker * berth_.chunks.step();
  return berth_.chunks
      .In({berth_.store.Trained(ParamStore::kGradientSlot)}, round.own)
      .data();
}

}  // namespace singa
