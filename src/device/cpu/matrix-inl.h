// Small operations on blocks of row-major matrices.

#if defined(SINGA_DEVICE_CPU_MATRIX_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SINGA_DEVICE_CPU_MATRIX_INL_H_
#undef SINGA_DEVICE_CPU_MATRIX_INL_H_
#else
#define SINGA_DEVICE_CPU_MATRIX_INL_H_
#endif

#include <cstdint>

#include "device/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

template <typename T>
struct RowsOf {
  T* operator[](int64_t row) const { return data + row * stride; }

  T* data = nullptr;
  int64_t stride = 0;
};
using Rows = RowsOf<float>;
using ConstRows = RowsOf<const float>;

// Copies every bit. It is faster than a call of memcpy for a short row.
HWY_INLINE void CopyFloats(const float* from, int64_t count, float* to) {
  if (count < kLanes) {
    std::copy_n(from, count, to);
    return;
  }
  for (int64_t j = 0; j < count; j += kLanes) {
    const int64_t at = std::min(j, count - kLanes);
    StoreVec(LoadVec(from + at), to + at);
  }
}

// `values` padded with zeros to whole vectors in `padded`, or null for null.
inline const float* PadToVectors(const float* values, int64_t count,
                                 float* padded) {
  if (values == nullptr) return nullptr;
  ForEachVector(count, [=](int64_t j, auto lanes) {
    StoreVec(lanes.Load(values + j), padded + j);
  });
  return padded;
}

// Adds the rows of `from`, in order, to `sums`.
inline void AddRows(ConstRows from, int64_t rows, int64_t columns,
                    float* sums) {
  int64_t row = 0;
  for (; row + 4 <= rows; row += 4) {
    ForEachVector(columns, [=](int64_t j, auto lanes) {
      const auto at = [=](int64_t i) { return lanes.Load(from[row + i] + j); };
      lanes.Store(lanes.Load(sums + j) + ((at(0) + at(1)) + (at(2) + at(3))),
                  sums + j);
    });
  }
  for (; row < rows; ++row) {
    ForEachVector(columns, [=](int64_t j, auto lanes) {
      lanes.Store(lanes.Load(sums + j) + lanes.Load(from[row] + j), sums + j);
    });
  }
}

#if HWY_TARGET != HWY_SCALAR
// Four values from each of the rows 0, 4, 8 and so on, side by side.
template <class Tag>
HWY_INLINE hn::Vec<Tag> LoadQuads(Tag tag, ConstRows from) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, from.data);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag,
                       LoadQuads(half, {from[hn::MaxLanes(half)], from.stride}),
                       LoadQuads(half, from));
  }
}

// Transposes as many rows as a vector of `Tag` has lanes.
template <class Tag>
HWY_INLINE void TransposeRows(Tag tag, ConstRows from, int64_t columns,
                              Rows to) {
  for (int64_t next = 0; next < columns; next += 4) {
    const int64_t j = std::min(next, columns - 4);
    const auto at = [=](int64_t row) SINGA_INLINE_LAMBDA {
      return LoadQuads(tag, {from[row] + j, from.stride});
    };
    const auto even_low = hn::InterleaveLower(tag, at(0), at(2));
    const auto even_high = hn::InterleaveUpper(tag, at(0), at(2));
    const auto odd_low = hn::InterleaveLower(tag, at(1), at(3));
    const auto odd_high = hn::InterleaveUpper(tag, at(1), at(3));
    hn::StoreU(hn::InterleaveLower(tag, even_low, odd_low), tag, to[j]);
    hn::StoreU(hn::InterleaveUpper(tag, even_low, odd_low), tag, to[j + 1]);
    hn::StoreU(hn::InterleaveLower(tag, even_high, odd_high), tag, to[j + 2]);
    hn::StoreU(hn::InterleaveUpper(tag, even_high, odd_high), tag, to[j + 3]);
  }
}
#endif

// to[j][i] = from[i][j] for i < rows and j < columns.
inline void TransposeBlock(ConstRows from, int64_t rows, int64_t columns,
                           Rows to) {
  int64_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  const auto transpose = [&](auto tag) SINGA_INLINE_LAMBDA {
    const int64_t lanes = hn::MaxLanes(tag);
    for (; columns >= 4 && i + lanes <= rows; i += lanes)
      TransposeRows(tag, {from[i], from.stride}, columns,
                    {to.data + i, to.stride});
  };
  transpose(Floats());
  transpose(hn::FixedTag<float, 4>());
#endif
  for (; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) to[j][i] = from[i][j];
  }
}

// Packs `rows` rows of `columns` values end to end, in place.
inline void CloseGaps(Rows matrix, int64_t rows, int64_t columns) {
  if (matrix.stride == columns) return;
  for (int64_t row = 1; row < rows; ++row) {
    // Going up, a store never reaches values that are still to be loaded.
    float* to = matrix.data + row * columns;
    const float* from = matrix[row];
    for (int64_t j = 0; j < columns; j += kLanes)
      StoreVec(LoadVec(from + j), to + j);
  }
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // SINGA_DEVICE_CPU_MATRIX_INL_H_
