#include "config/ranges.h"

#include <fmt/format.h>

#include <cmath>
#include <stdexcept>
#include <string>
#include <vector>

#include "config/fields.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

constexpr double kLeastDivisor = 1e-30;

bool Holds(const schema::Range& range, double value) {
  if (range.has_also() && value == range.also()) return true;
  // A float field holds a bound such as 1e-6 only as the nearest float.
  return (!range.has_min() || value >= range.min() ||
          value == static_cast<float>(range.min())) &&
         (!range.has_above() || value > range.above()) &&
         (!range.has_max() || value <= range.max()) &&
         (!range.has_below() || value < range.below()) &&
         (!range.odd() || std::abs(std::fmod(value, 2)) == 1) &&
         (!range.divisor() || std::abs(value) >= kLeastDivisor);
}

// "1e-6", where fmt writes "1e-06".
std::string BoundText(double bound) {
  std::string text = fmt::to_string(bound);
  if (const size_t at = text.find("e-0"); at != std::string::npos)
    text.erase(at + 2, 1);
  return text;
}

// Completes "must be".
std::string RangeText(const schema::Range& range) {
  std::vector<std::string> parts;
  const auto add = [&parts](bool written, const char* words, double bound) {
    if (written) parts.push_back(words + BoundText(bound));
  };
  if (range.odd()) parts.emplace_back("odd");
  if (range.has_min() && range.has_max()) {
    parts.push_back(fmt::format("from {} to {}", BoundText(range.min()),
                                BoundText(range.max())));
  } else {
    add(range.has_min(), "at least ", range.min());
    add(range.has_above(), "above ", range.above());
    add(range.has_max(), "at most ", range.max());
    add(range.has_below(), "below ", range.below());
  }
  if (range.divisor()) {
    parts.push_back(fmt::format(
        "at least {} away from 0, since it is a divisor", kLeastDivisor));
  }
  std::string text = fmt::format("{}", fmt::join(parts, " and "));
  if (range.has_also()) text += ", or " + BoundText(range.also());
  if (!range.has_note()) return text;
  return text + (range.has_also() ? " for " + range.note()
                                  : " (" + range.note() + ")");
}

// The types whose every value a double holds exactly.
bool TakesRange(const Field* field) {
  return IsReal(field) || field->cpp_type() == Field::CPPTYPE_INT32 ||
         field->cpp_type() == Field::CPPTYPE_UINT32;
}

double NumberOf(const ProtoMessage& message, const Field* field, int index) {
  const auto* read = message.GetReflection();
  const bool list = field->is_repeated();
  switch (field->cpp_type()) {
    case Field::CPPTYPE_DOUBLE:
      return list ? read->GetRepeatedDouble(message, field, index)
                  : read->GetDouble(message, field);
    case Field::CPPTYPE_FLOAT:
      return list ? read->GetRepeatedFloat(message, field, index)
                  : read->GetFloat(message, field);
    case Field::CPPTYPE_UINT32:
      return list ? read->GetRepeatedUInt32(message, field, index)
                  : read->GetUInt32(message, field);
    default:
      return list ? read->GetRepeatedInt32(message, field, index)
                  : read->GetInt32(message, field);
  }
}

// 0.1f is "0.1", where the double that holds it is "0.10000000149011612".
std::string NumberText(const Field* field, double value) {
  return IsReal(field) ? fmt::to_string(static_cast<float>(value))
                       : fmt::to_string(static_cast<int64_t>(value));
}

}  // namespace

void CheckRanges(const Job& job) {
  ForEachMessage(job.proto(), [&](const ProtoMessage& message,
                                  const std::string& label) {
    for (const Field* field : SetFields(message)) {
      if (!field->options().HasExtension(schema::range)) continue;
      if (!TakesRange(field)) {
        throw std::logic_error(fmt::format(
            "{} has a range, so it must be an int32, uint32, float or double",
            field->full_name()));
      }
      const auto& range = field->options().GetExtension(schema::range);
      for (int i = 0; i < CountOf(message, field); ++i) {
        const double value = NumberOf(message, field, i);
        if (Holds(range, value)) continue;
        throw job.Error(
            message, WrittenName(field),
            fmt::format("{} is {}{}, but must be {}.", WrittenName(field),
                        NumberText(field, value),
                        label.empty() ? "" : " in " + label, RangeText(range)),
            i);
      }
    }
  });
}

}  // namespace singa
