#include "train/mirror/second_copies.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <optional>
#include <utility>

#include "proto/job.pb.h"
#include "train/mirror/newest_copy.h"

namespace singa {

namespace fs = std::filesystem;

SecondCopies::SecondCopies(const Job& job, const Network& network,
                           const std::vector<std::string>& names,
                           std::string host, Log& log)
    : link_(network, names, Timeout(job.proto().cluster())),
      elastic_routes_(job.elastic_size() > 0 ? &network.transport : nullptr),
      host_(std::move(host)),
      log_(log) {}

void SecondCopies::Gather(Workspace& workspace, bool resume) {
  if (link_.ranks() == 1) return;
  holdings_ = {Holdings::Of(workspace, host_)};
  const uint64_t tag = AtomicFile::NewTag();
  std::optional<AtomicFile> token;
  if (std::error_code ignored;
      fs::is_directory(workspace.CheckpointFolder(), ignored))
    token.emplace(TokenPath(workspace), tag);
  for (int rank = 1; rank < link_.ranks(); ++rank) {
    holdings_.push_back(IsVacant(rank)
                            ? Holdings()
                            : Unpack<Holdings>(link_.Ask(
                                  rank, CopyVerb::kSurvey, {.token = tag})));
    // An elastic job may give the rank another host later.
    if (holdings_.back().host != holdings_.front().host ||
        elastic_routes_ != nullptr)
      elsewhere_.push_back(rank);
  }
  if (resume) FetchNewestCopy(link_, holdings_, workspace, log_);
}

int64_t SecondCopies::LatestRun() const {
  int64_t run = 0;
  for (const Holdings& each : holdings_) run = std::max(run, each.run);
  return run;
}

void SecondCopies::Register(const Workspace& workspace, int64_t run) {
  run_ = run;
  for (int rank = 1; rank < link_.ranks(); ++rank) {
    if (IsVacant(rank)) continue;
    const Holdings& found = holdings_.at(rank);
    // A rank on this host gets no copies, but must not keep another run's
    // either.
    if (found.host == holdings_.front().host && found.run == 0 &&
        found.newest.front().step < 0)
      continue;
    try {
      Join(rank, workspace);
    } catch (const CopyRefused&) {
      // Usually a lower rank has that workspace. Replicate reports anything
      // else.
    }
  }
}

Holdings SecondCopies::Join(int rank, const Workspace& workspace) {
  const uint64_t tag = AtomicFile::NewTag();
  const AtomicFile token(TokenPath(workspace), tag);
  const auto holdings = Unpack<Holdings>(
      link_.Ask(rank, CopyVerb::kJoin, {.token = tag, .run = run_}));
  if (holdings.shared == 0) joined_.insert(rank);
  return holdings;
}

void SecondCopies::Replicate(const Workspace& workspace, FileId file,
                             const fs::path& draft) {
  std::string refusal;
  std::exception_ptr loss;
  for (size_t asked = 0; asked < elsewhere_.size(); ++asked) {
    const int rank = elsewhere_.front();
    try {
      try {
        if (!IsVacant(rank) && CopyTo(rank, workspace, file, draft)) return;
      } catch (const PeerReplaced&) {
        if (!IsVacant(rank) && CopyTo(rank, workspace, file, draft)) return;
      }
    } catch (const CopyRefused& error) {
      if (refusal.empty()) refusal = error.what();
    } catch (const LostPeerError&) {
      loss = std::current_exception();
    }
    holder_ = 0;
    elsewhere_.pop_front();
    elsewhere_.push_back(rank);
  }
  if (!refusal.empty()) {
    log_.Warning(
        fmt::format("{} gets no second copy, so only this host has it. {}",
                    PathOf(workspace, file).string(), refusal));
  } else if (loss) {
    std::rethrow_exception(loss);
  }
}

// What a checkpoint depends on goes before it.
bool SecondCopies::CopyTo(int rank, const Workspace& workspace, FileId file,
                          const fs::path& draft) {
  const Holdings theirs = Join(rank, workspace);
  if (theirs.host == holdings_.front().host) {
    if (elastic_routes_ != nullptr) return false;
    throw CopyRefused(link_.name(rank) + " has moved to this host");
  }
  if (theirs.shared == 0) {
    if (std::error_code ignored; fs::exists(workspace.MetricsPath(), ignored))
      link_.Put(rank, kMetricsFile, workspace.MetricsPath());
    if (const auto best = PeekBest(workspace);
        best && file != kBestFile && Progress::Of(*best) != theirs.best)
      link_.Put(rank, kBestFile, workspace.BestPath());
    link_.Put(rank, file, draft);
  }
  if (std::exchange(holder_, rank) == rank) return true;
  log_.Info(
      link_.name(rank) +
      (theirs.shared == 0
           ? " keeps a second copy of each checkpoint"
           : " shares the workspace, so checkpoints need no second copy"));
  return true;
}

bool SecondCopies::LacksCopy(int64_t step) const {
  return elastic_routes_ != nullptr &&
         std::ranges::none_of(elsewhere_, [&](int rank) {
           return holdings_[rank].run == run_ &&
                  holdings_[rank].newest.front().step == step;
         });
}

void SecondCopies::Prune(int64_t newest, int64_t keep) {
  if (joined_.contains(holder_))
    Tell(holder_, CopyVerb::kPrune, {.file = newest, .keep = keep});
}

void SecondCopies::Remove(int64_t step) {
  for (const int rank : joined_) Tell(rank, CopyVerb::kRemove, {.file = step});
}

void SecondCopies::Withdraw(int64_t step) {
  for (const int rank : joined_)
    Tell(rank, CopyVerb::kWithdraw, {.file = step});
}

void SecondCopies::Tell(int rank, CopyVerb verb, const CopyRequest& request) {
  try {
    link_.Ask(rank, verb, request);
  } catch (const RunError&) {
    // A copy too many does no harm, and a lost rank is the monitor's to report.
  }
}

}  // namespace singa
