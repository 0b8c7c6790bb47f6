#include "device/cuda/communicators.h"

#include <fmt/core.h>
#include <nccl.h>

#include <chrono>
#include <cstring>
#include <thread>
#include <utility>

#include "base/lost_peer.h"

namespace singa::cuda {
namespace {

using Clock = std::chrono::steady_clock;

// The deadline for NCCL's work on the host. The
// first calls find the topology and connect the GPUs, and that can take tens of
// seconds.
constexpr std::chrono::seconds kHostDeadline{300};

bool IsFailure(ncclResult_t status) {
  return status != ncclSuccess && status != ncclInProgress;
}

std::string ReasonOf(ncclResult_t status) {
  const std::string_view detail = ncclGetLastError(nullptr);
  return fmt::format("{}{}{}", ncclGetErrorString(status),
                     detail.empty() ? "" : ": ", detail);
}

}  // namespace

std::string NewUniqueId() {
  ncclUniqueId id{};
  if (const ncclResult_t status = ncclGetUniqueId(&id); IsFailure(status))
    throw RunError("ncclGetUniqueId failed: " + ReasonOf(status));
  return {id.internal, sizeof(id.internal)};
}

std::string Request::Text() const {
  if (kind == Kind::kTrade) return "a trade of values";
  return fmt::format("{} of {} values",
                     kind == Kind::kSum         ? "a sum"
                     : kind == Kind::kAllGather ? "an all-gather"
                                                : "a reduce-scatter",
                     count);
}

void Poll(const std::function<bool()>& is_done) {
  // Most waits are shorter than a sleep.
  const auto spin_until = Clock::now() + std::chrono::milliseconds(1);
  while (!is_done()) {
    if (Clock::now() < spin_until) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
}

Communicators::Communicators(std::span<const int> gpus, const GroupSeats& seats,
                             DriverMutex& driver_mutex,
                             const std::atomic<bool>& stop)
    : seats_(seats), driver_mutex_(driver_mutex), stop_(stop) {
  for (const int index : gpus)
    ranks_.push_back({index, NewStream(index, /*urgent=*/true)});
  ncclUniqueId id{};
  if (seats.id.size() != sizeof(id))
    throw RunError(
        "the ranks' ids of an NCCL group differ in size; put the same NCCL on "
        "every host");
  std::memcpy(&id, seats.id.data(), sizeof(id));
  std::vector<ncclConfig_t> configs(ranks_.size(), NCCL_CONFIG_INITIALIZER);
  try {
    CallTogether("ncclCommInitRankConfig", [&](size_t rank) {
      SINGA_CALL(gpu(rank), cudaSetDevice, gpu(rank));
      configs[rank].blocking = 0;
      return ncclCommInitRankConfig(&ranks_[rank].communicator, seats.size, id,
                                    seats.first + static_cast<int>(rank),
                                    &configs[rank]);
    });
  } catch (...) {
    Abort();
    throw;
  }
}

void Communicators::ThrowStalled(const std::string& text) const {
  if (std::ssize(ranks_) < seats_.size) throw LostPeerError(text);
  throw RunError(text);
}

// NCCL reports a connection that breaks as a remote error or as a system error.
void Communicators::Require(size_t rank, std::string_view call,
                            int status) const {
  const auto result = static_cast<ncclResult_t>(status);
  if (!IsFailure(result)) return;
  const std::string text =
      fmt::format("GPU {}: {} failed: {}.", gpu(rank), call, ReasonOf(result));
  if (result == ncclRemoteError || result == ncclSystemError)
    ThrowStalled(text);
  throw RunError(text);
}

void Communicators::Queue(std::span<const Request> requests) {
  for (size_t rank = 0; rank < ranks_.size(); ++rank) {
    SINGA_CALL(gpu(rank), cudaSetDevice, gpu(rank));
    SINGA_CALL(gpu(rank), cudaStreamWaitEvent, stream(rank),
               requests[rank].event, cudaEventWaitDefault);
  }
  CallTogether("NCCL's part in " + requests[0].Text(),
               [&](size_t rank) { return Call(rank, requests[rank]); });
  for (size_t rank = 0; rank < ranks_.size(); ++rank) {
    SINGA_CALL(gpu(rank), cudaSetDevice, gpu(rank));
    SINGA_CALL(gpu(rank), cudaEventRecord, requests[rank].event, stream(rank));
  }
}

int Communicators::Call(size_t rank, const Request& request) const {
  using Kind = Request::Kind;
  ncclComm* const group = ranks_[rank].communicator;
  cudaStream_t queue = stream(rank);
  if (request.kind == Kind::kSum)
    return ncclAllReduce(request.values, request.values, request.count,
                         ncclDouble, ncclSum, group, queue);
  ncclResult_t status = ncclSuccess;
  const auto note = [&](ncclResult_t result) {
    if (IsFailure(result)) status = result;
  };
  for (const ProcessGroup::Parcel& each : request.sends)
    note(ncclSend(each.values.data(), each.values.size(), ncclFloat,
                  each.worker, group, queue));
  for (const ProcessGroup::Parcel& each : request.receives)
    note(ncclRecv(each.values.data(), each.values.size(), ncclFloat,
                  each.worker, group, queue));
  if (request.kind == Kind::kTrade) return status;

  const bool gathers = request.kind == Kind::kAllGather;
  const std::span all(static_cast<float*>(request.values), request.count);
  if (request.count == request.slice * seats_.size) {
    float* const own = all.data() + (seats_.first + rank) * request.slice;
    return gathers ? ncclAllGather(own, all.data(), request.slice, ncclFloat,
                                   group, queue)
                   : ncclReduceScatter(all.data(), own, request.slice,
                                       ncclFloat, ncclSum, group, queue);
  }
  // NCCL's own two need equal slices.
  for (int owner = 0; owner < seats_.size; ++owner) {
    const std::span<float> part =
        ProcessGroup::Slice(all, request.slice, owner);
    if (part.empty()) break;
    note(gathers ? ncclBroadcast(part.data(), part.data(), part.size(),
                                 ncclFloat, owner, group, queue)
                 : ncclReduce(part.data(), part.data(), part.size(), ncclFloat,
                              ncclSum, owner, group, queue));
  }
  return status;
}

void Communicators::CallTogether(std::string_view name,
                                 const std::function<int(size_t)>& call) {
  std::unique_lock lock(driver_mutex_, std::defer_lock);
  Await(name, [&] { return lock.try_lock(); });
  Require(0, name, ncclGroupStart());
  try {
    for (size_t rank = 0; rank < ranks_.size(); ++rank)
      Require(rank, name, call(rank));
  } catch (...) {
    ncclGroupEnd();
    throw;
  }
  Require(0, name, ncclGroupEnd());
  Await(name, [&] { return HasFinishedOnHost(name); });
}

void Communicators::Await(std::string_view name,
                          const std::function<bool()>& is_done) const {
  const auto deadline = Clock::now() + kHostDeadline;
  Poll([&] {
    if (is_done()) return true;
    if (stop_) ThrowFailure(gpu(0), name, "a worker of the group has stopped");
    if (Clock::now() < deadline) return false;
    ThrowStalled(fmt::format(
        "GPU {}: {} had no answer in {} s; NCCL_DEBUG=INFO shows why", gpu(0),
        name, kHostDeadline.count()));
  });
}

bool Communicators::HasFinishedOnHost(std::string_view last_call) const {
  bool finished = true;
  for (size_t rank = 0; rank < ranks_.size(); ++rank) {
    ncclResult_t state = ncclSuccess;
    Require(rank, "ncclCommGetAsyncError",
            ncclCommGetAsyncError(ranks_[rank].communicator, &state));
    Require(rank, last_call, state);
    finished = finished && state == ncclSuccess;
  }
  return finished;
}

// Abort is also the orderly shutdown, since ncclCommDestroy can block. It does
// not take the driver mutex, whose holder may be waiting for the very calls
// that this stops.
void Communicators::Abort() noexcept {
  // One group call, so that no communicator waits for a call that another has
  // yet to stop.
  ncclGroupStart();
  for (Rank& rank : ranks_) {
    if (rank.communicator != nullptr)
      ncclCommAbort(std::exchange(rank.communicator, nullptr));
  }
  ncclGroupEnd();
}

}  // namespace singa::cuda
