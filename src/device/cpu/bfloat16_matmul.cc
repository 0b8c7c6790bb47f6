// A unit takes two steps of the depth at once. Of each 32, step k is paired
// with step k + 16, so that packing moves no value between lanes.

#include <algorithm>
#include <array>

#include "device/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/bfloat16_matmul.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/bfloat16-inl.h"
#include "device/cpu/bfloat16_matmul-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kSide = PairProduct::kSide;
constexpr int64_t kPairs = PairProduct::kPairs;
static_assert(kSide == 2 * kPairs);
// The packed factors and the sums of a block fit a second-level cache.
constexpr int64_t kMostBlockSide = 256;
constexpr int64_t kMostBlockDepth = 512;

HWY_INLINE Vec Pair(Vec low, Vec high) {
  return hn::BitCast(
      Floats(), hn::Or(hn::ShiftRight<16>(RoundedBits(low)),
                       hn::And(RoundedBits(high), hn::Set(Bits(), ~0xffffU))));
}

// Up to kSide lines of `count` values, with zeros beyond.
struct Strip {
  [[nodiscard]] HWY_INLINE Vec At(int64_t line, int64_t j) const {
    if (line >= lines || j >= count) return Zeros();
    return j + kLanes <= count ? LoadVec(values[line] + j)
                               : FirstLanes{count - j}.Load(values[line] + j);
  }

  ConstRows values;
  int64_t lines, count;
};

// Writes the matrix (rows, columns) whose vectors are entry(row, column), or
// its transpose.
HWY_INLINE void Write(int64_t rows, int64_t columns, bool transposes, Rows to,
                      const auto& entry) {
  std::array<float, kSide * kMostBlockSide> buffer;
  const Rows plain = transposes ? Rows{buffer.data(), columns} : to;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; j += kLanes)
      StoreVec(entry(i, j), plain[i] + j);
  }
  if (transposes) TransposeBlock({plain.data, columns}, rows, columns, to);
}

// Packs a first factor as (side, pairs), and a second one as (pairs, side).
void PackPairs(const Factor& factor, Range side, Range depth, bool is_first,
               Rows buffer, Rows to) {
  const Range all = factor.along_depth ? side : depth;
  const Range values = factor.along_depth ? depth : side;
  const bool transposes = factor.along_depth != is_first;
  const int64_t padded = RoundUp(values.size(), kSide);
  for (int64_t first = 0; first < all.size(); first += kSide) {
    const Range lines{all.begin + first,
                      std::min(all.begin + first + kSide, all.end)};
    const Strip strip{factor.fetch(lines, values, buffer), lines.size(),
                      values.size()};
    const int64_t place = factor.along_depth ? first : first / 2;
    const Rows own{transposes ? to.data + place : to[place], to.stride};
    if (factor.along_depth) {
      Write(kSide, padded / 2, transposes, own,
            [strip](int64_t i, int64_t j) SINGA_INLINE_LAMBDA {
              const int64_t k = j + (j & -kPairs);
              return Pair(strip.At(i, k), strip.At(i, k + kPairs));
            });
    } else {
      Write(kPairs, padded, transposes, own,
            [strip](int64_t k, int64_t j) SINGA_INLINE_LAMBDA {
              return Pair(strip.At(k, j), strip.At(k + kPairs, j));
            });
    }
  }
}

// A matrix in panels has runs of neighbours down its columns.
template <typename T>
Factor ColumnsOfPanels(const WeightMatrix& matrix, const T* values,
                       bool along_depth) {
  return {along_depth, [=](Range columns, Range rows, Rows buffer) {
            for (int64_t i = 0; i < rows.size(); i += kLanes) {
              const T* from =
                  values + matrix.Place(rows.begin + i, columns.begin);
              for (int64_t j = 0; j < columns.size(); ++j)
                StoreVec(LoadWeights(from + j * kPanelRows), buffer[j] + i);
            }
            return ConstRows{buffer.data, buffer.stride};
          }};
}

}  // namespace

Factor Factor::Of(const WeightMatrix& matrix, const float* values,
                  bool along_depth) {
  if (matrix.format == WeightFormat::kPlain)
    return Of({values, matrix.columns}, along_depth);
  if (matrix.format == WeightFormat::kPanels)
    return ColumnsOfPanels(matrix, values, !along_depth);
  return ColumnsOfPanels(matrix, reinterpret_cast<const uint16_t*>(values),
                         !along_depth);
}

PairRoom::PairRoom(const CorePool& pool, int64_t rows, int64_t depth,
                   int64_t columns, Scratch& scratch)
    : unit_(*pool.bfloat16()),
      pairs_stride_(Skewed(RoundUp(depth, kSide) / 2)),
      stride_(Skewed(RoundUp(columns, kSide))),
      buffer_stride_(Skewed(std::max({rows, depth, columns}))),
      a_(scratch.PerThread(RoundUp(rows, kSide) * pairs_stride_)),
      b_(scratch.PerThread(RoundUp(depth, kSide) / 2 * stride_)),
      sums_(scratch.PerThread(RoundUp(rows, kSide) * stride_)),
      buffer_(scratch.PerThread(kSide * buffer_stride_)) {}

