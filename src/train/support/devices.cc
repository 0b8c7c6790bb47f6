#include "train/support/devices.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/affinity.h"
#include "base/resources.h"
#include "config/topology.h"
#include "device/cpu/cpu_device.h"
#include "device/reference/reference_device.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

std::unique_ptr<Device> MakeCpu(const JobProto& job, int threads,
                                const ThreadPlaces& places = {}) {
  if (job.cpu_kernels() == kReference) return MakeReferenceDevice();
  const cpu::Bfloat16Unit* unit =
      job.precision() == kBFloat16 ? cpu::FindBfloat16Unit() : nullptr;
  if (unit != nullptr) cpu::CheckBfloat16Unit(*unit);
  return MakeCpuDevice(std::make_unique<cpu::CorePool>(threads, places, unit));
}

Precision PrecisionOf(const JobProto& job) {
  if (job.precision() == kFloat32) return Precision::kFloat32;
  return job.precision() == kTF32 ? Precision::kTf32 : Precision::kBfloat16;
}

std::string ListGpus(std::vector<std::string> models) {
  for (size_t index = 0; index < models.size(); ++index)
    models[index] = fmt::format("{} ({})", index, models[index]);
  return fmt::format("{}", fmt::join(models, ", "));
}

int ThreadsPerWorker(const JobProto& job, int processes, int workers) {
  if (job.has_num_openblas_threads() && !job.has_threads())
    return job.num_openblas_threads();
  const int threads =
      job.has_threads() ? job.threads() : GrantedCpus() / processes;
  return std::max(threads / std::max(workers, 1), 1);
}

}  // namespace

Devices::Devices(const Job& job, GpuLoader load_gpus, int first, int workers,
                 CpuSharers sharers)
    : job_(job),
      first_(first),
      workers_(workers),
      sharers_(sharers),
      threads_(ThreadsPerWorker(job.proto(), sharers.count, workers)) {
  // The system places two threads well, and reading the topology takes time.
  const bool places = threads_ > 2 && sharers.index >= 0 &&
                      job.proto().cpu_kernels() != kReference;
  for (int worker = 0; worker < workers; ++worker) {
    const int gpu = GpuOf(worker);
    if (gpu == kCpu) {
      if (places && cpus_.empty()) cpus_ = ListCpus(AllowedCpus());
      continue;
    }
    try {
      if (!platform_) platform_ = load_gpus();
    } catch (const InputError& error) {
      throw Unusable(gpu, error.what());
    }
    if (const std::vector<std::string> models = platform_->Models();
        gpu >= std::ssize(models))
      throw Unusable(gpu,
                     fmt::format("this machine's are {}; name one of those",
                                 ListGpus(models)));
  }
}

int Devices::GpuOf(int worker) const {
  return GpuOfWorker(job_.proto(), first_ + worker);
}

std::unique_ptr<Device> Devices::Open(int gpu, int worker) const {
  if (gpu == kCpu) {
    return MakeCpu(
        job_.proto(), threads_,
        PlaceThreads(cpus_, threads_, sharers_.index * workers_ + worker,
                     sharers_.count * workers_));
  }
  try {
    return platform_->Open(gpu, PrecisionOf(job_.proto()));
  } catch (const InputError& error) {
    throw Unusable(gpu, error.what());
  }
}

std::unique_ptr<Device> Devices::OpenHost() const {
  return MakeCpu(job_.proto(), 1);
}

InputError Devices::Unusable(int gpu, const std::string& cause) const {
  const auto& list = job_.proto().gpu();
  return job_.Error(
      job_.proto(), "gpu",
      fmt::format("gpu: {} asks for a GPU, but {}. To run on the CPU, remove "
                  "the field or add -override 'gpu: -1'",
                  gpu, cause.substr(0, cause.find_last_not_of('.') + 1)),
      static_cast<int>(std::find(list.begin(), list.end(), gpu) -
                       list.begin()));
}

}  // namespace singa
