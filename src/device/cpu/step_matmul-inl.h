// The matmul with the recurrent weights that each time step needs.
//
// A task is a block of samples and of units, with all their gates, so the
// cell's arithmetic follows in the same task, while the sums are in cache.
// Neighbouring tasks share units: a thread keeps to its part of the weights,
// and a single sample still gives every thread work. The price is a barrier per
// step.

#if defined(SINGA_DEVICE_CPU_STEP_MATMUL_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SINGA_DEVICE_CPU_STEP_MATMUL_INL_H_
#undef SINGA_DEVICE_CPU_STEP_MATMUL_INL_H_
#else
#define SINGA_DEVICE_CPU_STEP_MATMUL_INL_H_
#endif

#include <array>
#include <cstdint>

#include "device/cpu/blocking-inl.h"
#include "ops/recurrence.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

struct StepTask {
  Range samples;
  Range units;
  int64_t unit_block = 0;
  int thread_index = 0;
};

// Forward, sums[gate] = h U[gate]'. Backward, sums = the sum over the gates of
// a[gate] U[gate].
class StepMatmul {
 public:
  enum class Direction { kForward, kBackward };
  // The sequences that the cell's arithmetic touches. Null ones are skipped.
  using Touched = std::array<const float*, 2 * kMostGates>;

  StepMatmul(const Sequences& sequences, Direction direction, CorePool& pool,
             Scratch& scratch)
      : s_(sequences),
        forward_(direction == Direction::kForward),
        pool_(pool),
        blocks_(Grid::Best({{s_.samples, kTileRows}, {s_.units, 2 * kLanes}},
                           kMostSamples, kMostUnits, 1,
                           pool.SharesOf(MatmulFlops(s_.samples * s_.units,
                                                     s_.gates() * s_.units)))),
        depth_(Ranges::Even(s_.units, PanelDepth())),
        streams_(s_.gates() * s_.units * s_.units >
                 2 * BlockFloats() * pool.threads()),
        packed_(scratch.Shared(PackedBlock(blocks_.columns.size(), 0, 0))),
        sums_(scratch.PerThread(blocks_.rows.step * sums_stride())) {}

  // Call this once, before the first step.
  void PackWeights(const Frame& frame, const GateTensors& weights) const {
    pool_.Run(blocks_.columns.size() * s_.gates(), [&](int64_t task, int) {
      const int64_t block = task / s_.gates();
      const int64_t gate = task % s_.gates();
      const ConstRows u{frame.Get(weights[gate]), s_.units};
      const Range units = blocks_.columns[block];
      for (int64_t k = 0; k < depth_.size(); ++k) {
        const Range depth = depth_[k];
        float* to = packed_.At(frame) + PackedBlock(block, gate, k);
        if (forward_) {
          PackTransposed({u[units.begin] + depth.begin, u.stride}, depth.size(),
                         units.size(), to);
        } else {
          Pack({u[depth.begin] + units.begin, u.stride}, depth.size(),
               units.size(), to);
        }
      }
    });
  }

  // Calls work(StepTask) for each task of `step`, in parallel. At every other
  // step a thread takes its tasks backwards, and so starts on the weights that
  // are still in its cache.
  void ForEachTask(int64_t step, const auto& work) const {
    const int64_t tasks = blocks_.size();
    const int64_t busy = std::min<int64_t>(tasks, pool_.threads());
    pool_.Run(tasks, [&](int64_t task, int thread_index) {
      if (step % 2 == 1) {
        const int64_t owner = task * busy / tasks;
        task = CeilDiv(tasks * owner, busy) +
               CeilDiv(tasks * (owner + 1), busy) - 1 - task;
      }
      const int64_t block = task / blocks_.rows.size();
      work(StepTask{blocks_.rows[task % blocks_.rows.size()],
                    blocks_.columns[block], block, thread_index});
    });
  }

