#include "mpi/progress_thread.h"

#include <fmt/core.h>
#include <sys/prctl.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <future>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/stop_signals.h"
#include "base/text.h"
#include "comm/transport.h"

namespace singa {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::microseconds;
using std::chrono::milliseconds;

// How long to sleep after `quiet` without work, so that a wait grows by a small
// part at most. A transfer that is under way may need many calls, so it gets
// them more often, until it seems to wait for a peer.
Clock::duration BackoffAfter(Clock::duration quiet, bool is_idle) {
  const bool is_urgent = !is_idle && quiet < milliseconds(20);
  return std::clamp<Clock::duration>(quiet / 8, microseconds(20),
                                     microseconds(is_urgent ? 200 : 1000));
}

// The threads that MPI starts inherit these settings.
void PrepareThread() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : kStopSignals) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  prctl(PR_SET_TIMERSLACK, 1000);  // Or every sleep would last 50 us longer.
}

}  // namespace

class MpiProgressThread::Loop {
 public:
  void Run(const MpiModule& module) {
    PrepareThread();
    try {
      library_ = module.start();
      inbound_.resize(library_->world().size);
      started.set_value(library_->world());
    } catch (...) {
      return started.set_exception(std::current_exception());
    }
    try {
      PollUntilEnd();
    } catch (...) {
      Fail();
    }
    try {
      if (const Task last = AwaitEnd()) last(*library_);
    } catch (const RunError&) {
      // The job's outcome is settled, and the process is about to exit.
    }
    ended_.set_value();
  }

  void Add(const std::weak_ptr<Listener>& listener) {
    std::unique_lock lock(mutex_);
    std::erase_if(listeners_, [](const auto& each) { return each.expired(); });
    listeners_.push_back(listener);
    const std::exception_ptr failure = failure_;
    lock.unlock();
    if (failure) listener.lock()->OnFailure(failure);
  }

  void Post(Task task) {
    {
      const std::lock_guard lock(mutex_);
      tasks_.push_back(std::move(task));
    }
    posted_.notify_one();
  }

  bool Drain(milliseconds patience) {
    const auto drained = std::make_shared<std::promise<void>>();
    std::future<void> done = drained->get_future();
    Post([this, drained](MpiLibrary&) { drainers_.push_back(drained); });
    return done.wait_for(patience) == std::future_status::ready;
  }

  // Has the thread end with `last`, which may be empty, and tells whether it
  // has done so in time. Only the first call's `last` counts.
  bool End(Task last, milliseconds patience) {
    {
      const std::lock_guard lock(mutex_);
      if (!last_) last_ = std::move(last);
    }
    posted_.notify_one();
    return end_.wait_for(patience) == std::future_status::ready;
  }

  std::promise<MpiWorld> started;

 private:
  struct Inbound {
    RawMessage raw;
    bool is_whole = false;
  };

  void PollUntilEnd() {
    std::vector<Task> tasks;
    Clock::time_point last_work = Clock::now();
    for (Clock::duration backoff{}; TakeTasks(backoff, tasks); tasks.clear()) {
      for (const Task& task : tasks) task(*library_);
      const bool worked = Accept() + library_->Poll() > 0 || !tasks.empty();
      if (library_->is_idle()) {
        for (const auto& drainer : drainers_) drainer->set_value();
        drainers_.clear();
      }
      const Clock::time_point now = Clock::now();
      if (worked) last_work = now;
      backoff = worked ? Clock::duration::zero()
                       : BackoffAfter(now - last_work, library_->is_idle());
    }
  }

  // Takes the posted tasks, sleeping up to `backoff` if there are none. Returns
  // false at the end.
  bool TakeTasks(Clock::duration backoff, std::vector<Task>& tasks) {
    std::unique_lock lock(mutex_);
    if (backoff > Clock::duration::zero())
      posted_.wait_for(lock, backoff, [&] { return !tasks_.empty() || last_; });
    tasks.swap(tasks_);
    has_listeners_ = !listeners_.empty();
    return !last_;
  }

