// The stand-in for NCCL: non-blocking communicators that one thread drives
// through group calls, in one process or several. Ranks whose calls differ in
// order fail, and a send that its receiver does not reach never ends.

#include <nccl.h>

#include <chrono>
#include <thread>
#include <tuple>
#include <utility>

#include "accelerator/wire.h"
#include "cuda/stand_in/machine.h"

namespace singa::stand_in {
namespace {

// What the work on a stream keeps of a communicator.
struct Link {
  Link(const std::string& id, int rank, int size) : wire(id, rank, size) {}

  simulated::Wire wire;
  bool aborted = false;
  bool mismatched = false;
  Mark last{};  // The end of its newest call.
};

}  // namespace
}  // namespace singa::stand_in

struct ncclComm {
  int gpu;
  std::shared_ptr<void> link;
  // The call in progress. It takes effect when the state has been asked twice.
  std::function<void()> pending{};
  bool was_asked = false;
  // Runs the calls unasked, since another process may be waiting for them.
  std::jthread driver{};
};

namespace singa::stand_in {
namespace {

std::shared_ptr<Link> LinkOf(ncclComm_t communicator) {
  return std::static_pointer_cast<Link>(communicator->link);
}

// One communicator's calls in a group call.
struct Part {
  ncclComm_t communicator;
  std::shared_ptr<Link> link;
  cudaStream_t stream;
  simulated::Call call;
};

struct GroupCall {
  bool is_open = false;
  std::vector<ncclComm_t> joining;
  std::vector<Part> parts;
};
thread_local GroupCall group;

ncclResult_t Nccl(const std::string& name, const auto& body) {
  return Call(name, ncclSystemError, body);
}

// Adds a call, which must be in place on `count` values, to the open group.
template <typename Value>
ncclResult_t AddCall(const std::string& name, bool is_valid, void* values,
                     size_t count, ncclComm_t communicator, cudaStream_t stream,
                     const auto& add) {
  return Nccl(name, [&] {
    if (!group.is_open || communicator->pending) return ncclInvalidUsage;
    if (!is_valid || stream->gpu != communicator->gpu ||
        TheMachine().Owner(values, count * sizeof(Value)) != communicator->gpu)
      return ncclInvalidArgument;
    const std::shared_ptr<Link> link = LinkOf(communicator);
    if (group.parts.empty() || group.parts.back().link != link)
      group.parts.push_back(
          {communicator, link, stream, simulated::Call(link->wire)});
    add(group.parts.back().call, std::span(static_cast<Value*>(values), count));
    return ncclSuccess;
  });
}

// A group call, which runs when every stream has come to it.
struct Launched {
  bool Finish() {
    if (TheMachine().stalls_sums || starts.size() < parts.size()) return false;
    for (const Mark& start : starts)
      if (!start.Reach()) return false;
    // The ranks of this process send, then receive, then see that all is taken.
    bool is_done = false;
    for (int round = 0; round < 3 && !is_done; ++round) {
      is_done = true;
      for (Part& part : parts) {
        try {
          is_done = !part.link->mismatched && part.call.Poll() && is_done;
        } catch (const RunError&) {
          part.link->mismatched = true;
          is_done = false;
        }
      }
    }
    return is_done;
  }

