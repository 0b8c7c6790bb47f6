// Moves weights to Winograd's domain of points, and their gradients back.

#if defined(SINGA_DEVICE_CPU_WINOGRAD_WEIGHTS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef SINGA_DEVICE_CPU_WINOGRAD_WEIGHTS_INL_H_
#undef SINGA_DEVICE_CPU_WINOGRAD_WEIGHTS_INL_H_
#else
#define SINGA_DEVICE_CPU_WINOGRAD_WEIGHTS_INL_H_
#endif

#include <array>
#include <cstdint>

#include "device/cpu/matmul-inl.h"
#include "device/cpu/winograd_transforms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

// A part of each point's matrix. One point's is packed as for a Product, and
// the next point's follows.
struct PointPart {
  [[nodiscard]] int64_t point_stride() const {
    return Skewed(depth.size() * RoundUp(columns.size(), kLanes));
  }

  Range depth, columns;
};

// Calls visit(columns, width, offset) for those panels of `part` that start in
// `wanted`.
HWY_INLINE void ForEachPanelIn(const PointPart& part, Range wanted,
                               const auto& visit) {
  ForEachPanel(part.depth.size(), part.columns.size(),
               [&](int64_t column, int64_t width, int64_t panel) {
                 const int64_t first = part.columns.begin + column;
                 if (first < wanted.begin || first >= wanted.end) return;
                 visit(Range{first, std::min(first + width, part.columns.end)},
                       width, panel);
               });
}

template <int kTile, int kKernel>
class PointWeights {
  static constexpr int kSide = kTile + kKernel - 1;
  static constexpr int kArea = kKernel * kKernel;
  using KernelTransform = Transform<KernelMatrix<kTile, kKernel>>;

 public:
  static constexpr int kPoints = kSide * kSide;

  // A point's matrix is (channels, filters) or, if `transposed`, the reverse.
  PointWeights(int64_t channels, int64_t filters, bool transposed)
      : transposed_(transposed),
        depth_(transposed ? filters : channels),
        columns_(transposed ? channels : filters) {}

  static int64_t FloatsOf(const PointPart& part) {
    return part.point_stride() * kPoints;
  }

  [[nodiscard]] PointPart whole() const { return {{0, depth_}, {0, columns_}}; }
  [[nodiscard]] int64_t point_stride() const { return whole().point_stride(); }
  [[nodiscard]] int64_t floats() const { return FloatsOf(whole()); }

  // Where `part` lies in `weights`.
  [[nodiscard]] Prefetcher::Block MemoryOf(const PointPart& part,
                                           const float* weights) const {
    const Range filters = transposed_ ? part.depth : part.columns;
    const Range channels = transposed_ ? part.columns : part.depth;
    if (part.depth.size() <= 0) return {};
    return {weights + filters.begin * FilterFloats() + channels.begin * kArea,
            channels.size() * kArea, filters.size(), FilterFloats()};
  }

  void Expand(CorePool& pool, const float* weights, float* packed) const {
    ForEachPiece(pool, 1, [&](const PointPart& piece) {
      Expand(whole(), piece, weights, packed);
    });
  }

  // Writes `piece` of the packed `part`.
  void Expand(const PointPart& part, const PointPart& piece,
              const float* weights, float* packed) const {
    const int64_t stride = part.point_stride();
    ForEachBlock(
        part, piece, [&](const PointPart& block, int64_t place, Rows taps) {
          const int64_t depth = block.depth.size();
          const int64_t columns = block.columns.size();
          const ConstRows from{MemoryOf(block, weights).first, FilterFloats()};
          if (columns < taps.stride)
            std::fill_n(taps.data, depth * kArea * taps.stride, 0.0F);
          if (transposed_) {
            for (int64_t k = 0; k < depth; ++k)
              TransposeBlock({from[k], kArea}, columns, kArea,
                             {taps[k * kArea], taps.stride});
          } else {
            TransposeBlock(from, columns, depth * kArea, taps);
          }
          for (int64_t k = 0; k < depth; ++k) {
            for (int64_t j = 0; j < taps.stride; j += kLanes) {
              ExpandKernel({taps[k * kArea] + j, taps.stride},
                           {packed + place + k * taps.stride + j, stride});
            }
          }
        });
  }

  // The adjoints of Expand, for matrices that are not transposed. `packed` has
  // `chunks` of them, whose results are added in order.
  void Collapse(CorePool& pool, const float* packed, int64_t chunks,
                float* weights) const {
    ForEachPiece(pool, chunks, [&](const PointPart& piece) {
      Collapse(whole(), piece, packed, chunks, weights);
    });
  }

