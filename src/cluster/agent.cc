#include "cluster/agent.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "cluster/child_ranks.h"
#include "cluster/supervised_member.h"

namespace singa {
namespace {

// The agent's first line, which a login's own output may precede. Raise its
// number with any change to launch.proto.
constexpr std::string_view kGreeting = "singa-agent 2\n";

// The pointers that exec takes.
std::vector<char*> ArgumentsOf(const auto& words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (const std::string& word : words)
    arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  return arguments;
}

int ExecuteRank(const wire::Command& start, int socket, int output) {
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  setenv(kSupervisorVariable, std::to_string(socket).c_str(), 1);
  const std::vector<char*> arguments = ArgumentsOf(start.arguments());
  execvp(arguments[0], arguments.data());
  std::perror(arguments[0]);
  return 1;
}

class AgentLink final : public HostLink {
 public:
  explicit AgentLink(AgentRequest request, std::pair<Link, Descriptor> ends)
      : request_(std::move(request)), link_(std::move(ends.first)) {
    const std::string& host = request_.preflight.host();
    const int64_t seconds =
        std::max<int64_t>(request_.preflight.timeout_ms() / 1000 - 1, 1);
    // bash reads the script from its input, so that no login shell parses it.
    std::vector<std::string> command{"bash", "-s"};
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    if (host != "localhost") {
      command.insert(
          command.begin(),
          {"ssh", "-T", "-oBatchMode=yes", "-oStrictHostKeyChecking=accept-new",
           request_.is_quiet ? "-oLogLevel=QUIET" : "-oLogLevel=ERROR",
           request_.is_quiet ? "-oConnectTimeout=5" : "-oConnectTimeout=10",
           "-oServerAliveInterval=1",
           fmt::format("-oServerAliveCountMax={}", seconds), host});
    }
    // A signal to the whole process group must leave the connection open.
    posix_spawnattr_setflags(
        &attributes, POSIX_SPAWN_SETSIGMASK |
                         (host != "localhost" ? POSIX_SPAWN_SETSID : 0));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO})
      posix_spawn_file_actions_adddup2(&actions, ends.second.get(), stream);
    const int error =
        posix_spawnp(&pid_, command[0].c_str(), &actions, &attributes,
                     ArgumentsOf(command).data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (error != 0) {
      throw RunError(fmt::format("cannot run {}: {}; install it", command[0],
                                 std::strerror(error)));
    }
    link_->SendText(request_.script);
  }
  AgentLink(const AgentLink&) = delete;
  AgentLink& operator=(const AgentLink&) = delete;
  // The ranks' last lines may still be on their way through ssh.
  ~AgentLink() override {
    link_.reset();
    if (pid_ == 0) return;
    if (is_responsive_) AwaitEnd(RecordOf("", pid_), std::chrono::seconds(2));
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  void Send(const wire::Command& command) override {
    wire::Command whole = command;
    if (command.has_start()) request_.complete(whole);
    if (command.has_ping()) is_responsive_ = false;
    link_.value().Send(whole);
  }

  std::vector<wire::Event> TakeEvents() override {
    Link& link = link_.value();
    std::vector<wire::Event> events;
    for (std::string line;
         !has_greeted_ && !(line = link.ReceiveLine()).empty();) {
      has_greeted_ = line.ends_with(kGreeting);
      if (!has_greeted_) continue;
      wire::Command command;
      *command.mutable_preflight() = request_.preflight;
      link.Send(command);
    }
    for (wire::Event event; has_greeted_ && link.Receive(event);) {
      is_responsive_ = true;
      if (event.has_preflight()) problems_ = request_.judge(event.preflight());
      if (problems_.empty()) events.push_back(event);
    }
    return events;
  }

  std::optional<wire::Failure> Problem() override {
    const std::string& host = request_.preflight.host();
    wire::Failure failure;
    int status = 0;
    if (!problems_.empty()) {
      failure.set_kind(wire::Failure::INPUT);
      failure.set_text(fmt::format("{}: {}", host,
                                   fmt::join(problems_, "\n" + host + ": ")));
    } else if (!link_.value().is_closed() ||
               waitpid(pid_, &status, WNOHANG) <= 0) {
      return std::nullopt;
    } else if (pid_ = 0; has_greeted_) {
      failure.set_text(host + ": the connection to it is lost");
    } else if (WEXITSTATUS(status) == 255) {
      failure.set_text(fmt::format(
          "{0}: ssh failed. Check that \"ssh {0} true\" works, and without a "
          "prompt",
          host));
    } else {
      failure.set_text(
          host +
          ": singa did not start, or is another version. Each host needs this "
          "singa, in a folder with the same path");
    }
    return failure;
  }

  void AddTo(std::vector<pollfd>& watched) const override {
    link_.value().AddTo(watched);
  }

 private:
  AgentRequest request_;
  std::optional<Link> link_;
  pid_t pid_ = 0;
  bool has_greeted_ = false;
  bool is_responsive_ = false;  // It has spoken since the last ping.
  std::vector<std::string> problems_;
};

}  // namespace

void RunAgent(const PreflightCheck& check) {
  using std::chrono::seconds;
  const SignalQueue signals;
  Link link(Descriptor(dup(STDIN_FILENO)), Descriptor(dup(STDOUT_FILENO)));
  std::array ends{-1, -1};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw RunError(std::strerror(errno));
  const Descriptor output(ends[0]);
  const Descriptor ranks_output(ends[1]);
  fcntl(output.get(), F_SETFL, O_NONBLOCK);
  ChildRanks ranks(signals, [&](const wire::Command& start, int socket) {
    return ExecuteRank(start, socket, ranks_output.get());
  });
  link.SendText(kGreeting);
  // An agent that is cut off must not keep the workspace locked for ever.
  std::chrono::milliseconds most_idle = seconds(90);
  bool is_behind = false;
  bool is_orphan = false;
  for (Deadline end = DeadlineIn(most_idle); DeadlineIn({}) < end;) {
    std::vector watched{signals.watched(), pollfd{output.get(), POLLIN, 0}};
    link.AddTo(watched);
    ranks.AddTo(watched);
    if (!std::exchange(is_behind, false)) Poll(watched, seconds(1));
    for (wire::Command command; link.Receive(command);) {
      if (!command.has_preflight()) {
        ranks.Obey(command);
        continue;
      }
      const wire::Preflight& preflight = command.preflight();
      const std::chrono::milliseconds timeout(preflight.timeout_ms());
      most_idle += timeout;
      const auto& earlier = preflight.predecessors();
      const auto killed =
          std::count_if(earlier.begin(), earlier.end(), KillIfHere);
      for (const wire::ProcessRecord& record : earlier)
        AwaitEnd(record, timeout);
      wire::Event event;
      *event.mutable_preflight() = check(preflight);
      *event.mutable_preflight()->mutable_agent() = RecordOf("", getpid());
      event.mutable_preflight()->set_has_missed(killed < earlier.size());
      link.Send(event);
    }
    const std::vector<wire::Event> events = ranks.TakeEvents();
    wire::Event event;
    // Whoever kills a job on purpose has said so first.
    event.set_killed_by_console(true);
    while (const int number = signals.Take()) {
      if (number == kNoRestartSignal) link.Send(event);
      // A child may have ended since it was looked at.
      is_behind |= number == SIGCHLD;
    }
    std::array<char, 4096> buffer{};
    for (ssize_t n = 0;
         (n = read(output.get(), buffer.data(), buffer.size())) > 0;) {
      event.set_output(buffer.data(), n);
      link.Send(event);
    }
    for (const wire::Event& each : events) link.Send(each);
    if (!link.is_closed()) {
      if (!ranks.empty()) end = DeadlineIn(most_idle);
    } else if (ranks.empty()) {
      return;
    } else if (!std::exchange(is_orphan, true)) {
      ranks.SignalAll(SIGTERM);
      end = DeadlineIn(seconds(10));
    }
  }
}

std::unique_ptr<HostLink> ConnectToAgent(AgentRequest request) {
  return std::make_unique<AgentLink>(std::move(request), Link::Pair());
}

}  // namespace singa