  std::vector<Part> parts;
  std::vector<Mark> starts{};
};

void Drive(const std::stop_token& stop, const std::shared_ptr<Link>& link) {
  while (!stop.stop_requested()) {
    // An abort holds the mutex while it waits for this thread.
    if (const std::unique_lock lock(TheMachine().mutex, std::try_to_lock); lock)
      std::ignore = link->last.Reach();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

ncclResult_t BeginJoin(const std::vector<ncclComm_t>& joining) {
  std::set<int> gpus;
  std::set<int> ranks;
  for (ncclComm_t communicator : joining) {
    const std::shared_ptr<Link> link = LinkOf(communicator);
    if (!gpus.insert(communicator->gpu).second ||
        !ranks.insert(link->wire.rank()).second)
      return ncclInvalidUsage;
    if (!TheMachine().Synchronize(communicator->gpu))
      return ncclUnhandledCudaError;
    communicator->pending = [] {};
    if (link->wire.size() == std::ssize(joining)) continue;
    TheMachine().spans_processes = true;
    communicator->driver = std::jthread(Drive, link);
  }
  return ncclInProgress;
}

ncclResult_t BeginCalls(const std::vector<Part>& parts) {
  const auto launched = std::make_shared<Launched>(Launched{parts});
  for (const Part& part : parts) {
    part.communicator->pending = [launched, link = part.link,
                                  stream = part.stream] {
      launched->starts.push_back(stream->End());
      stream->Push(
          [launched, link] { return link->aborted || launched->Finish(); });
      link->last = stream->End();
    };
  }
  return ncclInProgress;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

ncclResult_t ncclGetVersion(int* version) {
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclInvalidUsage ? "invalid usage" : "system error";
}

const char* ncclGetLastError(ncclComm_t /*communicator*/) {
  return "NCCL's reason";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  return Nccl(__func__, [&] {
    *id = {};
    simulated::Wire::NewId().copy(id->internal, sizeof(id->internal) - 1);
    return ncclSuccess;
  });
}

ncclResult_t ncclGroupStart() {
  return std::exchange(group.is_open, true) ? ncclInvalidUsage : ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  const GroupCall call = std::exchange(group, {});
  return Nccl(__func__, [&] {
    if (!call.is_open || (!call.joining.empty() && !call.parts.empty()))
      return ncclInvalidUsage;
    if (!call.joining.empty()) return BeginJoin(call.joining);
    return call.parts.empty() ? ncclSuccess : BeginCalls(call.parts);
  });
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* communicator, int size,
                                    ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  return Nccl(__func__, [&] {
    const ncclConfig_t initial = NCCL_CONFIG_INITIALIZER;
    if (rank < 0 || rank >= size || config->magic != initial.magic)
      return ncclInvalidArgument;
    if (!group.is_open || config->blocking != 0) return ncclInvalidUsage;
    *communicator = group.joining.emplace_back(new ncclComm{
        CurrentGpu(), std::make_shared<Link>(id.internal, rank, size)});
    return ncclSuccess;
  });
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count,
                           ncclDataType_t type, ncclRedOp_t operation,
                           ncclComm_t communicator, cudaStream_t stream) {
  return AddCall<double>(
      __func__, from == to && type == ncclDouble && operation == ncclSum, to,
      count, communicator, stream,
      [](auto& call, auto values) { call.AllReduce(values); });
}

ncclResult_t ncclReduce(const void* from, void* to, size_t count,
                        ncclDataType_t type, ncclRedOp_t operation, int root,
                        ncclComm_t communicator, cudaStream_t stream) {
  return AddCall<float>(
      __func__, from == to && type == ncclFloat && operation == ncclSum, to,
      count, communicator, stream,
      [&](auto& call, auto values) { call.Reduce(root, values); });
}

ncclResult_t ncclBroadcast(const void* from, void* to, size_t count,
                           ncclDataType_t type, int root,
                           ncclComm_t communicator, cudaStream_t stream) {
  return AddCall<float>(
      __func__, from == to && type == ncclFloat, to, count, communicator,
      stream, [&](auto& call, auto values) { call.Broadcast(root, values); });
}

ncclResult_t ncclReduceScatter(const void* from, void* to, size_t count,
                               ncclDataType_t type, ncclRedOp_t operation,
                               ncclComm_t communicator, cudaStream_t stream) {
  const simulated::Wire& wire = LinkOf(communicator)->wire;
  float* const all = static_cast<float*>(to) - wire.rank() * count;
  return AddCall<float>(
      __func__, from == all && type == ncclFloat && operation == ncclSum, all,
      wire.size() * count, communicator, stream, [&](auto& call, auto values) {
        for (int root = 0; root < wire.size(); ++root)
          call.Reduce(root, values.subspan(root * count, count));
      });
}

ncclResult_t ncclAllGather(const void* from, void* to, size_t count,
                           ncclDataType_t type, ncclComm_t communicator,
                           cudaStream_t stream) {
  const simulated::Wire& wire = LinkOf(communicator)->wire;
  return AddCall<float>(__func__,
                        from == static_cast<float*>(to) + wire.rank() * count &&
                            type == ncclFloat,
                        to, wire.size() * count, communicator, stream,
                        [&](auto& call, auto values) {
                          for (int root = 0; root < wire.size(); ++root)
                            call.Broadcast(root,
                                           values.subspan(root * count, count));
                        });
}

ncclResult_t ncclSend(const void* from, size_t count, ncclDataType_t type,
                      int peer, ncclComm_t communicator, cudaStream_t stream) {
  return AddCall<float>(
      __func__, type == ncclFloat, const_cast<void*>(from), count, communicator,
      stream, [&](auto& call, auto values) { call.Send(peer, values); });
}

ncclResult_t ncclRecv(void* to, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t communicator, cudaStream_t stream) {
  return AddCall<float>(
      __func__, type == ncclFloat, to, count, communicator, stream,
      [&](auto& call, auto values) { call.Receive(peer, values); });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator,
                                   ncclResult_t* state) {
  *state = Nccl(__func__, [&] {
    if (LinkOf(communicator)->mismatched) return ncclInvalidUsage;
    if (!communicator->pending) return ncclSuccess;
    communicator->was_asked = !communicator->was_asked;
    if (communicator->was_asked) return ncclInProgress;
    std::exchange(communicator->pending, nullptr)();
    return ncclSuccess;
  });
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  return Nccl(__func__, [&] {
    LinkOf(communicator)->aborted = true;
    LinkOf(communicator)->last = {};
    delete communicator;
    return ncclSuccess;
  });
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace singa::stand_in
