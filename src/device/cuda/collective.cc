#include "device/cuda/collective.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <map>
#include <string>
#include <thread>
#include <utility>

#include "base/lost_peer.h"
#include "device/cuda/communicators.h"

namespace singa::cuda {
namespace {

using Clock = std::chrono::steady_clock;

// The state that a group's workers in this process share. Thread-safe.
class Group final : public Watchdog {
 public:
  Group(std::span<const int> gpus, const GroupSeats& seats,
        DriverMutex& driver_mutex, std::chrono::milliseconds timeout)
      : timeout_(timeout),
        nccl_(gpus, seats, driver_mutex, stop_),
        requests_(gpus.size()) {}

  // Lets the last calls finish before the communicators go.
  ~Group() override {
    try {
      for (size_t rank = 0; rank < size() && !failed_; ++rank) {
        Await([&] {
          return cudaStreamQuery(nccl_.stream(rank)) != cudaErrorNotReady;
        });
      }
    } catch (const RunError&) {  // NOLINT(bugprone-empty-catch): nobody asks.
    }
  }

  [[nodiscard]] size_t size() const { return requests_.size(); }

  void Add(size_t rank, Request request) {
    const std::scoped_lock lock(mutex_);
    RunOrFailGroup([&] {
      requests_[rank].push_back(std::move(request));
      if (FirstRankWithoutRequest() == size()) QueueOldest();
    });
  }

  // Returns when the first `count` requests of `rank` are on its stream.
  void AwaitQueued(size_t rank, int64_t count) {
    std::unique_lock lock(mutex_);
    RunOrFailGroup([&] {
      while (queued_ < count) {
        const int64_t before = queued_;
        const bool moved = changed_.wait_for(
            lock, timeout_, [&] { return failed_ || queued_ > before; });
        ThrowIfFailed();
        if (moved) continue;
        throw RunError(fmt::format("GPU {} waited {} s for GPU {} to join {}.",
                                   nccl_.gpu(rank), Seconds(),
                                   nccl_.gpu(FirstRankWithoutRequest()),
                                   requests_[rank].front().Text()));
      }
    });
  }

  void Abandon(size_t rank) {
    stop_ = true;  // Frees the mutex, if its holder waits for NCCL.
    const std::scoped_lock lock(mutex_);
    Fail(std::make_exception_ptr(RunError(
        fmt::format("The group of GPU {} was stopped.", nccl_.gpu(rank)))));
  }

  // Fails the group if `rank` has requests left, which must not be queued once
  // its memory may be gone.
  void Leave(size_t rank) {
    const std::scoped_lock lock(mutex_);
    if (!requests_[rank].empty())
      Fail(std::make_exception_ptr(RunError(
          fmt::format("GPU {} left its group in a call.", nccl_.gpu(rank)))));
  }

  void ThrowIfFailed() const override {
    if (failed_) std::rethrow_exception(failure_);
  }

  void Await(const std::function<bool()>& is_done) override {
    const auto start = Clock::now();
    Poll([&] {
      if (is_done()) return true;
      // Whoever holds the mutex has a deadline too.
      if (const std::unique_lock lock(mutex_, std::try_to_lock); lock)
        RunOrFailGroup([&] { RequireProgress(start); });
      return false;
    });
  }

 private:
  // The private methods need mutex_ held.

  void RunOrFailGroup(const std::function<void()>& action) {
    ThrowIfFailed();
    try {
      action();
    } catch (const RunError&) {
      Fail(std::current_exception());
      throw;
    }
  }

  void Fail(std::exception_ptr reason) {
    if (failed_) return;
    failure_ = std::move(reason);
    failed_ = true;
    changed_.notify_all();
    // With a hung GPU, Abort never returns, and the error must still get out.
    aborter_ = std::jthread([this] { nccl_.Abort(); });
  }

  [[nodiscard]] size_t FirstRankWithoutRequest() const {
    return std::find_if(requests_.begin(), requests_.end(),
                        [](const auto& own) { return own.empty(); }) -
           requests_.begin();
  }

  [[nodiscard]] double Seconds() const {
    return std::chrono::duration<double>(timeout_).count();
  }

  void QueueOldest() {
    std::vector<Request> oldest;
    for (std::deque<Request>& own : requests_) {
      oldest.push_back(std::move(own.front()));
      own.pop_front();
      if (oldest.back().kind != oldest[0].kind ||
          oldest.back().count != oldest[0].count) {
        throw RunError(fmt::format(
            "GPUs {} and {} disagree: one asks for {}, and the other for {}.",
            nccl_.gpu(0), nccl_.gpu(oldest.size() - 1), oldest[0].Text(),
            oldest.back().Text()));
      }
    }
    nccl_.Queue(oldest);
    ++queued_;
    changed_.notify_all();

    const int gpu = nccl_.gpu(0);
    NoteFinished();
    if (spare_events_.empty()) spare_events_.push_back(NewEvent(gpu));
    running_.push_back(std::move(spare_events_.back()));
    spare_events_.pop_back();
    SINGA_CALL(gpu, cudaSetDevice, gpu);
    SINGA_CALL(gpu, cudaEventRecord, running_.back().get(), nccl_.stream(0));
  }

