#include "cluster/restart_context.h"

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <sstream>

namespace singa {
namespace {

void Note(std::string_view what, int number) {
  std::fputs(fmt::format("singa-note {} {}\n", what, number).c_str(), stdout);
  std::fflush(stdout);
}

}  // namespace

RestartContext RestartContext::FromEnvironment(
    const std::vector<int>& restart_groups) {
  const char* text = std::getenv("SINGA_RESTART_CONTEXT");
  RestartContext restart_context;
  if (text == nullptr ||
      !(std::istringstream(text) >> restart_context.launcher_pid >>
        restart_context.generation >> restart_context.resumes >>
        restart_context.rejoins))
    return {};
  restart_context.restart_groups = restart_groups;
  restart_context.note_start = [generation = restart_context.generation] {
    Note("started", generation);
  };
  restart_context.note_silence = [](int rank) { Note("silent", rank); };
  return restart_context;
}

}  // namespace singa
