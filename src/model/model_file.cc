#include "model/model_file.h"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "base/input_file.h"
#include "model/blob_protos.h"
#include "model/checkpoint.h"
#include "model/safetensors.h"

namespace singa {

DamagedFileError::DamagedFileError(const std::string& path,
                                   std::string_view problem)
    : InputError(fmt::format("\"{}\" is damaged or not a checkpoint: {}", path,
                             problem)) {}

ModelFile ModelFile::Open(const std::string& path) {
  InputFile file(path);
  if (!path.ends_with(".safetensors") && !StartsLikeSafetensors(file))
    return {path, ReadBlobProtos(file), std::nullopt};
  auto reader = std::make_unique<SafetensorsReader>(std::move(file));
  std::optional<TrainingState> state = VerifyCheckpoint(*reader);
  return {path, std::move(reader), std::move(state)};
}

std::optional<size_t> FindNotFinite(std::span<const float> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) return i;
  }
  return std::nullopt;
}

}  // namespace singa
