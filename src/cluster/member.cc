#include "cluster/member.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/lost_peer.h"

namespace singa {
namespace {

// How long a rank that has found a mistake stays, for the others to see it too.
constexpr std::chrono::seconds kTimeToNotice{2};
constexpr std::chrono::milliseconds kPausePerRank{10};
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

Member::Member(ClusterRuntime& runtime, const LaunchRequest& request,
               wire::RankInfo info)
    : Membership(std::move(info), request.give_up),
      processes_(request.shape.ranks()),
      roster_(runtime.Open(job_id())),
      self_(RecordOf(request.host, getpid())) {
  self_.set_processes(processes_);
  const Deadline deadline = DeadlineIn(request.timeout);
  do {
    Refresh();
    info_.set_rank(ChooseRank(request.rank));
    if (roster_->Claim(rank(), ToText(self_))) return;
  } while (Pause(deadline));
  throw RunError(
      fmt::format("rank {} of job {} is held by a process that does not say "
                  "who it is; choose another -singa_job",
                  rank(), job_id()));
}

std::vector<std::string> Member::Meet(const std::string& card,
                                      std::chrono::milliseconds timeout) {
  const Deadline deadline = DeadlineIn(timeout);
  self_.set_card(card);
  Publish(wire::ProcessRecord::WAITING);
  while (true) {
    Refresh();
    RequireSameNumber();
    if (!Departed().empty()) FailToMeet(wire::ProcessRecord::WAITING, timeout);
    if (Behind(wire::ProcessRecord::WAITING).empty()) break;
    if (!Pause(deadline)) FailToMeet(wire::ProcessRecord::WAITING, timeout);
  }
  std::vector<std::string> cards(processes_);
  for (int rank = 0; rank < processes_; ++rank)
    cards[rank] = present_.at(rank).card();
  if (!Settle(DeadlineIn(timeout)))
    FailToMeet(wire::ProcessRecord::SETTLED, timeout);
  return cards;
}

std::optional<int> Member::Departure(int rank) {
  if (present_.contains(rank) && !roster_->IsReleased(rank))
    return std::nullopt;
  return 0;
}

// Sleeps between two reads, or returns false if the deadline has passed. Every
// rank reads every record, so the time grows with the job.
bool Member::Pause(Deadline deadline) const {
  if (std::chrono::steady_clock::now() >= deadline) return false;
  std::this_thread::sleep_until(
      std::min(deadline, DeadlineIn(processes_ * kPausePerRank)));
  return true;
}

void Member::Refresh() {
  present_ = ReadRecords(*roster_);
  for (const auto& [rank, record] : present_) seen_[rank] = record;
}

int Member::ChooseRank(std::optional<int> wanted) const {
  int rank = wanted.value_or(0);
  if (!wanted) {
    while (present_.contains(rank)) ++rank;
  }
  const char* remedy =
      info_.one_host()
          ? "choose another -singa_job"
          : "choose another -singa_job, or if that job is dead, run "
            "bin/singa-console.sh kill on it";
  if (present_.contains(rank)) {
    throw InputError(fmt::format(
        "{} of job {} is already running; give each process a -singa_rank of "
        "its own, or {}",
        Describe(rank, present_.at(rank)), job_id(), remedy));
  }
  if (rank >= processes_) {
    throw InputError(
        fmt::format("job {} already has all of its {} processes, such as {}; "
                    "start no more than that, or {}",
                    job_id(), processes_, Describe(0, present_.at(0)), remedy));
  }
  for (const auto& [other, record] : present_) {
    if (record.stage() != wire::ProcessRecord::SETTLED) continue;
    throw InputError(fmt::format("job {} is already under way, with {}; {}",
                                 job_id(), Describe(other, record), remedy));
  }
  return rank;
}

void Member::Publish(Stage stage) {
  self_.set_stage(stage);
  roster_->Update(rank(), ToText(self_));
}

std::vector<int> Member::Behind(Stage stage) const {
  std::vector<int> ranks;
  for (int rank = 0;
       rank < processes_ || seen_.lower_bound(rank) != seen_.end(); ++rank) {
    if (present_.contains(rank) ? present_.at(rank).stage() < stage
                                : !seen_.contains(rank))
      ranks.push_back(rank);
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

// A record goes with its process, so none may leave until all have read it.
bool Member::Settle(Deadline deadline) {
  Publish(wire::ProcessRecord::SETTLED);
  do {
    Refresh();
    if (Behind(wire::ProcessRecord::SETTLED).empty()) return true;
  } while (Pause(deadline));
  return false;
}

void Member::RequireSameNumber() {
  const auto other =
      std::find_if(seen_.begin(), seen_.end(), [&](const auto& entry) {
        return entry.second.processes() != processes_;
      });
  if (other == seen_.end()) return;
  const std::string message = fmt::format(
      "the ranks of job {} have different job files: the number of processes "
      "is {} for {} but {} for {}. Give all the same -conf and -override",
      job_id(), processes_, Describe(rank(), self_), other->second.processes(),
      Describe(other->first, other->second));
  Settle(DeadlineIn(kTimeToNotice));
  throw InputError(message);
}

void Member::FailToMeet(Stage stage, std::chrono::milliseconds timeout) const {
  const std::vector<int> departed = Departed();
  const std::vector<int> missing = Behind(stage);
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
      job_id(), SecondsIn(timeout), Name(missing, seen_), processes_,
      info_.one_host() ? " (on several hosts they need zookeeper_host)"
                       : " and the same zookeeper_host"));
}

}  // namespace singa
