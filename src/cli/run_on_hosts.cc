#include "cli/run_on_hosts.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>

#include "base/deadline.h"
#include "base/error.h"
#include "base/shell_word.h"
#include "cli/console.h"
#include "cli/hostfile.h"
#include "cli/preflight.h"
#include "cli/process.h"
#include "cluster/agent.h"
#include "cluster/link.h"
#include "cluster/restart_policy.h"
#include "config/proto_text.h"
#include "config/settings.h"
#include "config/topology.h"
#include "proto/job.pb.h"
#include "train/commands/job_shape.h"

namespace singa {
namespace {

std::string FolderIn(const char* variable) {
  if (const char* folder = std::getenv(variable)) return folder;
  throw InputError(
      "this -console command serves the scripts in bin/; use those");
}

void Say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

// The script's arguments. Those that it does not know are the program's.
struct ScriptArguments {
  explicit ScriptArguments(const std::vector<std::string>& arguments) {
    if (arguments.empty()) {
      throw InputError(
          "usage: singa-run.sh [-exec PROGRAM] -conf FILE [SINGA_FLAG...]");
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      const std::string word =
          arguments[i].substr(arguments[i].starts_with("--") ? 1 : 0);
      const std::string flag = word.substr(0, word.find('='));
      if (flag == "-singa_conf" || flag == "-singa_job" ||
          flag == "-singa_rank" || flag == "-host") {
        throw InputError(
            fmt::format("singa-run.sh sets {} itself, from the files in {}; "
                        "SINGA_CONF names another folder",
                        flag, FolderIn("SINGA_CONF")));
      }
      if (flag == "-export" || flag == "-predict")
        throw InputError(flag + " takes one process; run singa itself with it");
      if (flag != "-exec" && flag != "-conf" && flag != "-override") {
        command.push_back(arguments[i]);
        // gflags takes what begins with 0, f or n as false.
        const bool is_off =
            flag != word &&
            std::strchr("0fFnN", word[flag.size() + 1]) != nullptr;
        only_looks |= (flag == "-test" || flag == "-check") && !is_off;
      } else if (flag != word) {
        Take(flag, word.substr(flag.size() + 1));
      } else if (++i < arguments.size()) {
        Take(flag, arguments[i]);
      } else {
        throw InputError(flag + " needs a value");
      }
    }
  }

  void Take(const std::string& flag, std::string value) {
    if (flag == "-exec") return void(command[0] = value);
    if (std::error_code ignored;
        flag == "-conf" && !std::filesystem::exists(value, ignored))
      throw InputError(fmt::format("there is no job file \"{}\"", value));
    if (flag == "-conf")
      value = std::filesystem::absolute(value).lexically_normal();
    command.insert(command.end(), {flag, value});
    (flag == "-conf" ? job_path : override_text) = value;
  }

  std::vector<std::string> command{"./singa"};
  std::string job_path, override_text;
  bool only_looks = false;  // The command does not train.
};

// Notes the job's hosts and processes in a folder of SINGA_LOG.
class JobRecord {
 public:
  void Open(int64_t job_id, Log& log) {
    folder_ = fmt::format("{}/job-info/job-{}-{:%Y%m%d-%H%M%S}",
                          FolderIn("SINGA_LOG"), job_id,
                          fmt::localtime(std::time(nullptr)));
    std::error_code error;
    std::filesystem::create_directories(folder_, error);
    if (!error) return Say("Record job information to " + folder_);
    log.Warning(
        "going on without a record of the job; log_dir in singa.conf says "
        "where it goes");
  }

  void Write(const ProcessRecords& records) const {
    std::ofstream hosts(folder_ + "/job.hosts");
    std::ofstream pids(folder_ + "/job.pids");
    for (const auto& [rank, record] : records) {
      hosts << record.host() << '\n';
      pids << record.host() << '|' << record.pid() << '\n';
    }
  }

