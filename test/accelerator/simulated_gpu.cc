#include "accelerator/simulated_gpu.h"

#include <fmt/core.h>

#include <cstring>
#include <deque>
#include <map>
#include <utility>
#include <variant>

#include "accelerator/group_watch.h"
#include "accelerator/stream.h"
#include "accelerator/wire.h"
#include "base/text.h"
#include "ops/all.h"

namespace singa::simulated {
namespace {

using Bytes = std::shared_ptr<std::byte>;

// A kernel's frame in the memory that is behind the GPU's addresses.
struct Launch {
  std::vector<void*> addresses;
  Bytes scratch;
  StepState state;
  std::vector<Bytes> operands;
};

class SimulatedGpu final : public Gpu {
 public:
  SimulatedGpu(Machine& machine, int index)
      : machine_(machine),
        index_(index),
        card_(machine.cards.at(index)),
        stream_(machine.streams++),
        side_stream_(machine.streams++) {}

  [[nodiscard]] int index() const override { return index_; }
  [[nodiscard]] std::string Name() const override {
    return fmt::format("GPU {} ({})", index_, kModel);
  }

  [[nodiscard]] MemoryGrant FreeMemory() const override {
    return {machine_.capacity - machine_.memory.UsedBy(index_),
            "the free memory of " + Name()};
  }

  Buffer Allocate(int64_t bytes) override {
    if (card_.refused_allocation.Fires() || bytes > FreeMemory().bytes)
      throw RunError(
          fmt::format("{} has no room for {}", Name(), BytesText(bytes)));
    return machine_.memory.Allocate(index_, bytes);
  }

  Buffer AllocatePinned(int64_t bytes) override {
    return machine_.memory.Allocate(kPinned, bytes);
  }

  void Upload(const void* host, int64_t bytes, void* device) override {
    constexpr size_t kMostUploadsAhead = 16;
    if (uploads_.size() == kMostUploadsAhead) {
      Wait(uploads_.front());
      uploads_.pop_front();
    }
    machine_.counts.up += bytes;
    const auto* const first = static_cast<const std::byte*>(host);
    uploads_.push_back(stream_.Queue(
        [from = std::vector(first, first + bytes), to = Own(device, bytes)] {
          std::copy(from.begin(), from.end(), to.get());
        }));
  }

  void Download(const void* device, int64_t bytes, void* host) override {
    machine_.counts.down += bytes;
    Wait(stream_.Mark());
    std::memcpy(host, Own(device, bytes).get(), bytes);
  }

  bool EnablePeer(int other) override {
    if (!machine_.has_peer_access) return false;
    card_.reaches.at(other) = true;
    machine_.cards.at(other).reaches.at(index_) = true;
    return true;
  }

  void Copy(const void* from, int64_t bytes, void* to) override {
    CopyOn(stream_, from, bytes, to);
  }

  std::unique_ptr<SideCopy> NewSideCopy() override {
    return std::make_unique<StreamCopy>(*this);
  }

  Kernel Prepare(const Operation& operation) override {
    std::vector<Tensor> operands;
    std::visit(
        [&](auto op) {
          op.Operands([&](Tensor tensor, Access) {
            if (tensor) operands.push_back(tensor);
          });
        },
        operation);
    const auto kernel = std::make_shared<Kernel>(cpu_->Prepare(operation));
    return {kernel->scratch_bytes, [=, this](const Frame& frame) {
              Start(kernel, Translate(frame, operands, kernel->scratch_bytes));
            }};
  }

  // As with CUDA, the first run waits for each kernel, so that a fault is
  // blamed on its layer.
  Replay Record(std::vector<Kernel> kernels, std::span<void* const> addresses,
                std::byte* scratch) override {
    return [=, this, first = true](const StepState& state) mutable {
      ++machine_.counts.replays;
      mode_ = std::exchange(first, false) ? Mode::kFirstReplay : Mode::kReplay;
      for (const Kernel& kernel : kernels)
        kernel.run({addresses, scratch, state});
      mode_ = Mode::kDirect;
    };
  }

  void Synchronize() override {
    Wait(stream_.Mark());
    Wait(side_stream_.Mark());
  }

