#include "cluster/member.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>

#include "base/lost_peer.h"

namespace singa {
namespace {

// How long a rank that has found a mistake stays, for the others to see it too.
constexpr std::chrono::seconds kTimeToNotice{2};
constexpr size_t kMostRanksNamed = 8;

// Lists `ranks`, such as "rank 1 (pid 7 on a), rank 2 and 30 more".
std::string Name(const std::vector<int>& ranks, const ProcessRecords& known) {
  std::vector<std::string> names;
  for (const int rank : ranks) {
    if (names.size() == kMostRanksNamed) {
      return fmt::format("{} and {} more", fmt::join(names, ", "),
                         ranks.size() - names.size());
    }
    names.push_back(known.contains(rank) ? Describe(rank, known.at(rank))
                                         : fmt::format("rank {}", rank));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

JoinRequest JoinRequest::Of(const LaunchRequest& launch, int64_t job_id) {
  return {.job_id = job_id,
          .processes = launch.processes,
          .rank = launch.rank,
          .host = launch.host,
          .private_folder = {},
          .timeout = launch.timeout};
}

Member::Member(ClusterRuntime& runtime, JoinRequest request)
    : request_(std::move(request)),
      roster_(runtime.Open(request_.job_id)),
      self_(ProcessRecord::Of(request_.host, getpid(),
                              request_.restart_context.launcher_pid)) {
  self_.processes = request_.processes;
  self_.generation = request_.restart_context.generation;
  const Deadline deadline = DeadlineIn(request_.timeout);
  do {
    Refresh();
    rank_ = ChooseRank();
    if (self_.generation > 0) EndPredecessors();
    if (roster_->Claim(rank_, ToText(self_))) return;
  } while (roster_->AwaitChange(deadline));
  throw RunError(
      fmt::format("rank {} of job {} is held by a process that does not say "
                  "who it is; choose another -singa_job",
                  rank_, job_id()));
}

std::vector<std::string> Member::Meet(const std::string& card,
                                      std::chrono::milliseconds timeout) {
  const Deadline deadline = DeadlineIn(timeout);
  self_.card = card;
  Publish(Stage::kWaiting);
  while (true) {
    Refresh();
    RequireSameNumber();
    if (!Departed().empty()) FailToMeet(Stage::kWaiting, timeout);
    if (NeverSeen().empty() && Behind(Stage::kWaiting).empty()) break;
    if (!roster_->AwaitChange(deadline)) FailToMeet(Stage::kWaiting, timeout);
  }
  std::vector<std::string> cards(request_.processes);
  for (int rank = 0; rank < request_.processes; ++rank)
    cards[rank] = present_.at(rank).card;
  if (request_.restart_context.rejoins) {
    Publish(Stage::kSettled);
  } else if (!Settle(DeadlineIn(timeout))) {
    FailToMeet(Stage::kSettled, timeout);
  }
  return cards;
}

bool Member::HasLeft(int rank) {
  // A launcher sees for itself who ends, and ZooKeeper may be wrong.
  if (request_.restart_context.launcher_pid != 0 && !one_host()) return false;
  return !present_.contains(rank) || roster_->IsReleased(rank);
}

void Member::Refresh() {
  present_ = ReadRecords(*roster_);
  std::erase_if(present_, [this](const auto& entry) {
    return IsReplaced(entry.first, entry.second);
  });
  // In a running job, others may be coming back too.
  if (request_.restart_context.rejoins) seen_.clear();
  for (const auto& [rank, record] : present_) seen_[rank] = record;
}

// A replaced process that lingers on this host may still hold the workspace or
// a port.
void Member::EndPredecessors() {
  for (const auto& [rank, record] : ReadRecords(*roster_)) {
    if (IsReplaced(rank, record) && KillIfHere(record))
      AwaitEnd(record, request_.timeout);
  }
  roster_->Evict(rank_);
}

bool Member::IsReplaced(int rank, const ProcessRecord& record) const {
  if (record.generation >= self_.generation) return false;
  const RestartContext& restart_context = request_.restart_context;
  return !restart_context.rejoins ||
         restart_context.RestartGroupOf(rank) ==
             restart_context.RestartGroupOf(request_.rank.value());
}

int Member::ChooseRank() const {
  int rank = request_.rank.value_or(0);
  if (!request_.rank) {
    while (present_.contains(rank)) ++rank;
  }
  const char* remedy =
      request_.one_host
          ? "choose another -singa_job"
          : "choose another -singa_job, or if that job is dead, run "
            "bin/singa-console.sh kill on it";
  if (present_.contains(rank)) {
    throw InputError(fmt::format(
        "{} of job {} is already running; give each process a -singa_rank of "
        "its own, or {}",
        Describe(rank, present_.at(rank)), job_id(), remedy));
  }
  if (rank >= request_.processes) {
    throw InputError(fmt::format(
        "job {} already has all of its {} processes, such as {}; "
        "start no more than that, or {}",
        job_id(), request_.processes, Describe(0, present_.at(0)), remedy));
  }
  for (const auto& [other, record] : present_) {
    if (record.stage != Stage::kSettled || request_.restart_context.rejoins)
      continue;
    throw InputError(fmt::format("job {} is already under way, with {}; {}",
                                 job_id(), Describe(other, record), remedy));
  }
  return rank;
}

void Member::Publish(Stage stage) {
  self_.stage = stage;
  roster_->Update(rank_, ToText(self_));
}

std::vector<int> Member::Behind(Stage stage) const {
  std::vector<int> ranks;
  for (const auto& [rank, record] : present_) {
    if (record.stage < stage) ranks.push_back(rank);
  }
  return ranks;
}

std::vector<int> Member::Departed() const {
  std::vector<int> ranks;
  for (const auto& [rank, record] : seen_) {
    if (!present_.contains(rank)) ranks.push_back(rank);
  }
  return ranks;
}

std::vector<int> Member::NeverSeen() const {
  std::vector<int> ranks;
  for (int rank = 0; rank < request_.processes; ++rank) {
    if (!seen_.contains(rank)) ranks.push_back(rank);
  }
  return ranks;
}

// A record goes with its process, so none may leave until all have read it.
bool Member::Settle(Deadline deadline) {
  Publish(Stage::kSettled);
  do {
    Refresh();
    if (Behind(Stage::kSettled).empty()) return true;
  } while (roster_->AwaitChange(deadline));
  return false;
}

void Member::RequireSameNumber() {
  const auto other =
      std::find_if(seen_.begin(), seen_.end(), [&](const auto& entry) {
        return entry.second.processes != self_.processes;
      });
  if (other == seen_.end()) return;
  const std::string message = fmt::format(
      "the ranks of job {} have different job files: the number of processes "
      "is {} for {} but {} for {}. Give all the same -conf and -override",
      job_id(), self_.processes, Describe(rank_, self_),
      other->second.processes, Describe(other->first, other->second));
  Settle(DeadlineIn(kTimeToNotice));
  throw InputError(message);
}

void Member::FailToMeet(Stage stage, std::chrono::milliseconds timeout) const {
  const std::vector<int> departed = Departed();
  std::vector<int> missing = Behind(stage);
  for (const int rank : NeverSeen()) missing.push_back(rank);
  if (!departed.empty()) {
    throw LostPeerError(fmt::format(
        "{} left job {} before it began{}; see the messages of that process",
        Name(departed, seen_), job_id(),
        missing.empty() ? ""
                        : ", which was waiting for " + Name(missing, seen_)));
  }
  throw LostPeerError(fmt::format(
      "job {0} waited {1:g} s in vain for {2}. Start all of its {3} processes "
      "with -singa_job {0}{4}, or raise cluster {{ timeout_s }}; without "
      "-singa_job, singa starts them itself",
      job_id(), std::chrono::duration<double>(timeout).count(),
      Name(missing, seen_), request_.processes,
      request_.one_host ? " (on several hosts they need zookeeper_host)"
                        : " and the same zookeeper_host"));
}

}  // namespace singa
