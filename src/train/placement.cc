#include "train/placement.h"

#include <fmt/format.h>

#include "base/resources.h"
#include "config/topology.h"
#include "device/cpu/cpu_device.h"
#include "device/reference/reference_device.h"

namespace singa {
namespace {

// The list is dealt over the workers, and there is only one.
void RequireCpu(const Job& job) {
  const JobProto& conf = job.proto();
  if (conf.gpu().empty() || conf.gpu(0) < 0) return;
  throw job.Error(
      conf, "gpu",
      fmt::format("gpu: {} asks for a GPU, but GPU support is not built in; "
                  "to run on the CPU, remove the field or add -override "
                  "'gpu: -1'",
                  conf.gpu(0)),
      0);
}

void RequireBackPropagation(const Job& job) {
  const AlgProto& conf = job.proto().train_one_batch();
  if (!conf.has_user_alg() && conf.alg() == kBP) return;
  throw job.Error(
      conf, conf.has_user_alg() ? "user_alg" : "alg",
      fmt::format(
          "the algorithm {} is not in this version; use `alg: kBP`",
          conf.has_user_alg() ? conf.user_alg() : AlgType_Name(conf.alg())));
}

void RequireNoUnrolling(const Job& job, const auto& conf) {
  if (conf.unroll_len() <= 1) return;
  throw job.Error(conf, "unroll_len",
                  fmt::format("unroll_len is {}, but this version does not "
                              "unroll nets over time; remove the field",
                              conf.unroll_len()));
}

// Servers do not count: one worker updates its own parameters.
void RequireOneWorker(const Job& job) {
  const Topology topology = MakeTopology(job);
  if (topology.workers() == 1) return;
  throw job.Error(
      job.proto().cluster(),
      topology.worker_groups > 1 ? "nworker_groups" : "nworkers_per_group",
      fmt::format("the job has {} workers, but this version trains with one, "
                  "which uses every core; add -override 'cluster {{ "
                  "nworker_groups: 1 nworkers_per_group: 1 nserver_groups: 1 "
                  "}}'",
                  topology.workers()));
}

int Threads(const JobProto& job) {
  if (job.has_threads()) return job.threads();
  if (job.has_num_openblas_threads()) return job.num_openblas_threads();
  return GrantedCpus();
}

}  // namespace

void RequireSupported(const Job& job, bool training) {
  RequireCpu(job);
  RequireBackPropagation(job);
  RequireNoUnrolling(job, job.proto().neuralnet());
  for (const LayerProto& layer : job.proto().neuralnet().layer())
    RequireNoUnrolling(job, layer);
  if (training) RequireOneWorker(job);
}

std::unique_ptr<Device> MakeWorkerDevice(const JobProto& job) {
  return job.cpu_kernels() == kReference ? MakeReferenceDevice()
                                         : MakeCpuDevice(Threads(job));
}

}  // namespace singa
