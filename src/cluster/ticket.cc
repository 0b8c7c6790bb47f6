#include "cluster/ticket.h"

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

Ticket Ticket::FromEnvironment(const std::vector<int>& teams) {
  const char* text = std::getenv("SINGA_TICKET");
  Ticket ticket;
  if (text == nullptr ||
      !(std::istringstream(text) >> ticket.keeper >> ticket.generation >>
        ticket.resumes >> ticket.rejoins))
    return {};
  ticket.teams = teams;
  ticket.note_start = [generation = ticket.generation] {
    Note("started", generation);
  };
  ticket.note_silence = [](int rank) { Note("silent", rank); };
  return ticket;
}

}  // namespace singa
