#include "inference/trained_job.h"

#include <fmt/core.h>

#include <filesystem>
#include <system_error>

#include "data/records/output_path.h"
#include "model/safetensors.h"
#include "proto/job.pb.h"
#include "train/restore/model_metadata.h"
#include "train/workspace/workspace.h"

namespace singa {
namespace {

// Whether a run could resume from the file, wherever it lies.
bool IsCheckpoint(const std::string& path) try {
  return StartsLikeSafetensors(InputFile(path)) && ModelFile::Open(path).state;
} catch (const InputError&) {
  return false;
}

}  // namespace

InputError RequestedFile::OverwriteError(std::string_view use) const {
  return InputError{
      fmt::format("{} would overwrite {}, which is {}; name another file", flag,
                  path, use)};
}

void RequestedFile::Prepare() const {
  std::error_code ignored;  // If this fails, so does writing.
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(),
                                      ignored);
}

TrainedJob TrainedJob::Open(const RunOptions& options,
                            const RequestedFile& destination, Log& log) {
  TrainedJob trained{Job::Load(options.job_path, options.override_text)};
  Job& job = trained.job;
  if (options.user_types != nullptr) job.set_user_types(*options.user_types);
  for (const std::string& warning : job.warnings()) log.Warning(warning);

  const Workspace workspace(job);
  const std::string& path = destination.path;
  if (const std::string why = WhyUnwritable(path, workspace.path());
      !why.empty()) {
    throw InputError(
        fmt::format("{} cannot write {}: {}", destination.flag, path, why));
  }
  if (const std::string use = OtherUse(job, path); !use.empty())
    throw destination.OverwriteError(use);
  if (SameFile(workspace.PagePath(), path))
    throw destination.OverwriteError("the report of the job's run");
  if (IsCheckpoint(path)) throw destination.OverwriteError("a checkpoint");

  trained.model = FindTrainedModel(job, workspace, options.model_path, log);
  for (const ModelFile& file : trained.model.files) {
    if (SameFile(file.path, path))
      throw destination.OverwriteError("the model");
  }
  trained.metadata = MetadataOfModel(job, trained.model);
  return trained;
}

}  // namespace singa