  void NoteFinished() {
    while (!running_.empty() &&
           HasHappened(nccl_.gpu(0), running_.front().get())) {
      spare_events_.push_back(std::move(running_.front()));
      running_.pop_front();
      last_progress_ = Clock::now();
    }
  }

  void RequireProgress(Clock::time_point since) {
    nccl_.ThrowIfFailed();
    NoteFinished();
    if (Clock::now() - std::max(since, last_progress_) < timeout_) return;
    nccl_.ThrowStalled(fmt::format(
        "The group of GPU {} made no progress in {} s, with {} of its calls "
        "unfinished. NCCL_DEBUG=INFO and nvidia-smi may show why.",
        nccl_.gpu(0), Seconds(), running_.size()));
  }

  const std::chrono::milliseconds timeout_;
  std::atomic<bool> stop_ = false;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;  // Constant once failed_ is set.
  std::mutex mutex_;
  std::condition_variable changed_;
  Communicators nccl_;
  std::vector<std::deque<Request>> requests_;  // Unqueued calls, by rank.
  int64_t queued_ = 0;
  std::deque<Event> running_;  // The end of each queued call.
  std::vector<Event> spare_events_;
  Clock::time_point last_progress_;
  std::jthread aborter_;
};

class Member final : public ProcessGroup {
 public:
  // `place` counts among the GPUs of this process.
  Member(std::shared_ptr<Group> group, const GroupSeats& seats, size_t place,
         Context& context)
      : group_(std::move(group)),
        seats_(seats),
        place_(place),
        context_(context) {
    context_.set_watchdog(group_.get());
  }
  ~Member() override {
    context_.set_watchdog(nullptr);
    group_->Leave(place_);
  }

  [[nodiscard]] int rank() const override {
    return seats_.first + static_cast<int>(place_);
  }
  [[nodiscard]] int size() const override { return seats_.size; }
  [[nodiscard]] bool has_one_queue() const override { return true; }

  void Sum(double* values, int64_t count) override {
    if (count > 0) Wait(Start({Request::Kind::kSum, values, count}));
  }
  void Trade(std::span<const Parcel> sends,
             std::span<const Parcel> receives) override {
    Wait(Start({.kind = Request::Kind::kTrade,
                .sends = {sends.begin(), sends.end()},
                .receives = {receives.begin(), receives.end()}}));
  }
  Transfer ReduceScatter(std::span<float> values, int64_t slice) override {
    return Start({Request::Kind::kReduceScatter, values.data(),
                  std::ssize(values), slice});
  }
  Transfer AllGather(std::span<float> values, int64_t slice) override {
    return Start(
        {Request::Kind::kAllGather, values.data(), std::ssize(values), slice});
  }

  // The host runs ahead of the GPU, so asking that would seldom pay.
  [[nodiscard]] bool IsDone(Transfer transfer) override {
    return transfer == kNoTransfer;
  }
  void Wait(Transfer transfer) override {
    if (transfer == kNoTransfer) return;
    group_->AwaitQueued(place_, transfer);
    spare_events_.push_back(std::move(events_.extract(transfer).mapped()));
    context_.Select();
    SINGA_CALL(context_.gpu(), cudaStreamWaitEvent, context_.stream(),
               spare_events_.back().get(), cudaEventWaitDefault);
  }

  void Abandon() override { group_->Abandon(place_); }

 private:
  Transfer Start(Request request) {
    if (spare_events_.empty())
      spare_events_.push_back(NewEvent(context_.gpu()));
    request.event =
        (events_[++started_] = std::move(spare_events_.back())).get();
    spare_events_.pop_back();
    context_.Select();
    SINGA_CALL(context_.gpu(), cudaEventRecord, request.event,
               context_.stream());
    group_->Add(place_, std::move(request));
    return started_;
  }

  std::shared_ptr<Group> group_;
  GroupSeats seats_;
  size_t place_;
  Context& context_;
  Transfer started_ = kNoTransfer;
  std::map<Transfer, Event> events_;  // Of the transfers not yet awaited.
  std::vector<Event> spare_events_;
};

}  // namespace

std::vector<std::unique_ptr<ProcessGroup>> JoinGroup(
    std::span<Context* const> contexts, const GroupSeats& seats,
    std::chrono::milliseconds timeout) {
  if (contexts.empty()) return {};
  std::vector<int> gpus;
  for (const Context* context : contexts) gpus.push_back(context->gpu());
  const auto group = std::make_shared<Group>(
      gpus, seats, contexts[0]->driver_mutex(), timeout);
  std::vector<std::unique_ptr<ProcessGroup>> members;
  for (Context* context : contexts)
    members.push_back(
        std::make_unique<Member>(group, seats, members.size(), *context));
  return members;
}

}  // namespace singa::cuda
