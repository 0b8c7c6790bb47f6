// Texts that each rank may post once under each tag, for all ranks to read.

#ifndef SINGA_MPI_KEY_VALUE_STORE_H_
#define SINGA_MPI_KEY_VALUE_STORE_H_

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "mpi/progress_thread.h"

namespace singa {

// Unlike a collective, the store shows which ranks are missing. Thread-safe.
class KeyValueStore final : public MpiProgressThread::Listener {
 public:
  using Texts = std::map<int, std::string>;  // By rank.
  using Entries = std::map<MpiTag, Texts>;

  // `progress` must outlive the store.
  explicit KeyValueStore(MpiProgressThread& progress) : progress_(progress) {
    progress_.Add(*this);
  }
  ~KeyValueStore() override { progress_.Remove(*this); }

  void Post(MpiTag tag, const std::string& text) {
    for (int rank = 0; rank < progress_.world().size; ++rank) {
      if (rank != progress_.world().rank)
        progress_.Send(
            {RawMessage::Copy(rank, tag, std::as_bytes(std::span(text)))});
    }
    Insert(progress_.world().rank, tag, text);
  }

  // Sleeps until `is_enough` holds, `patience` has passed or MPI has failed,
  // and gives what has been posted by then.
  Entries Await(std::chrono::milliseconds patience,
                const std::function<bool(Entries&)>& is_enough) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, patience,
                      [&] { return failure_ || is_enough(entries_); });
    return entries_;
  }

  [[nodiscard]] bool Has(MpiTag tag, int rank) {
    const std::lock_guard lock(mutex_);
    return entries_[tag].contains(rank);
  }

  void ThrowIfFailed() {
    const std::lock_guard lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
  }

  void OnMessage(const RawMessage& raw) override {
    if (raw.tag < MpiTag::kJobInfo || raw.tag > MpiTag::kRelease) return;
    Insert(raw.rank, raw.tag,
           {reinterpret_cast<const char*>(raw.bytes.data()), raw.bytes.size()});
  }

  void OnFailure(const std::exception_ptr& failure) override {
    const std::lock_guard lock(mutex_);
    failure_ = failure;
    changed_.notify_all();
  }

 private:
  void Insert(int rank, MpiTag tag, const std::string& text) {
    const std::lock_guard lock(mutex_);
    entries_[tag].try_emplace(rank, text);
    changed_.notify_all();
  }

  MpiProgressThread& progress_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Entries entries_;
  std::exception_ptr failure_;
};

}  // namespace singa

#endif  // SINGA_MPI_KEY_VALUE_STORE_H_
