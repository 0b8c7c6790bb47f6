#include "data/dataset/element.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "base/half.h"

namespace singa {
namespace {

static_assert(std::endian::native == std::endian::little);

template <typename T, std::endian Order = std::endian::little>
struct Stored {
  static constexpr size_t kBytes = sizeof(T);

  static T Load(const std::byte* bytes) {
    T value{};
    if constexpr (Order == std::endian::little) {
      std::memcpy(&value, bytes, kBytes);
    } else {
      std::array<std::byte, kBytes> reversed{};
      std::reverse_copy(bytes, bytes + kBytes, reversed.begin());
      value = std::bit_cast<T>(reversed);
    }
    return value;
  }
};

template <std::endian Order = std::endian::little>
struct StoredHalf : Stored<uint16_t, Order> {
  static float Load(const std::byte* bytes) {
    return FromHalf(Stored<uint16_t, Order>::Load(bytes));
  }
};

// Calls `action` with the Stored<> of `type`, so that its loop is compiled,
// and vectorised, for that type.
auto WithStored(Element type, const auto& action) {
  switch (type) {
    case Element::kUint8:
      return action(Stored<uint8_t>());
    case Element::kInt8:
      return action(Stored<int8_t>());
    case Element::kUint16:
      return action(Stored<uint16_t>());
    case Element::kInt16:
      return action(Stored<int16_t>());
    case Element::kUint32:
      return action(Stored<uint32_t>());
    case Element::kInt32:
      return action(Stored<int32_t>());
    case Element::kUint64:
      return action(Stored<uint64_t>());
    case Element::kInt64:
      return action(Stored<int64_t>());
    case Element::kHalf:
      return action(StoredHalf<>());
    case Element::kDouble:
      return action(Stored<double>());
    case Element::kBigUint16:
      return action(Stored<uint16_t, std::endian::big>());
    case Element::kBigInt16:
      return action(Stored<int16_t, std::endian::big>());
    case Element::kBigUint32:
      return action(Stored<uint32_t, std::endian::big>());
    case Element::kBigInt32:
      return action(Stored<int32_t, std::endian::big>());
    case Element::kBigUint64:
      return action(Stored<uint64_t, std::endian::big>());
    case Element::kBigInt64:
      return action(Stored<int64_t, std::endian::big>());
    case Element::kBigHalf:
      return action(StoredHalf<std::endian::big>());
    case Element::kBigFloat:
      return action(Stored<float, std::endian::big>());
    case Element::kBigDouble:
      return action(Stored<double, std::endian::big>());
    case Element::kFloat:
      break;
  }
  return action(Stored<float>());
}

// Whether `value` is within a float's finite range. False for NaN.
template <typename T>
bool FitsFloat(T value) {
  return std::abs(value) <= std::numeric_limits<float>::max();
}

}  // namespace

int64_t ElementBytes(Element type) {
  return WithStored(type, []<typename S>(S) -> int64_t { return S::kBytes; });
}

bool IsInteger(Element type) {
  return WithStored(type, []<typename S>(S) {
    return std::is_integral_v<decltype(S::Load(nullptr))>;
  });
}

double DecodeValue(Element type, const std::byte* bytes) {
  return WithStored(type,
                    [=]<typename S>(S) -> double { return S::Load(bytes); });
}

void DecodeValues(Element type, const std::byte* bytes,
                  std::span<float> values) {
  WithStored(type, [=]<typename S>(S) {
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<float>(S::Load(bytes + i * S::kBytes));
  });
}

void CheckFinite(Element type, std::span<const std::byte> bytes,
                 std::string_view path, int64_t record) {
  WithStored(type, [=]<typename S>(S) {
    if constexpr (std::is_floating_point_v<decltype(S::Load(nullptr))>) {
      const auto at = [=](size_t i) { return S::Load(&bytes[i * S::kBytes]); };
      // With no early exit, this loop vectorises.
      uint32_t faults = 0;
      for (size_t i = 0; i < bytes.size() / S::kBytes; ++i)
        faults += FitsFloat(at(i)) ? 0 : 1;
      if (faults == 0) return;
      size_t first = 0;
      while (FitsFloat(at(first))) ++first;
      throw InputError(fmt::format(
          "{}, record {}: value {} is {}, which is not a finite 32-bit "
          "number; correct or remove the record",
          path, record, first + 1, at(first)));
    }
  });
}

}  // namespace singa
