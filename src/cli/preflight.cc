#include "cli/preflight.h"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <set>
#include <sstream>

#include "base/error.h"
#include "comm/routes.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

// Whether execvp would find `program`.
bool IsProgram(const std::string& program) {
  if (program.find('/') != std::string::npos)
    return access(program.c_str(), X_OK) == 0;
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (IsProgram(fmt::format("{}/{}", folder, program))) return true;
  }
  return false;
}

}  // namespace

std::vector<std::string> DataPaths(const Job& job) {
  const JobProto& conf = job.proto();
  const bool validates = conf.validate_freq() > 0 && conf.validate_steps() != 0;
  const bool tests = conf.test_freq() > 0 && conf.test_steps() != 0;
  std::set<std::string> paths;
  for (const LayerProto& layer : conf.neuralnet().layer()) {
    const bool is_used = InPhase(layer, kTrain) ||
                         (validates && InPhase(layer, kVal)) ||
                         (tests && InPhase(layer, kTest));
    if (!is_used || !layer.srclayers().empty()) continue;
    const StoreProto& store = layer.store_conf();
    paths.insert(store.path().begin(), store.path().end());
    paths.insert(store.label_path().begin(), store.label_path().end());
    paths.insert({layer.sharddata_conf().path(), layer.lmdbdata_conf().path(),
                  layer.char_rnn_conf().path()});
  }
  // A path with a prefix or a pattern is for its reader to find.
  std::erase_if(paths, [](const std::string& path) {
    return path.empty() || path.find_first_of(":*?[") != std::string::npos;
  });
  return {paths.begin(), paths.end()};
}

wire::Preflight::Result CheckHost(const wire::Preflight& preflight) {
  namespace fs = std::filesystem;
  wire::Preflight::Result result;
  std::error_code ignored;
  if (!IsProgram(preflight.program())) {
    result.add_problems(fmt::format(
        "-exec names \"{}\", which is not a program; a relative path starts at "
        "{}",
        preflight.program(), fs::current_path(ignored).string()));
  }
  try {
    const std::string ip =
        preflight.has_peers() ? ResolveOwnHost(preflight.host()) : "";
    if (IsLoopback(ip)) {
      result.add_problems(fmt::format(
          "its name stands for the loopback address {} there, which the other "
          "hosts cannot reach; write its address in the hostfile",
          ip));
    }
  } catch (const InputError& error) {
    result.add_problems(error.what());
  }
  for (const std::string& path : preflight.paths()) {
    result.add_sizes(access(path.c_str(), R_OK) != 0 ? -1
                     : fs::is_regular_file(path, ignored)
                         ? static_cast<int64_t>(fs::file_size(path, ignored))
                         : 0);
  }
  return result;
}

std::vector<std::string> PreflightJudge::Problems(
    const wire::Preflight& preflight, const wire::Preflight::Result& result) {
  std::vector<std::string> problems(result.problems().begin(),
                                    result.problems().end());
  for (int i = 0; i < std::min(preflight.paths_size(), result.sizes_size());
       ++i) {
    const std::string& path = preflight.paths(i);
    if (result.sizes(i) < 0) {
      problems.push_back(fmt::format(
          "\"{}\" is missing or cannot be read; copy it there. A relative path "
          "starts at singa's folder",
          path));
      continue;
    }
    auto& [host, size] =
        first_seen_.try_emplace(path, preflight.host(), result.sizes(i))
            .first->second;
    if (host == preflight.host()) size = result.sizes(i);
    if (size == result.sizes(i)) continue;
    problems.push_back(fmt::format(
        "\"{}\" has {} bytes, but {} on {}; copy the same file to both", path,
        result.sizes(i), size, host));
  }
  return problems;
}

}  // namespace singa
