// When a job's ranks are started, ended and started again.

#ifndef SINGA_CLUSTER_RESTART_POLICY_H_
#define SINGA_CLUSTER_RESTART_POLICY_H_

#include <chrono>
#include <exception>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "cluster/placement.h"
#include "proto/launch.pb.h"

namespace singa {

// A rank has exited with an error, and has not said which.
class RankExited : public RunError {
 public:
  RankExited(const std::string& text, int status)
      : RunError(text), status_(status) {}
  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

// The supervisor's decisions, as a state machine. It makes no system call and
// reads no clock: its inputs are the On methods and Advance, and it acts only
// in Advance.
class RestartPolicy {
 public:
  using Duration = std::chrono::milliseconds;

  // What the policy acts through. No method calls back.
  class Effects {
   public:
    virtual ~Effects() = default;
    // Begins to reach and check `host`. OnHostUp or OnHostDown follows.
    virtual void Connect(const std::string& host, bool needs_data) = 0;
    virtual void Disconnect(const std::string& host) = 0;
    virtual void Send(const std::string& host,
                      const wire::Command& command) = 0;
    virtual void Warn(const std::string& line) = 0;
  };

  struct Rules {
    JobShape shape;
    int max_restarts = 0;  // Without a new checkpoint in between.
    Duration timeout{};
  };

  // `lines` are those of the hostfile. `effects` must outlive this.
  RestartPolicy(const Rules& rules, std::vector<std::string> lines,
                Effects& effects);

  void OnHostfile(std::vector<std::string> lines) {
    placement_.set_lines(std::move(lines));
  }
  void OnHostUp(const std::string& host);
  // The host cannot be reached, has failed its checks, or is lost.
  void OnHostDown(const std::string& name, const wire::Failure& problem);
  void OnEvent(const std::string& host, const wire::Event& event);
  void OnStopSignal(int number);
  // Lets time pass, and acts on all that has happened.
  void Advance(Duration elapsed);

  // The processes by rank, or none while any is being started or ended.
  [[nodiscard]] std::map<int, wire::ProcessRecord> Processes() const;
  [[nodiscard]] bool is_over() const;
  // Once the job is over: 0, or the signal that stopped it. Throws the first
  // cause of a failure, however many ranks have failed.
  [[nodiscard]] int Result() const;

 private:
  static constexpr Duration kNever = Duration::max();

  struct Rank {
    enum State { kIdle, kRunning, kEnding } state = kIdle;
    std::string host{};
    int generation = 0;
    Duration began{};
    wire::ProcessRecord record{};
    std::optional<std::string> card{};
    bool waits_for_cards = false;
    bool has_reported = false;
    // When the rank has been frozen, or has been ending, for too long.
    Duration due = kNever;
  };
  struct Host {
    // No rank starts during a first try or a last one.
    enum State { kFirstTry, kUp, kLastTry, kGone, kRetry } state = kFirstTry;
    // When an answer is overdue, or a host that is gone gets another try.
    Duration due = kNever;
    wire::Failure problem{};
  };

  void OnExit(int rank, const wire::Event& event);
  void OnFailure(int rank, const wire::Failure& failure);
  // Restarts what the loss of `rank` calls for, or fails the job.
  void Lose(int rank, const std::string& cause);
  void GiveUp(int restart_group, const std::string& cause);
  void Fail(const std::exception_ptr& error);

  void LoseHost(const std::string& host, const std::string& why);
  void WatchHosts();
  void WatchRanks();
  void FollowHostfile();
  void StartPending();
  void Start(int restart_group);
  void Meet();

  void Connect(const std::string& host, Host::State state);
  // Kills the ranks of a restart group, or for 0 all ranks.
  void End(int restart_group);
  void EndWithin(Duration time);
  // Tells those who watch `rank` that its process has left.
  void AnnounceDeparture(int rank);
  void Signal(int rank, int number);
  void Send(int rank, wire::Command command);
  [[nodiscard]] bool Any(Rank::State state, int restart_group = 0) const;
  [[nodiscard]] bool awaits_host() const;
  // Whether the job is on its way to its end, so that no rank is started.
  [[nodiscard]] bool is_ending() const {
    return loss_ || error_ || finished_ || signal_ != 0 || stop_ != 0;
  }
  [[nodiscard]] std::string Name(int rank) const;

  int max_restarts_;
  Duration timeout_;
  Effects& effects_;
  Placement placement_;
  Duration now_{};
  Duration deadline_ = kNever;  // For the ranks that still run.
  std::map<std::string, Host> hosts_;
  std::vector<Rank> ranks_;
  // The restart groups to start once their old processes have ended, each with
  // the warning that is due then, if any.
  std::map<int, std::string> pending_{{0, ""}};

  int generation_ = 0;       // Of the next ranks to start.
  int restarts_ = 0;         // Since the last progress.
  int64_t saved_steps_ = 0;  // The furthest that a checkpoint has come.
  std::optional<wire::Event::Training> identity_;  // Once the job has trained.
  bool is_training_ = false;  // Since all ranks were last started.
  bool is_resizing_ = false;
  std::string idle_host_;   // The last that was warned of.
  bool is_killed_ = false;  // By the console.

  bool finished_ = false;  // Rank 0 has ended well.
  int signal_ = 0;         // A stop signal to the supervisor.
  int stop_ = 0;           // The signal on which a rank has stopped.
  // A loss that is not recovered, and the first error of any other kind.
  std::exception_ptr loss_, error_;
};

}  // namespace singa

#endif  // SINGA_CLUSTER_RESTART_POLICY_H_
