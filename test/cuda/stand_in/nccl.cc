// The stand-in for NCCL: non-blocking communicators that one thread drives
// through group calls.

#include <nccl.h>

#include <utility>

#include "cuda/stand_in/machine.h"

struct ncclComm {
  int gpu, rank, size;
  std::shared_ptr<bool> aborted = std::make_shared<bool>(false);
  // The call in progress. It takes effect when the state has been asked twice.
  std::function<void()> pending{};
  bool was_asked = false;
};

namespace singa::stand_in {
namespace {

struct Part {
  ncclComm_t communicator;
  const void* from;
  void* to;
  size_t count;
  ncclDataType_t type;
  cudaStream_t stream;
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

template <typename Value>
void Add(const std::vector<Part>& parts) {
  for (size_t i = 0; i < parts[0].count; ++i) {
    Value sum = 0;
    for (const Part& part : parts)
      sum += static_cast<const Value*>(part.from)[i];
    for (const Part& part : parts) static_cast<Value*>(part.to)[i] = sum;
  }
}

// An all-reduce, which runs when every stream has come to it.
struct Sum {
  bool Finish() {
    if (is_done) return true;
    if (TheMachine().stalls_sums || starts.size() < parts.size()) return false;
    for (const Mark& start : starts)
      if (!start.Reach()) return false;
    parts[0].type == ncclDouble ? Add<double>(parts) : Add<float>(parts);
    is_done = true;
    return true;
  }

  std::vector<Part> parts;
  std::vector<Mark> starts{};
  bool is_done = false;
};

ncclResult_t BeginJoin(const std::vector<ncclComm_t>& joining) {
  std::set<int> gpus;
  std::set<int> ranks;
  for (ncclComm_t communicator : joining) {
    if (!gpus.insert(communicator->gpu).second ||
        !ranks.insert(communicator->rank).second ||
        communicator->size != std::ssize(joining)) {
      return ncclInvalidUsage;
    }
    if (!TheMachine().Synchronize(communicator->gpu))
      return ncclUnhandledCudaError;
    communicator->pending = [] {};
  }
  return ncclInProgress;
}

ncclResult_t BeginSum(const std::vector<Part>& parts) {
  const auto sum = std::make_shared<Sum>(Sum{parts});
  for (const Part& part : parts) {
    if (part.count != parts[0].count || part.type != parts[0].type ||
        part.communicator->size != std::ssize(parts)) {
      return ncclInvalidUsage;
    }
    part.communicator->pending = [sum, part] {
      sum->starts.push_back(part.stream->End());
      part.stream->Push([sum, aborted = part.communicator->aborted] {
        return *aborted || sum->Finish();
      });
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
    return call.parts.empty() ? ncclSuccess : BeginSum(call.parts);
  });
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* communicator, int size,
                                    ncclUniqueId /*id*/, int rank,
                                    ncclConfig_t* config) {
  return Nccl(__func__, [&] {
    const ncclConfig_t initial = NCCL_CONFIG_INITIALIZER;
    if (rank < 0 || rank >= size || config->magic != initial.magic)
      return ncclInvalidArgument;
    if (!group.is_open || config->blocking != 0) return ncclInvalidUsage;
    *communicator =
        group.joining.emplace_back(new ncclComm{CurrentGpu(), rank, size});
    return ncclSuccess;
  });
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count,
                           ncclDataType_t type, ncclRedOp_t operation,
                           ncclComm_t communicator, cudaStream_t stream) {
  return Nccl(__func__, [&] {
    if (!group.is_open || communicator->pending) return ncclInvalidUsage;
    const size_t bytes = count * (type == ncclDouble ? 8 : 4);
    const int gpu = communicator->gpu;
    if (operation != ncclSum || (type != ncclDouble && type != ncclFloat) ||
        stream->gpu != gpu || TheMachine().Owner(from, bytes) != gpu ||
        TheMachine().Owner(to, bytes) != gpu) {
      return ncclInvalidArgument;
    }
    group.parts.push_back({communicator, from, to, count, type, stream});
    return ncclSuccess;
  });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator,
                                   ncclResult_t* state) {
  *state = Nccl(__func__, [&] {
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
    *communicator->aborted = true;
    delete communicator;
    return ncclSuccess;
  });
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace singa::stand_in
