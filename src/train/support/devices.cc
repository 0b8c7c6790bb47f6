#include "train/support/devices.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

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

bool IsSameAddress(const sockaddr* a, const sockaddr* b) {
  if (a == nullptr || a->sa_family != b->sa_family) return false;
  if (a->sa_family == AF_INET)
    return reinterpret_cast<const sockaddr_in*>(a)->sin_addr.s_addr ==
           reinterpret_cast<const sockaddr_in*>(b)->sin_addr.s_addr;
  return std::memcmp(&reinterpret_cast<const sockaddr_in6*>(a)->sin6_addr,
                     &reinterpret_cast<const sockaddr_in6*>(b)->sin6_addr,
                     sizeof(in6_addr)) == 0;
}

std::string InterfaceOf(const std::string& host) {
  addrinfo* addresses = nullptr;
  if (host == "localhost" ||
      getaddrinfo(host.c_str(), nullptr, nullptr, &addresses) != 0)
    return "lo";
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> own_addresses(
      addresses, freeaddrinfo);
  ifaddrs* cards = nullptr;
  if (getifaddrs(&cards) != 0) return "lo";
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> own_cards(cards,
                                                               freeifaddrs);
  for (const addrinfo* each = addresses; each != nullptr;
       each = each->ai_next) {
    for (const ifaddrs* card = cards; card != nullptr; card = card->ifa_next) {
      if (IsSameAddress(card->ifa_addr, each->ai_addr)) return card->ifa_name;
    }
  }
  return "lo";
}

}  // namespace

void ConfineNccl(const std::string& host, bool has_launcher) {
  if (has_launcher && host == "localhost") return;
  setenv("NCCL_SOCKET_IFNAME", ("=" + InterfaceOf(host)).c_str(),
         /*overwrite=*/0);
}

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
