#include "cluster/child_ranks.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "base/error.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace singa {

ChildRanks::~ChildRanks() {
  SignalAll(SIGKILL);
  for (const auto& [rank, child] : children_) waitpid(child.pid, nullptr, 0);
}

void ChildRanks::Obey(const wire::Command& command) {
  if (command.has_ping()) return events_.emplace_back().set_pong(true);
  if (command.has_start()) return Start(command);
  const auto found = children_.find(command.rank());
  if (found == children_.end()) return;
  if (!command.has_signal()) return found->second.link.Send(command);
  kill(found->second.pid, command.signal());
  found->second.must_act = true;
}

void ChildRanks::SignalAll(int number) {
  for (auto& [rank, child] : children_) {
    kill(child.pid, number);
    child.must_act = true;
  }
}

void ChildRanks::Start(wire::Command start) {
  const int rank = start.rank();
  wire::RankInfo& info = *start.mutable_start();
  if (info.restart_groups_size() > 1) {
    if (!folder_) folder_.emplace();
    info.set_private_folder(folder_->path());
  }
  const int lock = workspace_lock_.get();
  if (rank == 0 && lock >= 0) info.set_workspace_lock(lock);
  auto [link, socket] = Link::Pair();
  Child& child = children_
                     .insert_or_assign(
                         rank, Child{.start = start, .link = std::move(link)})
                     .first->second;
  const pid_t parent = getpid();
  std::fflush(nullptr);  // Or the child would write the buffers again.
  child.pid = fork();
  if (child.pid < 0) {
    children_.erase(rank);
    throw RunError(
        fmt::format("cannot start the process of rank {}: {}. Raise cluster {{ "
                    "nworkers_per_procs }} to need fewer processes",
                    rank, std::strerror(errno)));
  }
  if (child.pid > 0) {
    *AddEvent(child).mutable_started() = RecordOf("", child.pid, parent);
    return;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  children_.clear();
  signals_.Release();
  // These two are to outlast an exec.
  fcntl(socket.get(), F_SETFD, 0);
  if (rank == 0) fcntl(lock, F_SETFD, 0);
  // An exception must not unwind into the parent's frames.
  const int status = [&, number = socket.get()]() noexcept {
    return child_main_(start, number);
  }();
  std::fflush(nullptr);
#ifdef __SANITIZE_ADDRESS__
  __lsan_do_leak_check();  // _exit would skip it.
#endif
  _exit(status);
}

std::vector<wire::Event> ChildRanks::TakeEvents() {
  for (auto each = children_.begin(); each != children_.end();)
    each = Watch(each->second) ? children_.erase(each) : std::next(each);
  // What others report after a crash is its effect.
  std::stable_partition(
      events_.begin(), events_.end(), [](const wire::Event& event) {
        return !event.has_failure() && !event.has_exit_status();
      });
  return std::exchange(events_, {});
}

bool ChildRanks::Watch(Child& child) {
  int status = 0;
  const bool has_changed =
      waitpid(child.pid, &status, WNOHANG | WUNTRACED | WCONTINUED) > 0;
  for (wire::Event event; child.link.Receive(event);) {
    if (event.has_training()) {
      // Rank 0 shares its lock, which only keeps out those that want it alone.
      workspace_lock_ = Descriptor(
          open(event.training().workspace().c_str(), O_DIRECTORY | O_CLOEXEC));
      flock(workspace_lock_.get(), LOCK_SH | LOCK_NB);
    }
    if (event.has_hello()) {
      child.link.Send(child.start);
    } else {
      AddEvent(child, event);
    }
  }
  if (has_changed && WIFEXITED(status)) {
    AddEvent(child).set_exit_status(WEXITSTATUS(status));
    return true;
  }
  if (has_changed && WIFSIGNALED(status)) {
    AddEvent(child).set_fatal_signal(WTERMSIG(status));
    return true;
  }
  if (has_changed) {
    child.is_frozen = WIFSTOPPED(status);
    AddEvent(child).set_is_frozen(child.is_frozen);
  }
  // SIGCONT goes to no other child: it would cancel the stop that a tracer,
  // such as a debugger or a leak checker, is waiting for.
  if (child.is_frozen && std::exchange(child.must_act, false))
    kill(child.pid, SIGCONT);
  return false;
}

wire::Event& ChildRanks::AddEvent(const Child& child, wire::Event event) {
  event.set_rank(child.start.rank());
  event.set_generation(child.start.start().generation());
  return events_.emplace_back(std::move(event));
}

void ChildRanks::AddTo(std::vector<pollfd>& watched) const {
  for (const auto& [rank, child] : children_) child.link.AddTo(watched);
}

}  // namespace singa
