// A queue of work with a thread of its own.

#ifndef SINGA_TEST_ACCELERATOR_STREAM_H_
#define SINGA_TEST_ACCELERATOR_STREAM_H_

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <random>
#include <thread>
#include <utility>

namespace singa::simulated {

// Ready when a task, and so all before it on its stream, is done.
using Event = std::shared_future<void>;

// A stream delays tasks at random, so that whoever fails to wait for it sees
// old values. Its destructor finishes the queued work.
class Stream {
 public:
  explicit Stream(unsigned seed)
      : draws_(seed),
        thread_([this](const std::stop_token& stop) { Run(stop); }) {}

  // `work` must not throw.
  Event Queue(std::function<void()> work) {
    const std::lock_guard lock(mutex_);
    changed_.notify_one();
    return queue_.emplace_back(std::move(work)).get_future();
  }

  // The end of the work queued so far.
  Event Mark() {
    return Queue([] {});
  }
  // Makes later work wait for `event`.
  void Follow(const Event& event) {
    Queue([event] { event.wait(); });
  }

 private:
  void Run(const std::stop_token& stop) {
    constexpr unsigned kOneDelayIn = 8;
    constexpr unsigned kLongestDelayUs = 200;
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return !queue_.empty(); })) {
      std::packaged_task<void()> work = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      if (draws_() % kOneDelayIn == 0)
        std::this_thread::sleep_for(
            std::chrono::microseconds(draws_() % kLongestDelayUs));
      work();
      lock.lock();
    }
  }

  std::mt19937 draws_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::packaged_task<void()>> queue_;
  std::jthread thread_;  // Last, so that it ends first.
};

}  // namespace singa::simulated

#endif  // SINGA_TEST_ACCELERATOR_STREAM_H_
