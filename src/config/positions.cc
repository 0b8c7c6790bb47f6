#include "config/positions.h"

#include <algorithm>

namespace singa {

void Positions::Set(const ProtoMessage& message, std::string_view field,
                    std::vector<std::string> places) {
  if (!places.empty()) places_[Key(&message, field)] = std::move(places);
}

std::vector<std::string> Positions::Get(const ProtoMessage& message,
                                        std::string_view field) const {
  const auto found = places_.find(Key(&message, field));
  return found == places_.end() ? std::vector<std::string>() : found->second;
}

std::string Positions::Where(const ProtoMessage& message,
                             std::string_view field, int index) const {
  const auto found = places_.find(Key(&message, field));
  if (found == places_.end())
    return field.empty() ? source_name_ : Where(message);
  // The values of a list, `[1, 2]`, have one place between them.
  const std::vector<std::string>& places = found->second;
  return places[std::min<size_t>(index, places.size() - 1)];
}

}  // namespace singa
