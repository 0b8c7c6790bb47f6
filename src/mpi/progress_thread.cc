#include "mpi/progress_thread.h"

#include <fmt/core.h>
#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <future>
#include <list>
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

RawMessage RawMessage::Copy(int rank, MpiTag tag,
                            std::span<const std::byte> bytes) {
  const auto copy =
      std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
  return {rank, tag, *copy, copy};
}

struct MpiProgressThread::Loop {
  using Ending = std::function<void(MpiLibrary&)>;
  using Sends = std::list<RawMessage>;

  struct Inbound {
    RawMessage raw;
    bool is_whole = false;
  };

  struct Outbound {
    std::deque<Sends::iterator> waiting;
    int under_way = 0;
  };

  void Run(const MpiModule& module) {
    PrepareThread();
    try {
      library = module.start();
      inbound.resize(library->world().size);
      outbound.resize(library->world().size);
      started.set_value(library->world());
    } catch (...) {
      return started.set_exception(std::current_exception());
    }
    try {
      PollUntilEnd();
    } catch (...) {
      Fail();
    }
    std::unique_lock lock(mutex);
    posted.wait(lock, [&] { return ending != nullptr; });
    lock.unlock();
    try {
      ending(*library);
    } catch (const RunError&) {
      // The job's outcome is settled, and the process is about to exit.
    }
    lock.lock();
    has_ended = true;
    progressed.notify_all();
  }

  // Has the thread end with `last`, unless an earlier call has given it one.
  void End(Ending last, milliseconds patience) {
    std::unique_lock lock(mutex);
    if (!ending) ending = std::move(last);
    posted.notify_one();
    progressed.wait_for(lock, patience, [&] { return has_ended; });
  }

  void PollUntilEnd() {
    Clock::time_point last_work = Clock::now();
    for (Clock::duration backoff{}; const auto taken = TakeSends(backoff);) {
      for (const auto send : *taken) {
        outbound.at(send->rank).waiting.push_back(send);
        StartSends(outbound[send->rank]);
      }
      const bool worked = Accept() + library->Poll() > 0 || !taken->empty();
      const Clock::time_point now = Clock::now();
      if (worked) last_work = now;
      backoff = worked ? Clock::duration::zero()
                       : BackoffAfter(now - last_work, library->is_idle());
    }
  }

  // Takes the new sends, sleeping up to `backoff` if there are none. Gives
  // nothing at the end.
  std::optional<std::vector<Sends::iterator>> TakeSends(
      Clock::duration backoff) {
    std::unique_lock lock(mutex);
    if (backoff > Clock::duration::zero())
      posted.wait_for(lock, backoff,
                      [&] { return !unstarted.empty() || ending; });
    if (ending) return std::nullopt;
    return std::exchange(unstarted, {});
  }

  // Each poll costs MPI time for every request, so only some sends are started
  // at a time.
  void StartSends(Outbound& queue) {
    constexpr int kMostUnderWay = 128;
    for (; !queue.waiting.empty() && queue.under_way < kMostUnderWay;
         queue.waiting.pop_front(), ++queue.under_way) {
      const auto send = queue.waiting.front();
      library->Send(send->rank, static_cast<int>(send->tag), send->bytes,
                    [this, &queue, send] {
                      --queue.under_way;
                      StartSends(queue);
                      const std::lock_guard lock(mutex);
                      sends.erase(send);
                      progressed.notify_all();
                    });
    }
  }

  // Begins to receive what has arrived, and returns how many messages that is.
  int Accept() {
    constexpr int kMostAtOnce = 64;  // So that sends get their turn.
    int count = 0;
    for (; has_listeners && count < kMostAtOnce; ++count) {
      const std::optional<MpiLibrary::Incoming> incoming = library->Probe();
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
    std::deque<Inbound>& queue = inbound.at(incoming.rank);
    queue.push_back({{incoming.rank,
                      static_cast<MpiTag>(incoming.tag),
                      {memory.get(), incoming.bytes},
                      memory}});
    library->Receive(
        incoming, memory.get(), [this, &queue, &own = queue.back()] {
          own.is_whole = true;
          const std::lock_guard lock(listeners_mutex);
          // A short message may be whole before a long one that came first.
          for (; !queue.empty() && queue.front().is_whole; queue.pop_front()) {
            for (Listener* each : listeners) each->OnMessage(queue.front().raw);
          }
        });
  }

  void Fail() {
    const std::lock_guard lock(listeners_mutex);
    for (Listener* each : listeners) each->OnFailure(std::current_exception());
    const std::lock_guard inner(mutex);
    failure = std::current_exception();
    progressed.notify_all();
  }

  std::promise<MpiWorld> started;

  std::mutex listeners_mutex;  // Held while a listener is called.
  std::vector<Listener*> listeners;
  std::atomic<bool> has_listeners = false;
  std::exception_ptr failure;  // Set under both mutexes, so either guards it.

  std::mutex mutex;
  std::condition_variable posted;      // Wakes the progress thread.
  std::condition_variable progressed;  // Wakes those who wait for it.
  Sends sends;                         // Those that have not left yet.
  std::vector<Sends::iterator> unstarted;
  Ending ending;
  bool has_ended = false;

  // Only the progress thread uses the members below.
  std::unique_ptr<MpiLibrary> library;
  std::deque<std::deque<Inbound>> inbound;  // By rank.
  std::deque<Outbound> outbound;            // By rank.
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
  loop_->End([](MpiLibrary&) {}, milliseconds(1000));
}

void MpiProgressThread::Add(Listener& listener) {
  const std::lock_guard lock(loop_->listeners_mutex);
  loop_->listeners.push_back(&listener);
  loop_->has_listeners = true;
  if (loop_->failure) listener.OnFailure(loop_->failure);
}

void MpiProgressThread::Remove(Listener& listener) {
  const std::lock_guard lock(loop_->listeners_mutex);
  std::erase(loop_->listeners, &listener);
}

void MpiProgressThread::Send(std::initializer_list<RawMessage> messages) {
  std::unique_lock lock(loop_->mutex);
  for (const RawMessage& raw : messages)
    loop_->unstarted.push_back(loop_->sends.insert(loop_->sends.end(), raw));
  lock.unlock();
  loop_->posted.notify_one();
}

void MpiProgressThread::Drain(
    milliseconds patience,
    const std::function<bool(const RawMessage&)>& matters) {
  std::unique_lock lock(loop_->mutex);
  loop_->progressed.wait_for(lock, patience, [&] {
    return loop_->failure ||
           (matters ? std::ranges::none_of(loop_->sends, matters)
                    : loop_->sends.empty());
  });
}

void MpiProgressThread::Finalize(milliseconds patience) {
  loop_->End([](MpiLibrary& mpi) { mpi.Finalize(); }, patience);
}

void MpiProgressThread::Abort(int status, milliseconds patience) {
  loop_->End([status](MpiLibrary& mpi) { mpi.Abort(status); }, patience);
}

}  // namespace singa
