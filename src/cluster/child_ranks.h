// The ranks on one host, as children of this process.

#ifndef SINGA_CLUSTER_CHILD_RANKS_H_
#define SINGA_CLUSTER_CHILD_RANKS_H_

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "cluster/link.h"
#include "cluster/signal_queue.h"
#include "cluster/temp_folders.h"
#include "proto/launch.pb.h"

namespace singa {

// Carries out a supervisor's commands, and passes the ranks' messages on. It
// keeps the workspace locked from one rank 0 to the next. No child outlives it,
// or this thread.
class ChildRanks {
 public:
  // Runs in the child of a `start` command, whose link to this process is
  // `socket`. Returns the exit status; no destructor runs after it.
  using ChildMain = std::function<int(const wire::Command& start, int socket)>;

  // `signals` must outlive this.
  ChildRanks(const SignalQueue& signals, ChildMain child_main)
      : signals_(signals), child_main_(std::move(child_main)) {}
  ChildRanks(const ChildRanks&) = delete;
  ChildRanks& operator=(const ChildRanks&) = delete;
  ~ChildRanks();

  // The process must have no other thread during a `start`. Throws RunError.
  void Obey(const wire::Command& command);
  void SignalAll(int number);
  // What has happened since the last call.
  std::vector<wire::Event> TakeEvents();
  void AddTo(std::vector<pollfd>& watched) const;
  [[nodiscard]] bool empty() const { return children_.empty(); }

 private:
  struct Child {
    wire::Command start;
    Link link;
    pid_t pid = 0;
    bool is_frozen = false;
    bool must_act = false;  // It has a signal, so it is woken once if frozen.
  };

  void Start(wire::Command start);
  // Adds the child's events. Returns whether it has ended.
  bool Watch(Child& child);
  wire::Event& AddEvent(const Child& child, wire::Event event = {});

  const SignalQueue& signals_;
  ChildMain child_main_;
  std::optional<PrivateFolder> folder_;
  Descriptor workspace_lock_;
  std::map<int, Child> children_;  // By rank.
  std::vector<wire::Event> events_;
};

}  // namespace singa

#endif  // SINGA_CLUSTER_CHILD_RANKS_H_
