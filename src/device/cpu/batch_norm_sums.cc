// The tensor is cut into chunks of lines: runs of whole rows that are also
// whole vectors. A chunk sums in float32 around a centre near the mean, which
// keeps the variance from cancelling. Chunks are added in float64, in order.

#include <algorithm>
#include <atomic>
#include <numeric>

#include "device/cpu/kernels.h"
#include "device/cpu/tasks.h"
#include "ops/batch_norm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/batch_norm_sums.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/matrix-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

class SumsKernel {
 public:
  // `producer` is optional.
  SumsKernel(const BatchNormSums& op, const Kernel& producer, CorePool& pool)
      : op_(op),
        producer_(producer),
        pool_(pool),
        line_(RoundUp(4 * kLineFloats, std::lcm(op.channels, kLanes))),
        chunks_{op.rows * op.channels,
                line_ * RoundUp(std::max(kTaskFloats / line_, kFewestLines),
                                kLinesAtOnce)},
        pieces_(Ranges::Even(line_,
                             std::clamp(line_ * chunks_.size() / pool.threads(),
                                        4 * kLineFloats, kHotFloats / 2),
                             kLineFloats)),
        scratch_(pool),
        producer_scratch_(scratch_.Shared<std::byte>(producer.scratch_bytes)),
        stored_(scratch_.Shared<int64_t>(chunks_.size())),
        left_(scratch_.Shared<int64_t>(chunks_.size())),
        parts_(scratch_.Shared(chunks_.size() * 3 * line_)) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    int64_t* stored = stored_.At(frame);
    std::fill_n(stored, chunks_.size(), 0);
    if (producer_.run) {
      const Watcher watcher(*this, frame);
      producer_.run({frame.addresses, producer_scratch_.At(frame), frame.state,
                     &watcher});
    }
    int64_t* left = left_.At(frame);
    int64_t count = 0;
    for (int64_t chunk = 0; chunk < chunks_.size(); ++chunk) {
      if (stored[chunk] < chunks_[chunk].size()) left[count++] = chunk;
    }
    pool_.Run(count * pieces_.size(), [&](int64_t task, int) {
      SumPiece(frame, left[task / pieces_.size()],
               pieces_[task % pieces_.size()]);
    });
    const int64_t terms = chunks_.size() * line_ / op_.channels;
    ForEachRange(pool_,
                 {op_.channels, RoundUp(CeilDiv(kHotFloats / 2, terms), 8)},
                 [&](Range channels, int) { AddChunks(frame, channels); });
  }

 private:
  static constexpr int kLinesAtOnce = 4;
  static constexpr int64_t kFewestLines = 64;

  // The thread that stores a chunk's last values sums the chunk.
  class Watcher final : public ResultWatcher {
   public:
    Watcher(const SumsKernel& kernel, const Frame& frame)
        : kernel_(kernel), frame_(frame) {}

    void Stored(int64_t first, int64_t rows, int64_t columns,
                int64_t width) const override {
      if (columns == width) columns *= std::exchange(rows, 1);
      const int64_t step = kernel_.chunks_.step;
      int64_t chunk = first / step;
      int64_t count = 0;
      for (int64_t row = 0; row < rows; ++row, first += width) {
        for (int64_t at = first; at < first + columns;) {
          if (at >= (chunk + 1) * step)
            Count(std::exchange(chunk, at / step), std::exchange(count, 0));
          const int64_t end = std::min(first + columns, (chunk + 1) * step);
          count += end - std::exchange(at, end);
        }
      }
      if (count > 0) Count(chunk, count);
    }

   private:
    void Count(int64_t chunk, int64_t values) const {
      if ((std::atomic_ref(kernel_.stored_.At(frame_)[chunk]) += values) ==
          kernel_.chunks_[chunk].size())
        kernel_.SumPiece(frame_, chunk, {0, kernel_.line_});
    }

    const SumsKernel& kernel_;
    const Frame& frame_;
  };

  // A chunk's centres, plain sums and weighted sums, each a line.
  [[nodiscard]] Rows Part(const Frame& frame, int64_t chunk) const {
    return {parts_.At(frame) + chunk * 3 * line_, line_};
  }

  // Adds u and u * (x - centre), where u is dy or else x - centre.
  template <bool kBackward, int kLines>
  static HWY_INLINE void AddLines(const float* x, const float* dy,
                                  int64_t first, int64_t count, Rows part) {
    ForEachVector(count, [=](int64_t j, auto lanes) {
      const Vec centre = LoadVec(part[0] + j);
      Vec plain = LoadVec(part[1] + j);
      Vec weighted = LoadVec(part[2] + j);
      SINGA_UNROLL
      for (int i = 0; i < kLines; ++i) {
        const int64_t at = first + i * part.stride + j;
        const Vec centred = lanes.Else(lanes.Load(x + at) - centre, Zeros());
        const Vec term = kBackward ? lanes.Load(dy + at) : centred;
        plain += term;
        weighted = hn::MulAdd(term, centred, weighted);
      }
      StoreVec(plain, part[1] + j);
      StoreVec(weighted, part[2] + j);
    });
  }

  // Adds `count` values of each line from value `range.begin` on.
  template <bool kBackward>
  void AddRange(const float* x, const float* dy, Range range, int64_t count,
                Rows part) const {
    int64_t i = range.begin;
    for (; i + (kLinesAtOnce - 1) * line_ + count <= range.end;
         i += kLinesAtOnce * line_)
      AddLines<kBackward, kLinesAtOnce>(x, dy, i, count, part);
    for (; i < range.end; i += line_)
      AddLines<kBackward, 1>(x, dy, i, std::min(count, range.end - i), part);
  }

  // Sums the places `piece` of a chunk's lines.
  void SumPiece(const Frame& frame, int64_t chunk, Range piece) const {
    const float* x = frame.Get(op_.x);
    const float* centres =
        op_.dy ? frame.Get(op_.moments) : x + chunks_[chunk].begin;
    const Rows part{Part(frame, chunk).data + piece.begin, line_};
    for (int64_t j = 0; j < piece.size();) {
      const int64_t c = (piece.begin + j) % op_.channels;
      const int64_t count = std::min(op_.channels - c, piece.size() - j);
      CopyFloats(centres + c, count, part[0] + j);
      j += count;
    }
    std::fill_n(part[1], piece.size(), 0.0F);
    std::fill_n(part[2], piece.size(), 0.0F);
    const Range range{chunks_[chunk].begin + piece.begin, chunks_[chunk].end};
    if (op_.dy) {
      AddRange<true>(x, frame.Get(op_.dy), range, piece.size(), part);
    } else {
      AddRange<false>(x, nullptr, range, piece.size(), part);
    }
  }

  void AddChunks(const Frame& frame, Range channels) const {
    auto* firsts = frame.Get<double>(op_.sums);
    double* seconds = firsts + op_.channels;
    std::fill_n(firsts + channels.begin, channels.size(), 0.0);
    std::fill_n(seconds + channels.begin, channels.size(), 0.0);
    for (int64_t chunk = 0; chunk < chunks_.size(); ++chunk) {
      const Rows part = Part(frame, chunk);
      const int64_t rows = chunks_[chunk].size() / op_.channels;
      for (int64_t c = channels.begin; c < channels.end; ++c) {
        double plain = 0;
        double weighted = 0;
        for (int64_t j = c; j < line_; j += op_.channels) {
          plain += part[1][j];
          weighted += part[2][j];
        }
        const double centre = op_.dy ? 0 : part[0][c];
        const double sum = plain + static_cast<double>(rows) * centre;
        firsts[c] += sum;
        seconds[c] += weighted + centre * (plain + sum);
      }
    }
    for (int64_t c = channels.begin; op_.dy && c < channels.end; ++c) {
      seconds[c] *= frame.Get(op_.moments)[op_.channels + c];
      frame.Get(op_.shift_gradient)[c] = static_cast<float>(firsts[c]);
      frame.Get(op_.scale_gradient)[c] = static_cast<float>(seconds[c]);
    }
  }

  BatchNormSums op_;
  Kernel producer_;
  CorePool& pool_;
  int64_t line_;
  Ranges chunks_;
  Ranges pieces_;
  Scratch scratch_;
  Region<std::byte> producer_scratch_;
  Region<int64_t> stored_;  // By chunk, the values that the producer told of.
  Region<int64_t> left_;    // The chunks that are still to be summed.
  Region<> parts_;
};

}  // namespace

Kernel PrepareSums(const BatchNormSums& op, const Kernel& producer,
                   CorePool& pool) {
  return KernelOf(SumsKernel(op, producer, pool));
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace singa::cpu {
HWY_EXPORT(PrepareSums);
Kernel PrepareWatching(const BatchNormSums& op, const Kernel& producer,
                       CorePool& pool) {
  return HWY_DYNAMIC_DISPATCH(PrepareSums)(op, producer, pool);
}
Kernel Prepare(const BatchNormSums& op, CorePool& pool) {
  return PrepareWatching(op, {}, pool);
}
}  // namespace singa::cpu
#endif