  class Member;

 private:
  enum class Mode { kDirect, kFirstReplay, kReplay };
  class StreamCopy final : public SideCopy {
   public:
    explicit StreamCopy(SimulatedGpu& gpu) : gpu_(gpu) {}

    void Start(const void* device, int64_t bytes, void* pinned) override {
      if (done_.valid() && !IsDone())
        throw RunError("a side copy was started again before it was done");
      gpu_.side_stream_.Follow(gpu_.stream_.Mark());
      if (bytes > 0) gpu_.CopyOn(gpu_.side_stream_, device, bytes, pinned);
      done_ = gpu_.side_stream_.Mark();
    }
    bool IsDone() override {
      const auto status = done_.wait_for(std::chrono::seconds(0));
      gpu_.ThrowIfFailed();
      return status == std::future_status::ready;
    }
    void Wait() override { gpu_.Wait(done_); }

   private:
    SimulatedGpu& gpu_;
    Event done_;
  };

  [[nodiscard]] Bytes Own(const void* address, int64_t bytes) const {
    return machine_.memory.FindOwn(index_, address, bytes);
  }

  void CopyOn(Stream& stream, const void* from, int64_t bytes, void* to) {
    const Memory::Place source = machine_.memory.Find(from, bytes);
    const Memory::Place target = machine_.memory.Find(to, bytes);
    if (source.owner == kPinned) {
      machine_.counts.up += bytes;
    } else if (target.owner == kPinned) {
      machine_.counts.down += bytes;
    } else if (source.owner != target.owner) {
      if (!(source.owner == index_ && card_.reaches.at(target.owner)) &&
          !(target.owner == index_ && card_.reaches.at(source.owner)))
        throw RunError(fmt::format("{} cannot copy from GPU {} to GPU {}",
                                   Name(), source.owner, target.owner));
      machine_.counts.peer += bytes;
    }
    stream.Queue(
        [=] { std::memcpy(target.bytes.get(), source.bytes.get(), bytes); });
  }

  // Maps the frame's addresses to the bytes behind them. Only the operands are
  // reachable, and must be on this GPU.
  [[nodiscard]] Launch Translate(const Frame& frame,
                                 const std::vector<Tensor>& operands,
                                 int64_t scratch_bytes) const {
    Launch launch{
        std::vector<void*>(frame.addresses.size()),
        scratch_bytes > 0 ? Own(frame.scratch, scratch_bytes) : nullptr,
        frame.state,
        {}};
    for (const Tensor tensor : operands) {
      launch.operands.push_back(Own(frame.addresses[tensor.id], 1));
      launch.addresses[tensor.id] = launch.operands.back().get();
    }
    return launch;
  }

  void Start(std::shared_ptr<Kernel> kernel, Launch launch) {
    if (mode_ == Mode::kDirect) ++machine_.counts.launches;
    const Event done = stream_.Queue([&card = card_, kernel = std::move(kernel),
                                      launch = std::move(launch)] {
      if (card.failing_kernel.Fires()) card.broken = true;
      if (!card.broken)
        kernel->run({launch.addresses, launch.scratch.get(), launch.state});
    });
    if (mode_ == Mode::kFirstReplay) Wait(done);
  }

  void Wait(const Event& event) const {
    group_ != nullptr ? group_->Await(event) : event.wait();
    ThrowIfFailed();
  }

  void ThrowIfFailed() const {
    if (card_.broken) throw RunError("a kernel failed on " + Name());
    if (group_ != nullptr) group_->ThrowIfFailed();
  }

  Machine& machine_;
  const int index_;
  Card& card_;
  std::unique_ptr<Device> cpu_ = MakeCpuDevice(1);
  Mode mode_ = Mode::kDirect;
  std::deque<Event> uploads_;
  GroupWatch* group_ = nullptr;
  Stream stream_;
  Stream side_stream_;
};

// One GPU's end of a group. Its calls run on a stream of their own, one after
// another, as NCCL's do. A broken GPU joins none.
class SimulatedGpu::Member final : public ProcessGroup {
 public:
  Member(SimulatedGpu& gpu, std::shared_ptr<GroupWatch> group,
         const GroupSeats& seats, int rank)
      : gpu_(gpu),
        group_(std::move(group)),
        wire_(seats.id, rank, seats.size),
        calls_(gpu.machine_.streams++) {
    gpu_.group_ = group_.get();
  }
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;
  ~Member() override {
    group_->Await(calls_.Mark());
    gpu_.group_ = nullptr;
  }

