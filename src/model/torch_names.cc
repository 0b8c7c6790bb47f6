#include "model/torch_names.h"

#include <array>
#include <utility>

#include "proto/job.pb.h"

namespace singa {

std::string TorchName(const LayerProto& layer, const std::string& param) {
  constexpr std::array<std::pair<const char*, const char*>, 4> kSuffixes{
      {{"_weight", ".weight"},
       {"_bias", ".bias"},
       {":running_mean", ".running_mean"},
       {":running_variance", ".running_var"}}};
  for (const auto& [ours, theirs] : kSuffixes) {
    if (param == layer.name() + ours) return layer.name() + theirs;
  }
  return param;
}

bool IsTorchCounter(const std::string& name) {
  return name.ends_with(".num_batches_tracked");
}

// Filters that have their channels last must not pass.
Shape WithFlatFilters(const LayerProto& layer, const Shape& stored) {
  const ConvolutionProto& conf = layer.convolution_conf();
  if (!layer.has_convolution_conf() || stored.size() != 4 ||
      stored[2] != (conf.has_kernel() ? conf.kernel() : conf.kernel_y()) ||
      stored[3] != (conf.has_kernel() ? conf.kernel() : conf.kernel_x()))
    return stored;
  return {stored[0], CountValues({stored[1], stored[2], stored[3]})};
}

}  // namespace singa
