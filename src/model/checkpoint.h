// Our checkpoints: safetensors files with a version, a checksum and the
// training state in their metadata. docs/checkpoints.md has the format.

#ifndef SINGA_MODEL_CHECKPOINT_H_
#define SINGA_MODEL_CHECKPOINT_H_

#include <filesystem>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/output_file.h"
#include "model/model_file.h"
#include "model/safetensors.h"
#include "model/training_state.h"

namespace singa {

// The version that is written, and the latest that is read.
inline constexpr int kCheckpointVersion = 2;

// The name of a parameter's array: slot 0 is its value, 1 and 2 are the
// updater's h and v, and 3 and 4 the outer weights and momentum of local steps.
std::string ArrayName(const std::string& param, int slot);
// Whether `name` is that of optimiser state, or of a recurrent layer's state.
bool IsOnlyForResuming(const std::string& name);

// An array to be written holds a NaN or an infinity.
class NotFiniteError : public RunError {
 public:
  using RunError::RunError;
};

// Writes the whole file or nothing. Throws NotFiniteError or RunError.
void WriteCheckpoint(const std::filesystem::path& path,
                     const ArrayReader& source, const TrainingState& state);
// Writes as WriteCheckpoint does, but into an empty draft, which is left to the
// caller to commit.
void DraftCheckpoint(OutputFile& draft, const ArrayReader& source,
                     const TrainingState& state);

// The state that the header of `path` gives, unverified. Nothing if the file is
// not recognisably a checkpoint of ours.
std::optional<TrainingState> PeekCheckpoint(const std::filesystem::path& path);

// Reads all of `file` to verify its checksum. Gives nothing if it is a plain
// safetensors file. Throws DamagedFileError, or InputError for a later version.
std::optional<TrainingState> VerifyCheckpoint(const SafetensorsReader& file);

}  // namespace singa

#endif  // SINGA_MODEL_CHECKPOINT_H_
