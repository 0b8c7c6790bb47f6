#include "cli/console.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <map>
#include <memory>

#include "base/error.h"
#include "cli/hostfile.h"
#include "cli/preflight.h"
#include "cli/run_on_hosts.h"
#include "cluster/agent.h"
#include "cluster/job_key.h"
#include "cluster/local_runtime.h"
#include "cluster/process_record.h"
#include "cluster/temp_folders.h"
#include "cluster/zookeeper_runtime.h"
#include "config/job.h"
#include "config/proto_text.h"
#include "config/restart_groups.h"
#include "config/settings.h"
#include "config/topology.h"
#include "proto/job.pb.h"
#include "proto/singa.pb.h"

namespace singa {
namespace {

constexpr std::chrono::seconds kPatience{10};

struct Request {
  const RunOptions& options;
  Settings settings;

  [[nodiscard]] std::unique_ptr<ClusterRuntime> Runtime() const {
    if (!settings.zookeeper_host) return MakeLocalRuntime(UserFolder());
    return MakeZooKeeperRuntime(*settings.zookeeper_host,
                                {.patience = kPatience, .session = kPatience},
                                JobKeyFromEnvironment());
  }

  [[nodiscard]] int64_t JobId() const {
    if (options.job_id) return *options.job_id;
    throw InputError("this -console command needs -singa_job ID");
  }

  [[nodiscard]] ProcessRecords Processes() const {
    const int64_t id = JobId();
    return ReadRecords(*Runtime()->Open(id));
  }

  [[nodiscard]] bool Trains() const {
    return !options.job_path.empty() && !options.test && !options.check;
  }

  [[nodiscard]] Job LoadJob() const {
    return ParseAnyProgramsJob(ReadTextFile(options.job_path), options.job_path,
                               options.override_text);
  }
};

std::string Line(const wire::ProcessRecord& process) {
  return fmt::format("{}|{}\n", process.host(), process.pid());
}

std::string GetLogDir(const Request& request) {
  std::string folder =
      request.settings.log_dir.value_or(SingaProto().log_dir());
  while (folder.size() > 1 && folder.back() == '/') folder.pop_back();
  return folder + "\n";
}

std::string GetZooKeeper(const Request& request) {
  return request.settings.zookeeper_host.value_or(
             SingaProto().zookeeper_host()) +
         "\n";
}

std::string GetTimeout(const Request& request) {
  const std::chrono::milliseconds timeout =
      request.options.job_path.empty()
          ? Timeout(ClusterProto())
          : Timeout(request.LoadJob().proto().cluster());
  return fmt::format("{}\n",
                     std::chrono::ceil<std::chrono::seconds>(timeout).count());
}

// Three lines: how often the job may be restarted, how many ranks have workers,
// and each rank's restart group.
std::string GetRecovery(const Request& request) {
  if (!request.Trains()) return "0\n1\n0\n";
  const Job job = request.LoadJob();
  const Topology topology = MakeTopology(job);
  return fmt::format("{}\n{}\n{}\n", job.proto().cluster().max_restarts(),
                     topology.worker_processes(),
                     fmt::join(RestartGroups(topology), " "));
}

std::string GenHost(const Request& request) {
  const RunOptions& options = request.options;
  const std::filesystem::path settings =
      options.settings_path.empty() ? "conf/" : options.settings_path;
  const std::string hostfile = settings.parent_path() / "hostfile";
  const std::vector<std::string> lines = ReadHostfile(hostfile);
  std::vector<std::string> hosts(
      request.Trains() ? MakeTopology(request.LoadJob()).processes() : 1);
  for (size_t rank = 0; rank < hosts.size(); ++rank)
    hosts[rank] = lines[rank % lines.size()];
  RequireReachable(hosts, hostfile);
  return fmt::format("{}\n", fmt::join(hosts, "\n"));
}

std::string Create(const Request& request) {
  return fmt::format("{}\n", request.Runtime()->NewJobId());
}

std::string List(const Request& request) {
  const std::unique_ptr<ClusterRuntime> runtime = request.Runtime();
  std::string text = "JOB ID    |NUM PROCS  \n----------|-----------\n";
  for (const int64_t id : runtime->Jobs()) {
    if (const size_t count = ReadRecords(*runtime->Open(id)).size())
      text += fmt::format("{:<10}|{:<10}\n", id, count);
  }
  return text;
}

std::string View(const Request& request) {
  std::string text;
  for (const auto& [rank, process] : request.Processes()) text += Line(process);
  if (!text.empty()) return text;
  throw InputError(fmt::format(
      "no job {} is running; bin/singa-console.sh list shows those that are",
      request.JobId()));
}

// Prints the processes that are left, because they are on other machines.
std::string Kill(const Request& request) {
  std::string text;
  for (const auto& [rank, process] : request.Processes()) {
    if (!KillIfHere(process)) text += Line(process);
  }
  return text;
}

std::string Remove(const Request& request) {
  const int64_t id = request.JobId();
  request.Runtime()->Remove(id);
  return {};
}

std::string KillEverywhere(const Request& request) {
  View(request);  // Throws if there is no such job.
  std::map<std::string, ProcessRecords> elsewhere;  // By host.
  for (const auto& [rank, process] : request.Processes()) {
    if (!KillIfHere(process)) elsewhere[process.host()][rank] = process;
  }
  std::vector<std::string> missed;
  for (const auto& [host, processes] : elsewhere) {
    if (!KillOnHost(host, processes)) missed.push_back(host);
  }
  if (missed.empty()) return Remove(request);
  throw RunError(
      fmt::format("job {} may still run on the machine that it calls {}; run "
                  "this command there",
                  request.JobId(), fmt::join(missed, ", and on ")));
}

std::string CleanUp(const Request& request) {
  request.Runtime()->Reset();
  return {};
}

std::string ServeSupervisor(const Request& /*request*/) {
  RunAgent(CheckHost);
  return {};
}

struct Command {
  std::string_view name;
  std::string (*run)(const Request&);
};

constexpr std::array kCommands{Command{"getlogdir", GetLogDir},
                               Command{"getzookeeper", GetZooKeeper},
                               Command{"gettimeout", GetTimeout},
                               Command{"getrecovery", GetRecovery},
                               Command{"genhost", GenHost},
                               Command{"create", Create},
                               Command{"list", List},
                               Command{"view", View},
                               Command{"kill", Kill},
                               Command{"remove", Remove},
                               Command{"killall", KillEverywhere},
                               Command{"cleanup", CleanUp},
                               Command{"agent", ServeSupervisor}};

}  // namespace

Job ParseAnyProgramsJob(const std::string& text, const std::string& path,
                        const std::string& override_text) {
  return Job::Parse(WithoutExtensions(text, path), path,
                    WithoutExtensions(override_text, "-override"));
}

std::string RunConsole(const std::string& command, const RunOptions& options) {
  std::vector<std::string_view> names;
  for (const Command& each : kCommands) {
    if (each.name == command)
      return each.run({options, LoadSettings(options.settings_path)});
    names.push_back(each.name);
  }
  throw InputError(fmt::format("-console is \"{}\", but takes one of {}",
                               command, fmt::join(names, ", ")));
}

}  // namespace singa