void PairRoom::Multiply(const Frame& frame, int thread_index, Range rows,
                        Range depth, Range columns, const Factor& a,
                        const Factor& b, ConstRows start) const {
  const Rows buffer{buffer_.At(frame, thread_index), buffer_stride_};
  const Rows first{a_.At(frame, thread_index), pairs_stride_};
  const Rows second{b_.At(frame, thread_index), stride_};
  PackPairs(a, rows, depth, true, buffer, first);
  PackPairs(b, columns, depth, false, buffer, second);
  unit_.multiply({RoundUp(rows.size(), kSide),
                  RoundUp(depth.size(), kSide) / 2,
                  RoundUp(columns.size(), kSide),
                  {first.data, first.stride},
                  {second.data, second.stride},
                  {start.data, start.stride},
                  sums_.At(frame, thread_index),
                  stride_});
}

void PairRoom::Multiply(const Frame& frame, int thread_index,
                        const Product& p) const {
  const bool along_depth = p.a_depth.stride == 1;
  Multiply(frame, thread_index, {0, p.rows}, {0, p.depth}, {0, p.columns},
           Factor::Of({p.a, along_depth ? p.a_rows.stride : p.a_depth.stride},
                      along_depth),
           Factor::Of(p.b, false), {});
  const Rows sums = Sums(frame, thread_index);
  for (int64_t i = 0; i < p.rows; ++i) {
    for (int64_t j = 0; j < p.columns; j += kLanes) {
      const Vec sum = LoadVec(sums[i] + j);
      StoreVec(p.start.data == nullptr ? sum : sum + LoadVec(p.start[i] + j),
               p.c[i] + j);
    }
  }
}

Bfloat16Matmul::Bfloat16Matmul(int64_t rows, int64_t depth, int64_t columns,
                               CorePool& pool, Scratch& scratch)
    : pool_(pool),
      chunks_(CountDepthChunks(rows, depth, columns, kMostBlockDepth)),
      blocks_(Grid::Best({{rows, kSide}, {columns, kSide}}, kMostBlockSide,
                         kMostBlockSide, chunks_,
                         pool.SharesOf(MatmulFlops(rows * columns, depth)))),
      room_(pool, blocks_.rows.step, std::min(depth, kMostBlockDepth),
            blocks_.columns.step, scratch),
      parts_(scratch.Shared(chunks_ > 1 ? chunks_ * rows * columns : 0)) {}

void Bfloat16Matmul::Run(const Frame& frame, int64_t rows, int64_t depth,
                         const Factor& a, const Factor& b, const float* bias,
                         const Finish& finish) const {
  const int64_t width = blocks_.columns.count;
  const Ranges down{rows, blocks_.rows.step};
  const Ranges chunks{depth, RoundUp(CeilDiv(depth, chunks_), kSide)};
  const auto complete = [&](Range own_rows, Range columns, Rows sums) {
    for (int64_t i = 0; bias != nullptr && i < own_rows.size(); ++i)
      AddRows({bias + columns.begin}, 1, columns.size(), sums[i]);
    finish(own_rows, columns, sums);
  };
  const int64_t blocks = down.size() * blocks_.columns.size();
  pool_.Run(chunks.size() * blocks, [&](int64_t task, int thread_index) {
    const Range chunk = chunks[task / blocks];
    const Range own_rows = down[task % blocks / blocks_.columns.size()];
    const Range columns = blocks_.columns[task % blocks_.columns.size()];
    const Rows sums = room_.Sums(frame, thread_index);
    const Ranges steps = Ranges::Even(chunk.size(), kMostBlockDepth, kSide);
    for (int64_t k = 0; k < steps.size(); ++k) {
      room_.Multiply(frame, thread_index, own_rows,
                     {chunk.begin + steps[k].begin, chunk.begin + steps[k].end},
                     columns, a, b,
                     {k == 0 ? nullptr : sums.data, sums.stride});
    }
    if (chunks_ == 1) return complete(own_rows, columns, sums);
    const Rows part{parts_.At(frame) + task / blocks * rows * width, width};
    for (int64_t i = 0; i < own_rows.size(); ++i)
      CopyFloats(sums[i], columns.size(),
                 part[own_rows.begin + i] + columns.begin);
  });
  if (chunks_ == 1) return;
  ForEachRange(pool_, Ranges::OfFloats(rows, chunks_ * width),
               [&](Range own_rows, int) {
                 float* sums = parts_.At(frame) + own_rows.begin * width;
                 AddRows({sums + rows * width, rows * width}, chunks.size() - 1,
                         own_rows.size() * width, sums);
                 complete(own_rows, {0, width}, {sums, width});
               });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
