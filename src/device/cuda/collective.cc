#include "device/cuda/collective.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <string>
#include <thread>
#include <utility>

#include "base/error.h"
#include "device/cuda/communicators.h"

namespace singa::cuda {
namespace {

using Clock = std::chrono::steady_clock;

// The state that a group's workers share. Thread-safe.
class Group final : public Watchdog {
 public:
  Group(std::span<const int> gpus, DriverMutex& driver_mutex,
        std::chrono::milliseconds timeout)
      : timeout_(timeout),
        nccl_(gpus, driver_mutex, stop_),
        requests_(gpus.size()) {}

  // Lets the last sums finish before the communicators go.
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
  [[nodiscard]] cudaStream_t stream(size_t rank) const {
    return nccl_.stream(rank);
  }

  void RequestSum(size_t rank, const Addend& addend) {
    const std::scoped_lock lock(mutex_);
    RunOrFailGroup([&] {
      requests_[rank].push_back(addend);
      if (FirstRankWithoutRequest() == size()) QueueOldestSum();
    });
  }

  // Returns when every sum that `rank` has requested is on its stream.
  void AwaitQueued(size_t rank) {
    std::unique_lock lock(mutex_);
    RunOrFailGroup([&] {
      while (!requests_[rank].empty()) {
        const size_t left = requests_[rank].size();
        const bool moved = changed_.wait_for(lock, timeout_, [&] {
          return failed_ || requests_[rank].size() < left;
        });
        ThrowIfFailed();
        if (moved) continue;
        throw RunError(fmt::format(
            "GPU {} waited {} s for GPU {} to join a sum of {} values.",
            nccl_.gpu(rank), Seconds(), nccl_.gpu(FirstRankWithoutRequest()),
            requests_[rank].front().count));
      }
    });
  }

  void Abandon(size_t rank) {
    stop_ = true;  // Frees the mutex, if its holder waits for NCCL.
    const std::scoped_lock lock(mutex_);
    Fail(fmt::format("The group of GPU {} was stopped.", nccl_.gpu(rank)));
  }

  // Fails the group if `rank` has requests left, which must not be queued once
  // its memory may be gone.
  void Leave(size_t rank) {
    const std::scoped_lock lock(mutex_);
    if (!requests_[rank].empty())
      Fail(fmt::format("GPU {} left its group in a sum.", nccl_.gpu(rank)));
  }

  void ThrowIfFailed() const override {
    if (failed_) throw RunError(failure_);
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
    } catch (const RunError& error) {
      Fail(error.what());
      throw;
    }
  }

  void Fail(std::string reason) {
    if (failed_) return;
    failure_ = std::move(reason);
    failed_ = true;
    changed_.notify_all();
    // With a hung GPU, Abort never returns, and the error must still get out.
    aborter_ = std::jthread([this] { nccl_.Abort(); });
  }

  [[nodiscard]] size_t FirstRankWithoutRequest() const {
    return std::find_if(requests_.begin(), requests_.end(),
                        [](const auto& sums) { return sums.empty(); }) -
           requests_.begin();
  }

  [[nodiscard]] double Seconds() const {
    return std::chrono::duration<double>(timeout_).count();
  }

  void QueueOldestSum() {
    std::vector<Addend> addends;
    for (std::deque<Addend>& sums : requests_) {
      const Addend& addend = addends.emplace_back(sums.front());
      sums.pop_front();
      if (addend.count != addends[0].count ||
          addend.is_double != addends[0].is_double) {
        throw RunError(fmt::format(
            "GPUs {} and {} disagree about a sum, of {} and of {} values.",
            nccl_.gpu(0), nccl_.gpu(addends.size() - 1), addends[0].count,
            addend.count));
      }
    }
    nccl_.QueueSum(addends);
    changed_.notify_all();

    const int gpu = nccl_.gpu(0);
    NoteFinishedSums();
    if (spare_events_.empty()) spare_events_.push_back(NewEvent(gpu));
    running_.push_back(std::move(spare_events_.back()));
    spare_events_.pop_back();
    SINGA_CALL(gpu, cudaSetDevice, gpu);
    SINGA_CALL(gpu, cudaEventRecord, running_.back().get(), nccl_.stream(0));
  }