  [[nodiscard]] int rank() const override { return wire_.rank(); }
  [[nodiscard]] int size() const override { return wire_.size(); }
  [[nodiscard]] bool has_one_queue() const override { return true; }

  void Sum(double* values, int64_t count) override {
    Call call(wire_);
    call.AllReduce(Behind(std::span(values, count)));
    Wait(Start(std::move(call)));
  }
  void Trade(std::span<const Parcel> sends,
             std::span<const Parcel> receives) override {
    Call call(wire_);
    for (const Parcel& each : sends)
      call.Send(each.worker, Behind(each.values));
    for (const Parcel& each : receives)
      call.Receive(each.worker, Behind(each.values));
    Wait(Start(std::move(call)));
  }
  Transfer ReduceScatter(std::span<float> values, int64_t slice) override {
    Call call(wire_);
    values = Behind(values);
    for (int owner = 0; owner < size(); ++owner)
      call.Reduce(owner, Slice(values, slice, owner));
    return Start(std::move(call));
  }
  Transfer AllGather(std::span<float> values, int64_t slice) override {
    Call call(wire_);
    values = Behind(values);
    for (int owner = 0; owner < size(); ++owner)
      call.Broadcast(owner, Slice(values, slice, owner));
    return Start(std::move(call));
  }
  [[nodiscard]] bool IsDone(Transfer transfer) override {
    return transfer == kNoTransfer;
  }
  void Wait(Transfer transfer) override {
    if (transfer != kNoTransfer)
      gpu_.stream_.Follow(ends_.extract(transfer).mapped());
  }
  void Abandon() override {
    group_->Fail(RunError("the simulated GPUs were abandoned"));
  }

 private:
  // The bytes behind a GPU's addresses, which the next Start keeps alive.
  template <typename T>
  std::span<T> Behind(std::span<T> values) {
    const int64_t bytes = std::ssize(std::as_bytes(values));
    gpu_.machine_.counts.summed += bytes;
    used_.push_back(gpu_.Own(values.data(), bytes));
    return {reinterpret_cast<T*>(used_.back().get()), values.size()};
  }

  Transfer Start(Call call) {
    calls_.Follow(gpu_.stream_.Mark());
    ends_[++started_] =
        calls_.Queue([this, call = std::move(call),
                      used = std::exchange(used_, {})]() mutable {
          if (gpu_.card_.broken) return;
          const bool hangs = gpu_.card_.hanging_sum.Fires();
          group_->Run([&] { return !hangs && call.Poll(); });
        });
    return started_;
  }

  SimulatedGpu& gpu_;
  std::shared_ptr<GroupWatch> group_;
  Wire wire_;
  std::vector<Bytes> used_;
  Transfer started_ = kNoTransfer;
  std::map<Transfer, Event> ends_;
  Stream calls_;
};

}  // namespace

std::unique_ptr<Gpu> OpenGpu(Machine& machine, int index) {
  return std::make_unique<SimulatedGpu>(machine, index);
}

std::vector<std::unique_ptr<ProcessGroup>> JoinGpus(
    std::span<Gpu* const> gpus, const GroupSeats& seats,
    std::chrono::milliseconds timeout) {
  const auto group =
      std::make_shared<GroupWatch>(timeout, std::ssize(gpus) < seats.size);
  std::vector<std::unique_ptr<ProcessGroup>> members;
  std::array<bool, kGpus> taken{};
  for (Gpu* gpu : gpus) {
    if (std::exchange(taken.at(gpu->index()), true))
      throw RunError(gpu->Name() + " is in a group twice");
    members.push_back(std::make_unique<SimulatedGpu::Member>(
        dynamic_cast<SimulatedGpu&>(*gpu), group, seats,
        seats.first + static_cast<int>(members.size())));
  }
  return members;
}

}  // namespace singa::simulated
