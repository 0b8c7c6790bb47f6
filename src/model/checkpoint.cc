#include "model/checkpoint.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <string_view>

#include "model/hasher.h"

namespace singa {
namespace {

constexpr const char* kVersionKey = "singa.format_version";
constexpr const char* kChecksumKey = "singa.checksum";
constexpr const char* kStateKey = "singa.state";
constexpr std::array kSlotSuffixes{"", ":h", ":v", ":outer", ":outer_h"};

// The checksum covers what a checkpoint means, not how its header is spelt, so
// that a copy made by another safetensors library still verifies.
// The values of all arrays must be added, in name order.
class Checksum : public Hasher {
 public:
  Checksum(std::string_view version, std::string_view state,
           const ArrayShapes& arrays) {
    AddText(version);
    AddText(state);
    for (const auto& [name, shape] : arrays) {
      AddText(name);
      AddNumber(std::ssize(shape));
      for (const int64_t size : shape) AddNumber(size);
    }
  }

 private:
  void AddNumber(int64_t number) {
    Add({reinterpret_cast<const char*>(&number), sizeof(number)});
  }
  void AddText(std::string_view text) {
    AddNumber(std::ssize(text));
    Add(text);
  }
};

// Why `file` is not a whole checkpoint of `version`, if it is not.
std::optional<std::string_view> FindFault(const SafetensorsReader& file,
                                          std::string_view version) {
  const Metadata& metadata = file.metadata();
  if (!metadata.contains(kChecksumKey) || !metadata.contains(kStateKey))
    return "a part of its metadata is missing";
  Checksum checksum(version, metadata.at(kStateKey), file.arrays());
  for (const auto& array : file.arrays()) {
    if (file.dtype(array.first) != "F32")
      return "it has an array that is not F32";
    ForEachChunk(CountValues(array.second),
                 [&](int64_t first, std::span<float> values) {
                   file.Read(array.first, first, values);
                   checksum.Add(BytesOf(values));
                 });
  }
  if (checksum.Text() != metadata.at(kChecksumKey))
    return "its contents do not match its checksum";
  return std::nullopt;
}

void CheckVersion(const SafetensorsReader& file) {
  const auto entry = file.metadata().find(kVersionKey);
  int64_t version = 0;
  if (entry != file.metadata().end()) {
    const std::string& text = entry->second;
    std::from_chars(text.data(), text.data() + text.size(), version);
  }
  if (version < 1)
    throw DamagedFileError(file.path(), "it has no valid format version");
  if (version <= kCheckpointVersion) return;
  // The checksum covers the version, so a later writer's would not fit ours.
  for (int known = 1; known <= kCheckpointVersion; ++known) {
    if (FindFault(file, std::to_string(known))) continue;
    throw DamagedFileError(
        file.path(), fmt::format("its format version has changed from {} to {}",
                                 known, version));
  }
  throw InputError(fmt::format(
      "\"{}\" has checkpoint format version {}, but this singa reads only "
      "up to version {}; use a newer singa",
      file.path(), version, kCheckpointVersion));
}

}  // namespace

std::string ArrayName(const std::string& param, int slot) {
  return param + kSlotSuffixes.at(slot);
}

bool IsOnlyForResuming(const std::string& name) {
  return std::any_of(
             kSlotSuffixes.begin() + 1, kSlotSuffixes.end(),
             [&](const char* suffix) { return name.ends_with(suffix); }) ||
         name.ends_with(":state") || name.ends_with(":memory");
}

void WriteCheckpoint(const std::filesystem::path& path,
                     const ArrayReader& source, const TrainingState& state) {
  AtomicFile file(path);
  DraftCheckpoint(file.draft(), source, state);
  file.Commit();
}

void DraftCheckpoint(OutputFile& draft, const ArrayReader& source,
                     const TrainingState& state) {
  Metadata metadata{{kVersionKey, std::to_string(kCheckpointVersion)},
                    {kStateKey, EncodeTrainingState(state)}};
  Checksum checksum(metadata[kVersionKey], metadata[kStateKey],
                    source.arrays());
  const auto header = [&] {
    metadata[kChecksumKey] = checksum.Text();
    return SafetensorsHeader(source.arrays(), metadata);
  };

  draft.Append(header());  // A placeholder for the final header.
  for (const auto& array : source.arrays()) {
    ForEachChunk(
        CountValues(array.second), [&](int64_t first, std::span<float> values) {
          source.Read(array.first, first, values);
          if (FindNotFinite(values)) {
            throw NotFiniteError(fmt::format(
                "\"{}\" holds a value that is not finite", array.first));
          }
          checksum.Add(BytesOf(values));
          draft.Append(BytesOf(values));
        });
  }
  draft.Overwrite(0, header());
}

std::optional<TrainingState> PeekCheckpoint(
    const std::filesystem::path& path) try {
  const SafetensorsReader file{InputFile(path)};
  const auto state = file.metadata().find(kStateKey);
  if (state == file.metadata().end()) return std::nullopt;
  return DecodeTrainingState(state->second);
} catch (const InputError&) {
  return std::nullopt;
}

std::optional<TrainingState> VerifyCheckpoint(const SafetensorsReader& file) {
  const Metadata& metadata = file.metadata();
  if (!metadata.contains(kVersionKey) && !metadata.contains(kChecksumKey) &&
      !metadata.contains(kStateKey)) {
    return std::nullopt;
  }
  CheckVersion(file);
  if (const auto fault = FindFault(file, metadata.at(kVersionKey)))
    throw DamagedFileError(file.path(), *fault);
  std::optional<TrainingState> state =
      DecodeTrainingState(metadata.at(kStateKey));
  if (!state)
    throw DamagedFileError(file.path(), "its training state is malformed");
  return state;
}

}  // namespace singa
