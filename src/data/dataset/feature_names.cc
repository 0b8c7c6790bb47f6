#include "data/dataset/feature_names.h"

#include <fmt/core.h>

#include <set>

namespace singa {

std::vector<std::string> FeatureNames(const TableSchema& schema) {
  std::vector<std::string> names;
  std::set<std::string> taken;
  for (const int64_t place : schema.features) {
    const std::string own = schema.NameOf(place);
    std::string name = own;
    for (int copy = 2; !taken.insert(name).second; ++copy)
      name = fmt::format("{}_{}", own, copy);
    names.push_back(name);
  }
  return names;
}

}  // namespace singa
