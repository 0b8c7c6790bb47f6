// Which threads of a process work, and whom the others wait for.
//
// A wait for a message has no deadline of its own, since a peer's step or test
// may take any time. The monitor bounds them all at once: it ends the job if a
// process falls silent, or if every thread of every process is waiting.

#ifndef SINGA_EXCHANGE_ACTIVITY_H_
#define SINGA_EXCHANGE_ACTIVITY_H_

#include <atomic>
#include <cstdint>
#include <vector>

#include "comm/transport.h"

namespace singa {

// What each node of a process waits for. Thread-safe, and orders no other
// memory.
class Activity {
 public:
  // What a node awaits, when that is not another node.
  static constexpr NodeId kNothing = -1;  // The node is working.
  static constexpr NodeId kAnyone = -2;   // Also a node with no thread.

  // Marks `node` as waiting for as long as the Wait lives.
  class Wait {
   public:
    Wait(Activity& activity, NodeId node, NodeId awaited)
        : activity_(activity), node_(node) {
      activity.Set(node, awaited);
    }
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;
    ~Wait() { activity_.Set(node_, kNothing); }

   private:
    Activity& activity_;
    NodeId node_;
  };

  explicit Activity(size_t nodes) : entries_(nodes) {}

  void Set(NodeId node, NodeId awaited) {
    entries_[node].awaited.store(awaited, std::memory_order_relaxed);
    entries_[node].changed.store(true, std::memory_order_relaxed);
  }
  [[nodiscard]] NodeId Awaited(NodeId node) const {
    return entries_[node].awaited.load(std::memory_order_relaxed);
  }
  // Whether any node has worked since the last call.
  bool TakeProgress() {
    bool progress = false;
    for (Entry& entry : entries_) {
      progress |= entry.changed.exchange(false, std::memory_order_relaxed);
      progress |= entry.awaited.load(std::memory_order_relaxed) == kNothing;
    }
    return progress;
  }

 private:
  struct alignas(64) Entry {
    std::atomic<NodeId> awaited = kAnyone;
    std::atomic<bool> changed = false;
  };

  std::vector<Entry> entries_;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_ACTIVITY_H_