 private:
  std::string folder_;
};

// The commands that start the agent on `host`.
std::string AgentScript(const std::string& host) {
  std::string script =
      fmt::format("cd {} || exit\n", ShellWord(FolderIn("SINGA_HOME")));
  if (host != "localhost") {
    script += fmt::format("[[ ! -e {0} ]] || source {0} </dev/null >&2\n",
                          ShellWord(FolderIn("SINGA_CONF") + "/profile"));
  }
  return script + "exec ./singa -console agent\n";
}

}  // namespace

int RunOnHosts(const std::vector<std::string>& arguments, Log& log) {
  ScriptArguments script(arguments);
  const std::string settings = FolderIn("SINGA_CONF") + "/singa.conf";
  const std::string hostfile = FolderIn("SINGA_CONF") + "/hostfile";
  script.command.insert(script.command.end(), {"-singa_conf", settings});

  JobRecord record;
  Hosts hosts{.lines = ReadHostfile(hostfile),
              .on_processes = [&](const auto& all) { record.Write(all); }};
  LaunchRequest request{
      .zookeeper_host = LoadSettings(settings).zookeeper_host,
      .announce =
          [&](int64_t id) {
            Say(fmt::format("Unique JOB_ID is {}", id));
            record.Open(id, log);
          },
      .warn = [&](std::string_view line) { log.Warning(line); }};
  wire::Preflight preflight;
  preflight.set_program(script.command[0]);
  std::string job_text;
  std::vector<std::string> data;
  if (!script.job_path.empty()) {
    job_text = ReadTextFile(script.job_path);
    Job job =
        ParseAnyProgramsJob(job_text, script.job_path, script.override_text);
    request.timeout = Timeout(job.proto().cluster());
    if (!script.only_looks) {
      request.shape = ShapeOnHosts(job, static_cast<int>(hosts.lines.size()));
      request.max_restarts = job.proto().cluster().max_restarts();
      data = DataPaths(job);
    }
  }
  const bool is_elastic = request.shape.ranks_per_line > 0;
  if (!is_elastic)
    hosts.lines.resize(
        std::min<size_t>(hosts.lines.size(), request.shape.ranks()));
  preflight.set_has_peers(RequireReachable(hosts.lines, hostfile));
  preflight.set_timeout_ms(request.timeout.count());
  const std::string first = hosts.lines[0];
  if (is_elastic) {
    hosts.reread = [&] {
      std::vector<std::string> lines = ReadHostfile(hostfile);
      lines.push_back(first);
      preflight.set_has_peers(RequireReachable(lines, hostfile));
      lines.pop_back();
      return lines;
    };
  }

  PreflightJudge judge;
  std::set<std::string> tried;
  hosts.connect = [&](const std::string& host, bool needs_data,
                      const auto& predecessors, const SignalQueue&) {
    wire::Preflight own = preflight;
    own.set_host(host);
    for (const auto& each : predecessors) *own.add_predecessors() = each.second;
    if (needs_data) own.mutable_paths()->Add(data.begin(), data.end());
    const auto complete = [&, host](wire::Command& start) {
      auto& words = *start.mutable_arguments();
      std::vector<std::string> all = script.command;
      all.insert(all.end(),
                 {"-singa_job", std::to_string(start.start().job_id()),
                  "-singa_rank", std::to_string(start.rank())});
      if (host != "localhost") all.insert(all.end(), {"-host", host});
      words.Add(all.begin(), all.end());
      start.mutable_start()->set_job_text(job_text);
      Say(fmt::format("Executing {}: {}",
                      host == "localhost" ? "" : "@ " + host + " ",
                      fmt::join(all, " ")));
    };
    return ConnectToAgent(
        {AgentScript(host), own, !tried.insert(host).second,
         [&, own](const auto& result) { return judge.Problems(own, result); },
         complete});
  };
  try {
    const int signal = Supervise(request, hosts);
    return signal == 0 ? 0 : ExitStatusOfSignal(signal);
  } catch (const RankExited& error) {
    log.Plain(std::string("singa: error: ") + error.what());
    return error.status();
  }
}

bool KillOnHost(const std::string& host, const ProcessRecords& processes) {
  constexpr std::chrono::milliseconds kPatience(10000);
  if (!IsHost(host)) return false;
  wire::Preflight preflight;
  preflight.set_host(host);
  preflight.set_timeout_ms(kPatience.count());
  for (const auto& each : processes)
    *preflight.add_predecessors() = each.second;
  const std::unique_ptr<HostLink> link = ConnectToAgent(
      {AgentScript(host), preflight, /*is_quiet=*/false,
       [](const auto&) { return std::vector<std::string>(); }, nullptr});
  for (const Deadline end = DeadlineIn(3 * kPatience);
       DeadlineIn({}) < end && !link->Problem();) {
    std::vector<pollfd> watched;
    link->AddTo(watched);
    Poll(watched, std::chrono::milliseconds(100));
    for (const wire::Event& event : link->TakeEvents()) {
      if (event.has_preflight()) return !event.preflight().has_missed();
    }
  }
  return false;
}

}  // namespace singa
