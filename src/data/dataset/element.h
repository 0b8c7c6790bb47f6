// The types in which data files store numbers.

#ifndef SINGA_DATA_DATASET_ELEMENT_H_
#define SINGA_DATA_DATASET_ELEMENT_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace singa {

// "Big" is big-endian; the others are little-endian.
enum class Element : uint8_t {
  kUint8,
  kInt8,
  kUint16,
  kInt16,
  kUint32,
  kInt32,
  kUint64,
  kInt64,
  kHalf,
  kFloat,
  kDouble,
  kBigUint16,
  kBigInt16,
  kBigUint32,
  kBigInt32,
  kBigUint64,
  kBigInt64,
  kBigHalf,
  kBigFloat,
  kBigDouble,
};

// Numbers from this size on keep the digits that a float lacks, since those may
// be all that tells them apart, as with Unix times.
inline constexpr int64_t kLargeNumber = 1 << 16;

int64_t ElementBytes(Element type);
bool IsInteger(Element type);

// Reads one value, exactly up to 2^53. `bytes` need not be aligned.
double DecodeValue(Element type, const std::byte* bytes);

// Reads values.size() values.
void DecodeValues(Element type, const std::byte* bytes,
                  std::span<float> values);

// Throws InputError, naming `record` of `path`, unless every value is a finite
// float.
void CheckFinite(Element type, std::span<const std::byte> bytes,
                 std::string_view path, int64_t record);

}  // namespace singa

#endif  // SINGA_DATA_DATASET_ELEMENT_H_
