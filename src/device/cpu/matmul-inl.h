// The register-tile matmul under dense layers and convolutions.

#if defined(SINGA_DEVICE_CPU_MATMUL_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SINGA_DEVICE_CPU_MATMUL_INL_H_
#undef SINGA_DEVICE_CPU_MATMUL_INL_H_
#else
#define SINGA_DEVICE_CPU_MATMUL_INL_H_
#endif

#include <cstdint>

#include "device/cpu/caches.h"
#include "device/cpu/matrix-inl.h"
#include "device/cpu/prefetcher.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

// Whether there are 32 vector registers rather than 16.
inline constexpr bool kManyRegisters =
    HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;
inline constexpr int64_t kPanelColumns = (kManyRegisters ? 4 : 2) * kLanes;
// The depth at which a panel stays in the first-level cache, unless a tile
// would then load and store its sums too often.
inline int64_t PanelDepth() {
  return std::max<int64_t>(PanelFloats() / kPanelColumns, 128);
}
// Rows in a tile of a full panel.
inline constexpr int64_t kTileRows = 6;

// A tile's rows are limited by vector registers for sums, and to 8 by the
// pointers to rows.
constexpr int MostTileRows(int64_t vectors) {
  if (vectors <= (kManyRegisters ? 2 : 1)) return 8;
  return vectors == 3 && !kManyRegisters ? 4 : kTileRows;
}

// The width of the next panel when `left` columns, whole vectors, remain. A
// panel of one vector is slow, so none is left over.
constexpr int64_t PanelWidth(int64_t left) {
  return left == kPanelColumns + kLanes ? 3 * kLanes
                                        : std::min(left, kPanelColumns);
}

// A packed matrix (depth, columns) is a series of dense panels (depth, width),
// padded to whole vectors. Calls visit(first column, width, panel offset).
template <typename Visit>
HWY_INLINE void ForEachPanel(int64_t depth, int64_t columns,
                             const Visit& visit) {
  const int64_t padded = RoundUp(columns, kLanes);
  for (int64_t column = 0; column < padded;) {
    const int64_t width = PanelWidth(padded - column);
    visit(column, width, column * depth);
    column += width;
  }
}

// Packs `from` (depth, columns), padding with zeros.
void Pack(ConstRows from, int64_t depth, int64_t columns, float* packed);
// Like Pack, from the matrix's transpose, (columns, depth).
void PackTransposed(ConstRows from, int64_t depth, int64_t columns,
                    float* packed);

// A sliver holds one tile's part of a column-major `a`, whose own long stride
// would defeat the cache, as (depth, kSliverWidth).
inline constexpr int64_t kSliverWidth = 8;
static_assert(kSliverWidth >= kTileRows);
// Cuts `from` (depth, rows) into a sliver for each kTileRows rows.
void PackSlivers(ConstRows from, int64_t depth, int64_t rows, Rows slivers);

// Where the entries along one axis are: at table[i], or else at i * stride.
struct Axis {
  int64_t stride = 0;
  const int32_t* table = nullptr;
};

// c = start + a * b. Values of `a` are broadcast one at a time, so it may be
// row-major, column-major or, with tables for both axes, anything, such as the
// overlapping windows of an image. Rows of b, start and c are accessed in whole
// vectors, past `columns` if need be. Each value is summed in depth order.
struct Product {
  int64_t rows = 0, depth = 0, columns = 0;
  const float* a = nullptr;
  Axis a_rows{}, a_depth{};
  ConstRows b{};      // Packed if its stride is 0.
  ConstRows start{};  // Zero if null. A stride of 0 repeats one row.
  Rows c{};
  Prefetcher* prefetcher = nullptr;  // Optional; not with a depth table.
};

void Multiply(const Product& product);

// The Prefetcher steps that a Product takes: one for each tile and each step of
// the depth.
inline int64_t PrefetchSteps(const Product& product) {
  int64_t tiles = 0;
  ForEachPanel(0, product.columns, [&](int64_t, int64_t width, int64_t) {
    tiles += CeilDiv(product.rows, MostTileRows(width / kLanes));
  });
  return std::max<int64_t>(tiles * product.depth, 1);
}

// A packed b, and what follows it, from its second panel on.
inline Prefetcher::Block PanelAhead(const Product& product) {
  return {product.b.data + product.depth * kPanelColumns,
          product.depth * RoundUp(product.columns, kLanes)};
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // SINGA_DEVICE_CPU_MATMUL_INL_H_
