// JSON that another process or a file supplies.

#ifndef SINGA_BASE_CHECKED_JSON_H_
#define SINGA_BASE_CHECKED_JSON_H_

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace singa {

template <typename T, typename = void>
struct CheckedSerializer : nlohmann::adl_serializer<T> {};

// nlohmann::json casts any number to the integer that is asked for, which for
// 1e99 is undefined. This type throws Json::exception unless the number fits.
using Json =
    nlohmann::basic_json<std::map, std::vector, std::string, bool, int64_t,
                         uint64_t, double, std::allocator, CheckedSerializer>;

// `json` as an integer or an enumeration. Throws Json::exception unless it is a
// whole number from `least` to `most`.
template <typename T>
T WholeNumber(const Json& json, T least, T most) {
  using Wide =
      std::conditional_t<std::is_same_v<T, uint64_t>, uint64_t, int64_t>;
  const auto fits = [&](const auto* number) {
    return number != nullptr &&
           std::cmp_greater_equal(*number, static_cast<Wide>(least)) &&
           std::cmp_less_equal(*number, static_cast<Wide>(most));
  };
  if (json.is_number_unsigned()) {
    const auto* number = json.get_ptr<const uint64_t*>();
    if (fits(number)) return static_cast<T>(*number);
  } else if (const auto* number = json.get_ptr<const int64_t*>();
             fits(number)) {
    return static_cast<T>(*number);
  }
  throw Json::out_of_range::create(406, "no whole number in range", nullptr);
}

template <typename T>
struct CheckedSerializer<
    T, std::enable_if_t<std::is_integral_v<T> && !std::is_same_v<T, bool>>>
    : nlohmann::adl_serializer<T> {
  static void from_json(const Json& json, T& number) {
    number = WholeNumber(json, std::numeric_limits<T>::min(),
                         std::numeric_limits<T>::max());
  }
};

// An empty optional is null.
template <typename T>
struct CheckedSerializer<std::optional<T>> {
  static void to_json(Json& json, const std::optional<T>& value) {
    json = value ? Json(*value) : Json();
  }
  static void from_json(const Json& json, std::optional<T>& value) {
    value = json.is_null() ? std::nullopt : std::optional(json.get<T>());
  }
};

inline bool IsShallow(const Json& json, int levels) {
  return !json.is_structured() ||
         (levels > 0 &&
          std::all_of(json.begin(), json.end(), [&](const Json& part) {
            return IsShallow(part, levels - 1);
          }));
}

// Throws Json::exception for malformed text, and for nesting so deep that to
// copy or print it could exhaust the stack.
inline Json ParseJson(std::string_view text) {
  constexpr int kMostLevels = 32;
  Json json = Json::parse(text);
  if (IsShallow(json, kMostLevels)) return json;
  throw Json::out_of_range::create(408, "nested too deeply", nullptr);
}

}  // namespace singa

// As NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE, which serves only nlohmann::json.
#define SINGA_JSON_MEMBERS(Type, ...)                                          \
  inline void to_json(Json& nlohmann_json_j, const Type& nlohmann_json_t) {    \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__))   \
  }                                                                            \
  inline void from_json(const Json& nlohmann_json_j,                           \
                        std::type_identity_t<Type>& nlohmann_json_t) {         \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_FROM, __VA_ARGS__)) \
  }

#endif  // SINGA_BASE_CHECKED_JSON_H_