  // Fills a task's sums from `a`, which is (samples, units), or backward
  // (samples, gates * units). Meanwhile it fetches the task's part of `step` of
  // the touched sequences, whose rows are too far apart for the CPU to foresee,
  // and the next block of weights.
  void Compute(const Frame& frame, const StepTask& task, ConstRows a,
               const Touched& touched, int64_t step) const {
    const int64_t place = s_.Place(task.samples.begin, step) + task.units.begin;
    const auto part = [&](const float* sequence) -> Prefetcher::Block {
      if (sequence == nullptr) return {};
      return {sequence + place, task.units.size(), task.samples.size(),
              s_.steps * s_.units, Prefetcher::Use::kWrite};
    };
    const int64_t block_floats = depth_.step * blocks_.columns.step;
    Prefetcher prefetcher;
    Product matmul{.rows = task.samples.size(),
                   .depth = depth_.step,
                   .columns = task.units.size(),
                   .a_rows = {a.stride},
                   .a_depth = {1},
                   .prefetcher = &prefetcher};
    for (int gate = 0; gate < s_.gates(); ++gate) {
      matmul.c = {Sums(frame, task, task.samples.begin, forward_ ? gate : 0),
                  sums_stride()};
      for (int64_t k = 0; k < depth_.size(); ++k) {
        const bool adds = k > 0 || (gate > 0 && !forward_);
        matmul.depth = depth_[k].size();
        matmul.a = a[task.samples.begin] + (forward_ ? 0 : gate * s_.units) +
                   depth_[k].begin;
        matmul.b = {packed_.At(frame) + PackedBlock(task.unit_block, gate, k)};
        matmul.start = {adds ? matmul.c.data : nullptr, matmul.c.stride};
        const auto share = [&](const float* sequence) {
          return ShareOf(part(sequence), depth_.size(), k);
        };
        prefetcher.Start(PrefetchSteps(matmul),
                         Prefetcher::Block{matmul.b.data + block_floats,
                                           streams_ ? block_floats : 0},
                         share(touched[gate]),
                         share(touched[kMostGates + gate]));
        Multiply(matmul);
      }
    }
  }

  // Like Compute, for an `a` of zeros.
  void Clear(const Frame& frame, const StepTask& task) const {
    std::fill_n(sums_.At(frame, task.thread_index),
                task.samples.size() * sums_stride(), 0.0F);
  }

  // A sample's sums, from the task's first unit on.
  [[nodiscard]] float* Sums(const Frame& frame, const StepTask& task,
                            int64_t sample, int gate = 0) const {
    return sums_.At(frame, task.thread_index) +
           (sample - task.samples.begin) * sums_stride() +
           gate * blocks_.columns.step;
  }

 private:
  static constexpr int64_t kMostSamples = 16 * kTileRows;
  static constexpr int64_t kMostUnits = 64;

  [[nodiscard]] int64_t sums_stride() const {
    return Skewed((forward_ ? s_.gates() : 1) * blocks_.columns.step);
  }
  // A task reads its weights from start to end.
  [[nodiscard]] int64_t PackedBlock(int64_t unit_block, int64_t gate,
                                    int64_t depth_block) const {
    return ((unit_block * s_.gates() + gate) * depth_.size() + depth_block) *
           depth_.step * blocks_.columns.step;
  }

  Sequences s_;
  bool forward_;
  CorePool& pool_;
  Grid blocks_;  // Of samples and units.
  Ranges depth_;
  bool streams_;  // Whether the weights overflow the second-level caches.
  Region<> packed_;
  Region<> sums_;
};

// A CellTrace's addresses, from one place on.
struct TraceAt {
  TraceAt(const CellTrace& trace, const Frame& frame, int64_t place)
      : previous(frame.Get(trace.previous) + place),
        inner(frame.Get(trace.inner) + place) {
    for (int gate = 0; gate < kMostGates && trace.gates[gate]; ++gate)
      gates[gate] = frame.Get(trace.gates[gate]) + place;
  }

  [[nodiscard]] StepMatmul::Touched With(const float* sequence) const {
    return {gates[0], gates[1], gates[2], gates[3], previous, inner, sequence};
  }

  std::array<float*, kMostGates> gates{};
  float* previous;
  float* inner;
};

// A matrix (samples, columns) that each step writes while the next reads the
// one before, so there are two that take turns.
class StepMatrix {
 public:
  StepMatrix(int64_t samples, int64_t columns, Scratch& scratch)
      : stride_(Skewed(columns)),
        buffers_{scratch.Shared(samples * stride_),
                 scratch.Shared(samples * stride_)} {}

  [[nodiscard]] Rows At(const Frame& frame, int64_t step) const {
    return {buffers_[step % 2].At(frame), stride_};
  }

 private:
  int64_t stride_;
  std::array<Region<>, 2> buffers_;
};

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // SINGA_DEVICE_CPU_STEP_MATMUL_INL_H_
