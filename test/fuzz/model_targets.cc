// Checkpoints: safetensors with and without our metadata, and 0.3's.

#include <numeric>

#include "fuzz/target.h"
#include "model/checkpoint.h"
#include "proto/common.pb.h"
#include "support/scratch_dir.h"

namespace singa {
namespace {

class SmallModel final : public ArrayReader {
 public:
  [[nodiscard]] const ArrayShapes& arrays() const override { return arrays_; }
  void Read(const std::string& /*name*/, int64_t first,
            std::span<float> values) const override {
    std::iota(values.begin(), values.end(), static_cast<float>(first));
  }

 private:
  ArrayShapes arrays_{{"w", {2, 2}}, {"w:h", {4}}};
};

TrainingState SmallState() {
  InputMetadata metadata;
  metadata.shape = {1};
  metadata.columns = {2, {"x", "y"}, {0}, {1}};
  metadata.label_kind = LabelKind::kClassName;
  metadata.outputs = 2;
  metadata.class_names = {"cat", "dog"};
  metadata.scaling = {{0.5}, {2}};
  return {.updater = "kSGD",
          .updates = 5,
          .groups = {{.step = 5,
                      .positions = {{"train", {{"data", 40}}}},
                      .metrics = {{"loss", "accuracy", 1.5, 16}}}},
          .metadata = {{"data", metadata}}};
}

bool RunModelFile(std::string_view input) try {
  const MemoryFile file(input);
  const ModelFile model = ModelFile::Open(file.path());
  for (const auto& array : model.reader->arrays()) {
    ForEachChunk(CountValues(array.second),
                 [&](int64_t first, std::span<float> values) {
                   model.reader->Read(array.first, first, values);
                 });
  }
  return true;
} catch (const InputError&) {
  return false;
}

std::vector<std::string> SafetensorsSeeds() {
  const ScratchDir folder;
  WriteCheckpoint(folder.Path("ours"), SmallModel(), SmallState());
  const std::string plain = SafetensorsHeader({{"w", {2}}}, {{"by", "hand"}});
  std::string halves = plain;
  halves.replace(halves.find("F32"), 3, "F16");
  halves.replace(halves.find("[2]"), 3, "[4]");
  const std::string values(8, '\1');
  return {ContentsOf(folder.Path("ours")), plain + values, halves + values};
}

std::vector<std::string> BlobProtosSeeds() {
  BlobProtos message;
  for (const char* name : {"0#w", "b"}) {
    message.add_name(name);
    message.add_version(5);
    BlobProto& blob = *message.add_blob();
    blob.add_shape(1);
    blob.add_shape(2);
    blob.mutable_data()->Resize(2, 0.5F);
  }
  return {message.SerializeAsString()};
}

// Fuzzes the training state's parser directly: in a checkpoint, the checksum
// would keep nearly every input from it.
bool RunState(std::string_view input) {
  const std::optional<TrainingState> state =
      DecodeTrainingState(std::string(input));
  if (!state) return false;
  Expect(DecodeTrainingState(EncodeTrainingState(*state)) == state,
         "a state can be saved again");
  return true;
}

std::vector<std::string> StateSeeds() {
  return {EncodeTrainingState(SmallState())};
}

}  // namespace

std::vector<FuzzTarget> ModelTargets() {
  return {{"safetensors", RunModelFile, SafetensorsSeeds},
          {"blob_protos", RunModelFile, BlobProtosSeeds},
          {"training_state", RunState, StateSeeds}};
}

}  // namespace singa