  void Collapse(const PointPart& part, const PointPart& piece,
                const float* packed, int64_t chunks, float* weights) const {
    const int64_t stride = part.point_stride();
    ForEachBlock(
        part, piece, [&](const PointPart& block, int64_t place, Rows taps) {
          for (int64_t chunk = 0; chunk < chunks; ++chunk) {
            const Rows own{chunk == 0 ? taps.data : taps[kBlockDepth * kArea],
                           taps.stride};
            const float* from = packed + chunk * FloatsOf(part) + place;
            for (int64_t k = 0; k < block.depth.size(); ++k) {
              for (int64_t j = 0; j < taps.stride; j += kLanes) {
                CollapseKernel({from + k * taps.stride + j, stride},
                               {own[k * kArea] + j, taps.stride});
              }
            }
            if (chunk > 0)
              AddRows({own.data}, 1, block.depth.size() * kArea * taps.stride,
                      taps.data);
          }
          TransposeBlock({taps.data, taps.stride}, block.depth.size() * kArea,
                         block.columns.size(),
                         {weights + block.columns.begin * FilterFloats() +
                              block.depth.begin * kArea,
                          FilterFloats()});
        });
  }

  // The adjoint of ExpandKernel.
  static HWY_INLINE void CollapseKernel(ConstRows points, Rows taps) {
    std::array<float, kSide * kKernel * kLanes> half;
    for (int i = 0; i < kSide; ++i) {
      StoreEvery<kKernel>(KernelTransform::Collapse(LoadEvery<kSide>(
                              points[i * kSide], points.stride)),
                          &half[i * kKernel * kLanes], kLanes);
    }
    for (int x = 0; x < kKernel; ++x) {
      StoreEvery<kKernel>(KernelTransform::Collapse(LoadEvery<kSide>(
                              &half[x * kLanes], kKernel * kLanes)),
                          taps[x], kKernel * taps.stride);
    }
  }

 private:
  // Rows of a panel whose taps stay in the first-level cache.
  static constexpr int64_t kBlockDepth = 100 / kArea / 4 * 4;

  [[nodiscard]] int64_t FilterFloats() const {
    return (transposed_ ? columns_ : depth_) * kArea;
  }

  // Calls work(piece) for pieces of the whole, in parallel.
  void ForEachPiece(CorePool& pool, int64_t chunks, const auto& work) const {
    // A transformed value costs about as much as this many operations.
    constexpr double kFlopPerValue = 64;
    const int64_t shares =
        pool.SharesOf(kFlopPerValue * static_cast<double>(chunks * floats()));
    const Ranges rows = TaskRanges(depth_, 1, chunks > 1 ? 1 : kBlockDepth / 2,
                                   4 * kBlockDepth, shares);
    const Ranges columns =
        TaskRanges(columns_, 2 * rows.size(), kPanelColumns, columns_, shares);
    pool.Run(rows.size() * columns.size(), [&](int64_t task, int) {
      work(PointPart{rows[task / columns.size()],
                     columns[task % columns.size()]});
    });
  }

  // Calls work(block, its place in a point's matrix, room for twice its taps)
  // for blocks of the panels that start in `piece`.
  static void ForEachBlock(const PointPart& part, const PointPart& piece,
                           const auto& work) {
    alignas(kTensorAlignment)
        std::array<float, 2 * kBlockDepth * kArea*(kPanelColumns + kLanes)>
            taps;
    const Range depth = piece.depth;
    ForEachPanelIn(
        part, piece.columns, [&](Range columns, int64_t width, int64_t panel) {
          for (int64_t k = depth.begin; k < depth.end; k += kBlockDepth) {
            work(PointPart{{k, std::min(k + kBlockDepth, depth.end)}, columns},
                 panel + (k - part.depth.begin) * width,
                 Rows{taps.data(), width});
          }
        });
  }

  static HWY_INLINE void ExpandKernel(ConstRows taps, Rows points) {
    std::array<float, kSide * kKernel * kLanes> half;
    for (int x = 0; x < kKernel; ++x) {
      StoreEvery<kSide>(KernelTransform::Expand(
                            LoadEvery<kKernel>(taps[x], kKernel * taps.stride)),
                        &half[x * kLanes], kKernel * kLanes);
    }
    for (int i = 0; i < kSide; ++i) {
      StoreEvery<kSide>(KernelTransform::Expand(LoadEvery<kKernel>(
                            &half[i * kKernel * kLanes], kLanes)),
                        points[i * kSide], points.stride);
    }
  }

  bool transposed_;
  int64_t depth_;
  int64_t columns_;
};

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // SINGA_DEVICE_CPU_WINOGRAD_WEIGHTS_INL_H_
