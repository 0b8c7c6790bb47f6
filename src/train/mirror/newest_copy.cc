#include "train/mirror/newest_copy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string>

#include "train/workspace/run_id.h"

namespace singa {
namespace {

struct Offer {
  int rank = 0;
  FileId file = 0;
  Progress progress;
};

// The ranks' checkpoints of `run`: newest first, and among equals rank 0's.
std::vector<Offer> OffersOf(const std::vector<Holdings>& holdings,
                            int64_t run) {
  std::vector<Offer> offers;
  for (int rank = 0; rank < std::ssize(holdings); ++rank) {
    if (holdings[rank].run != run) continue;
    for (const Progress& progress : holdings[rank].newest)
      offers.push_back({rank, progress.step, progress});
    offers.push_back({rank, kBestFile, holdings[rank].best});
  }
  std::erase_if(offers,
                [](const Offer& offer) { return offer.progress.step < 0; });
  std::stable_sort(
      offers.begin(), offers.end(),
      [](const Offer& a, const Offer& b) { return a.progress > b.progress; });
  return offers;
}

// The checkpoint is committed last, so a fetch that is cut short is repeated.
// Throws CopyRefused, before it changes any file, if the copy is no good.
void Fetch(CopyLink& link, const Offer& offer, const Holdings& theirs,
           Workspace& workspace, Log& log) {
  const std::string path = PathOf(workspace, offer.file);
  const std::string& holder = link.name(offer.rank);
  workspace.Create();
  AtomicFile checkpoint(path, AtomicFile::NewTag());
  link.Get(offer.rank, offer.file, checkpoint.draft());
  if (!IsWholeCheckpoint(checkpoint.draft_path(), offer.progress.step))
    throw CopyRefused(fmt::format("the \"{}\" of {} is damaged", path, holder));

  if (ReadRunId(workspace) != theirs.run)
    StartAfresh(workspace, theirs.run, log);
  const auto fetch_too = [&](FileId file) {
    AtomicFile copy(PathOf(workspace, file));
    try {
      link.Get(offer.rank, file, copy.draft());
    } catch (const CopyRefused& error) {
      return log.Warning(error.what());  // The run can go on without it.
    }
    copy.Commit();
  };
  fetch_too(kMetricsFile);
  if (offer.file != kBestFile) {
    const auto own_best = PeekBest(workspace);
    if (theirs.best > (own_best ? Progress::Of(*own_best) : Progress()))
      fetch_too(kBestFile);
    MakeWayForCheckpoint(workspace, offer.file, log);
  }
  checkpoint.Commit();
  log.Info(fmt::format("Fetched {} from {}", path, holder));
}

}  // namespace

void FetchNewestCopy(CopyLink& link, const std::vector<Holdings>& holdings,
                     Workspace& workspace, Log& log) {
  const bool has_own = !workspace.Checkpoints().empty() || PeekBest(workspace);
  // Checkpoints of no known run have been put there to be resumed.
  if (has_own && holdings[0].run == 0) return;
  int64_t run = 0;
  for (const Holdings& each : holdings) run = std::max(run, each.run);

  std::vector<Offer> offers = OffersOf(holdings, run);
  // Resuming goes through rank 0's own checkpoints anyway.
  while (!offers.empty() && offers.back().rank == 0) offers.pop_back();
  std::vector<std::string> problems;
  for (const Offer& offer : offers) {
    try {
      if (offer.rank != 0)
        return Fetch(link, offer, holdings[offer.rank], workspace, log);
      if (IsWholeCheckpoint(PathOf(workspace, offer.file), offer.progress.step))
        return;
    } catch (const CopyRefused& error) {
      log.Warning(problems.emplace_back(error.what()) + "; skipping it");
    }
  }
  if (has_own && holdings[0].run == run) return;
  if (!problems.empty()) {
    throw InputError(fmt::format(
        "no host has a whole checkpoint of this run: {}. Restore one from a "
        "copy, or train afresh, without -resume",
        fmt::join(problems, "; ")));
  }
  if (has_own) StartAfresh(workspace, run, log);
}

}  // namespace singa
