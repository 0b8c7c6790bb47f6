#include "cluster/restart_context.h"

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <sstream>

namespace singa {
namespace {

void Note(std::string_view what, int64_t number) {
  std::fputs(fmt::format("singa-note {} {}\n", what, number).c_str(), stdout);
  std::fflush(stdout);
}

}  // namespace

RestartContext RestartContext::FromEnvironment(
    const std::vector<int>& restart_groups) {
  const char* text = std::getenv("SINGA_RESTART_CONTEXT");
  RestartContext restart_context;
  std::istringstream words(text != nullptr ? text : "");
  if (!(words >> restart_context.launcher_pid >> restart_context.generation >>
        restart_context.resumes >> restart_context.rejoins))
    return {};
  words >> restart_context.identity.run >> restart_context.identity.data;
  restart_context.restart_groups = restart_groups;
  restart_context.note_identity = [](const RunIdentity& identity) {
    Note("run", identity.run);
    Note("data", identity.data);
  };
  restart_context.note_start = [generation = restart_context.generation] {
    Note("started", generation);
  };
  restart_context.note_silence = [](int rank) { Note("silent", rank); };
  return restart_context;
}

}  // namespace singa
