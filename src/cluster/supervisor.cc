#include "cluster/supervisor.h"

#include <algorithm>
#include <cstdio>

#include "cluster/job_key.h"
#include "cluster/link.h"
#include "cluster/registration.h"
#include "cluster/restart_policy.h"

namespace singa {
namespace {

constexpr int kAgent = -1;  // Stands for a host's agent among its ranks.

class Supervisor final : public RestartPolicy::Effects {
 public:
  Supervisor(const LaunchRequest& request, const Hosts& hosts)
      : request_(request),
        hosts_(hosts),
        registration_(request, hosts.lines.front() != "localhost"),
        policy_({request.shape, request.max_restarts, request.timeout},
                hosts.lines, *this),
        lines_(hosts.lines) {}

  int Run() {
    using std::chrono::milliseconds;
    constexpr milliseconds kTick(100);
    for (Deadline last = DeadlineIn({}); !policy_.is_over();) {
      std::vector watched{signals_.watched()};
      for (const auto& [name, link] : links_) link->AddTo(watched);
      // A host in this process answers a command without waking the poll.
      if (!std::exchange(has_acted_, false)) Poll(watched, kTick);
      Listen();
      const auto elapsed =
          std::chrono::floor<milliseconds>(DeadlineIn({}) - last);
      last += elapsed;
      FollowHostfile();
      // Time for which this process was stopped does not count.
      policy_.Advance(std::min(elapsed, 2 * kTick));
      List();
    }
    return policy_.Result();
  }

  void Connect(const std::string& host, bool needs_data) override {
    links_[host] = hosts_.connect(host, needs_data, started_[host], signals_);
    has_acted_ = true;
  }
  void Disconnect(const std::string& host) override { links_.erase(host); }
  void Send(const std::string& host, const wire::Command& command) override {
    wire::Command whole = command;
    if (command.has_start()) {
      if (hosts_.forks) registration_.Unlist();
      is_listed_ = false;
      whole.mutable_start()->set_job_id(registration_.job_id());
      whole.mutable_start()->set_key(key_);
    }
    if (links_.contains(host)) links_[host]->Send(whole);
    has_acted_ = true;
  }
  void Warn(const std::string& line) override { request_.warn(line); }

 private:
  void Listen() {
    std::vector<std::pair<std::string, wire::Event>> events;
    std::map<std::string, wire::Failure> problems;
    for (const auto& [host, link] : links_) {
      for (wire::Event& event : link->TakeEvents())
        events.emplace_back(host, std::move(event));
      if (const auto problem = link->Problem()) problems[host] = *problem;
    }
    // Whoever kills a job on purpose has said so first.
    while (const int number = signals_.Take()) {
      wire::Event killed;
      killed.set_killed_by_console(true);
      if (number == kNoRestartSignal) policy_.OnEvent("", killed);
      if (std::ranges::count(kStopSignals, number) > 0)
        policy_.OnStopSignal(number);
      has_acted_ |= number == SIGCHLD;
    }
    for (const auto& [host, event] : events) OnEvent(host, event);
    for (const auto& [host, problem] : problems)
      policy_.OnHostDown(host, problem);
  }

  void OnEvent(const std::string& host, const wire::Event& event) {
    if (event.has_output()) {
      std::fwrite(event.output().data(), 1, event.output().size(), stdout);
      std::fflush(stdout);
    } else if (event.has_preflight()) {
      started_[host] = {{kAgent, event.preflight().agent()}};
      policy_.OnHostUp(host);
    } else {
      if (event.has_started())
        (started_[host][event.rank()] = event.started()).clear_parent_pid();
      policy_.OnEvent(host, event);
    }
  }

  // A hostfile counts once it has read the same twice, since an editor may be
  // halfway through it.
  void FollowHostfile() {
    if (!hosts_.reread || DeadlineIn({}) < next_reading_) return;
    next_reading_ = DeadlineIn(std::chrono::milliseconds(200));
    try {
      const std::vector<std::string> lines = hosts_.reread();
      if (std::exchange(lines_, lines) == lines) policy_.OnHostfile(lines);
      bad_readings_ = 0;
    } catch (const InputError& error) {
      if (++bad_readings_ == 2)
        Warn(std::string(error.what()) + ". The job keeps its hosts");
    }
  }

  void List() {
    if (is_listed_) return;
    const ProcessRecords records = policy_.Processes();
    if (records.empty()) return;
    is_listed_ = true;
    registration_.List(records);
    if (hosts_.on_processes) hosts_.on_processes(records);
  }

  const LaunchRequest& request_;
  const Hosts& hosts_;
  Registration registration_;
  const std::string key_ = NewJobKey();
  SignalQueue signals_;
  RestartPolicy policy_;
  std::map<std::string, std::unique_ptr<HostLink>> links_;
  // By host, the processes of its latest connection. They name no parent, so
  // that killing them does not pass for the console's doing.
  std::map<std::string, ProcessRecords> started_;
  std::vector<std::string> lines_;
  Deadline next_reading_;
  int bad_readings_ = 0;
  bool has_acted_ = true;
  bool is_listed_ = true;
};

}  // namespace

int Supervise(const LaunchRequest& request, const Hosts& hosts) {
  return Supervisor(request, hosts).Run();
}

}  // namespace singa