  Task AwaitEnd() {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [&] { return last_.has_value(); });
    return last_.value_or(nullptr);
  }

  // Begins to receive what has arrived, and returns how many messages that is.
  int Accept() {
    constexpr int kMostAtOnce = 64;  // So that sends get their turn.
    int count = 0;
    for (; has_listeners_ && count < kMostAtOnce; ++count) {
      const std::optional<MpiLibrary::Incoming> incoming = library_->Probe();
      if (!incoming) break;
      Accept(*incoming);
    }
    return count;
  }

  void Accept(const MpiLibrary::Incoming& incoming) {
    if (incoming.bytes > kMaxPayloadBytes) {
      throw RunError(fmt::format(
          "rank {} has sent a message over the limit of {}; put the same "
          "executable on every host",
          incoming.rank, BytesText(kMaxPayloadBytes)));
    }
    const std::shared_ptr<std::byte[]> memory(new std::byte[incoming.bytes]);
    std::deque<Inbound>& queue = inbound_.at(incoming.rank);
    queue.push_back({{incoming.rank,
                      static_cast<MpiTag>(incoming.tag),
                      {memory.get(), incoming.bytes},
                      memory}});
    library_->Receive(
        incoming, memory.get(), [this, &queue, &inbound = queue.back()] {
          inbound.is_whole = true;
          // A short message may be whole before a long one that came first.
          for (; !queue.empty() && queue.front().is_whole; queue.pop_front()) {
            for (const auto& listener : Listeners())
              listener->OnMessage(queue.front().raw);
          }
        });
  }

  std::vector<std::shared_ptr<Listener>> Listeners() {
    const std::lock_guard lock(mutex_);
    std::vector<std::shared_ptr<Listener>> living;
    for (const auto& each : listeners_) {
      if (auto listener = each.lock()) living.push_back(std::move(listener));
    }
    return living;
  }

  void Fail() {
    {
      const std::lock_guard lock(mutex_);
      failure_ = std::current_exception();
    }
    for (const auto& listener : Listeners())
      listener->OnFailure(std::current_exception());
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::vector<Task> tasks_;
  std::optional<Task> last_;
  std::vector<std::weak_ptr<Listener>> listeners_;
  std::exception_ptr failure_;

  std::promise<void> ended_;
  std::shared_future<void> end_ = ended_.get_future();

  // Only the progress thread uses the members below.
  std::unique_ptr<MpiLibrary> library_;
  std::deque<std::deque<Inbound>> inbound_;  // By rank.
  std::vector<std::shared_ptr<std::promise<void>>> drainers_;
  bool has_listeners_ = false;
};

MpiProgressThread::MpiProgressThread(const MpiModule& module,
                                     std::chrono::seconds patience)
    : version_(module.version()), loop_(std::make_shared<Loop>()) {
  std::future<MpiWorld> started = loop_->started.get_future();
  std::thread([loop = loop_, &module] { loop->Run(module); }).detach();
  if (started.wait_for(patience) != std::future_status::ready) {
    throw RunError(fmt::format(
        "MPI has not started after {} s: a rank is missing or frozen, or the "
        "hosts cannot reach each other. With Open MPI, name the network to use "
        "with --mca btl_tcp_if_include",
        patience.count()));
  }
  world_ = started.get();
}

MpiProgressThread::~MpiProgressThread() {
  loop_->End(nullptr, milliseconds(1000));
}

void MpiProgressThread::Add(const std::weak_ptr<Listener>& listener) {
  loop_->Add(listener);
}

void MpiProgressThread::Post(Task task) { loop_->Post(std::move(task)); }

void MpiProgressThread::Send(int rank, MpiTag tag,
                             std::span<const std::byte> bytes) {
  const auto copy =
      std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
  Post([=](MpiLibrary& mpi) {
    mpi.Send(rank, static_cast<int>(tag), *copy, [copy] {});
  });
}

bool MpiProgressThread::Drain(milliseconds patience) {
  return loop_->Drain(patience);
}

void MpiProgressThread::Finalize(milliseconds patience) {
  loop_->End([](MpiLibrary& mpi) { mpi.Finalize(); }, patience);
}

void MpiProgressThread::Abort(int status, milliseconds patience) {
  loop_->End([status](MpiLibrary& mpi) { mpi.Abort(status); }, patience);
}

}  // namespace singa