  void NoteFinishedSums() {
    while (!running_.empty() &&
           HasHappened(nccl_.gpu(0), running_.front().get())) {
      spare_events_.push_back(std::move(running_.front()));
      running_.pop_front();
      last_progress_ = Clock::now();
    }
  }

  void RequireProgress(Clock::time_point since) {
    nccl_.ThrowIfFailed();
    NoteFinishedSums();
    if (Clock::now() - std::max(since, last_progress_) < timeout_) return;
    throw RunError(fmt::format(
        "The group of GPU {} made no progress in {} s, with {} of its sums "
        "unfinished. NCCL_DEBUG=INFO and nvidia-smi may show why.",
        nccl_.gpu(0), Seconds(), running_.size()));
  }

  const std::chrono::milliseconds timeout_;
  std::atomic<bool> stop_ = false;
  std::atomic<bool> failed_ = false;
  std::string failure_;  // Constant once failed_ is set.
  std::mutex mutex_;
  std::condition_variable changed_;
  Communicators nccl_;
  std::vector<std::deque<Addend>> requests_;  // Unqueued sums, by rank.
  std::deque<Event> running_;                 // The end of each queued sum.
  std::vector<Event> spare_events_;
  Clock::time_point last_progress_;
  std::jthread aborter_;
};

class Member final : public GpuCollective {
 public:
  Member(std::shared_ptr<Group> group, size_t rank, Context& context)
      : group_(std::move(group)),
        rank_(rank),
        context_(context),
        summed_(NewEvent(context.gpu())) {
    context_.set_watchdog(group_.get());
  }
  ~Member() override {
    context_.set_watchdog(nullptr);
    group_->Leave(rank_);
  }

  [[nodiscard]] bool is_alone() const override { return group_->size() == 1; }

  void Sum(double* values, int64_t count) override {
    Start(values, count, /*is_double=*/true);
    FinishSums();
  }

  void StartSum(float* values, int64_t count) override {
    Start(values, count, /*is_double=*/false);
  }

  void FinishSums() override {
    if (started_ == 0) return;
    group_->AwaitQueued(rank_);
    started_ = 0;
    context_.Select();
    OrderAfter(context_.gpu(), group_->stream(rank_), summed_.get(),
               context_.stream());
  }

  void Abandon() override { group_->Abandon(rank_); }

 private:
  void Start(void* values, int64_t count, bool is_double) {
    if (count == 0) return;
    if (started_ == ready_.size()) ready_.push_back(NewEvent(context_.gpu()));
    cudaEvent_t ready = ready_[started_++].get();
    context_.Select();
    SINGA_CALL(context_.gpu(), cudaEventRecord, ready, context_.stream());
    group_->RequestSum(rank_, {values, count, is_double, ready});
  }

  std::shared_ptr<Group> group_;
  size_t rank_;
  Context& context_;
  Event summed_;
  std::vector<Event> ready_;  // An event for each sum since FinishSums.
  size_t started_ = 0;
};

}  // namespace

std::vector<std::unique_ptr<GpuCollective>> JoinGroup(
    std::span<Context* const> contexts, std::chrono::milliseconds timeout) {
  if (contexts.empty()) return {};
  std::vector<int> gpus;
  for (const Context* context : contexts) gpus.push_back(context->gpu());
  const auto group =
      std::make_shared<Group>(gpus, contexts[0]->driver_mutex(), timeout);
  std::vector<std::unique_ptr<GpuCollective>> members;
  for (Context* context : contexts)
    members.push_back(
        std::make_unique<Member>(group, members.size(), *context));
  return members;
}

}  // namespace singa::cuda
