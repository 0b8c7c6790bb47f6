// Vectors to and from bfloat16.

#if defined(SINGA_DEVICE_CPU_BFLOAT16_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SINGA_DEVICE_CPU_BFLOAT16_INL_H_
#undef SINGA_DEVICE_CPU_BFLOAT16_INL_H_
#else
#define SINGA_DEVICE_CPU_BFLOAT16_INL_H_
#endif

#include <bit>
#include <cstdint>

#include "device/cpu/vector-inl.h"
#include "tensor/bfloat16.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

HWY_INLINE Vec LoadWeights(const float* from) { return LoadVec(from); }
// From bfloat16.
HWY_INLINE Vec LoadWeights(const uint16_t* from) {
  const auto halves = hn::LoadU(hn::Rebind<uint16_t, Floats>(), from);
  return hn::BitCast(Floats(),
                     hn::ShiftLeft<16>(hn::PromoteTo(Bits(), halves)));
}

// The bits of the nearest bfloat16, in the upper half. The lower half is junk.
HWY_INLINE hn::Vec<Bits> RoundedBits(Vec x) {
  const auto bits = hn::BitCast(Bits(), x);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(Bits(), 1));
  return hn::IfThenElse(hn::RebindMask(Bits(), hn::IsNaN(x)),
                        hn::Set(Bits(), 0x7fffffff),
                        bits + odd + hn::Set(Bits(), 0x7fff));
}

inline void Narrow(const float* from, int64_t count, uint16_t* to) {
  const hn::Rebind<uint16_t, Floats> halves;
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const auto upper = hn::ShiftRight<16>(RoundedBits(LoadVec(from + i)));
    hn::StoreU(hn::DemoteTo(halves, hn::BitCast(Ints(), upper)), halves,
               to + i);
  }
  for (; i < count; ++i) to[i] = std::bit_cast<uint16_t>(Bfloat16{from[i]});
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // SINGA_DEVICE_CPU_BFLOAT16_INL_H_
