#include "mpi/mpi_membership.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/deadline.h"
#include "base/error.h"
#include "cluster/job_key.h"

namespace singa {
namespace {

using Entries = KeyValueStore::Entries;
using Texts = KeyValueStore::Texts;

// The job file has not been read yet, and large jobs start slowly.
constexpr std::chrono::seconds kTimeToStart(300);
// The time for a rank to learn of another's failure, and to unwind.
constexpr std::chrono::seconds kTimeToFollow(5);
constexpr std::chrono::milliseconds kTimeToFlush(500);

// A verdict travels as a byte with the status, and then the error.
std::string EncodeVerdict(const Verdict& verdict) {
  return static_cast<char>(verdict.status) + verdict.error;
}

struct Failure {
  int rank = 0;
  Verdict verdict;
};

// The failure of the lowest rank that has one.
std::optional<Failure> FirstFailure(const Texts& verdicts) {
  for (const auto& [rank, text] : verdicts) {
    if (text.size() > 1)
      return Failure{rank, {static_cast<uint8_t>(text[0]), text.substr(1)}};
  }
  return std::nullopt;
}

// Names the ranks that `texts` lacks, such as "rank 2 and 5 more".
std::string NameMissing(const Texts& texts, int ranks) {
  int first = 0;
  while (texts.contains(first)) ++first;
  const int64_t more = ranks - std::ssize(texts) - 1;
  return more == 0 ? fmt::format("rank {}", first)
                   : fmt::format("rank {} and {} more", first, more);
}

}  // namespace

MpiMembership::MpiMembership(const MpiModule& module, const Launcher& launcher,
                             ErrorHandler give_up)
    : Membership({}, std::move(give_up)),
      progress_(module, kTimeToStart),
      store_(progress_) {
  if (progress_.world().size != launcher.size) {
    progress_.Finalize(kTimeToFollow);
    throw InputError(fmt::format(
        "{} has started {} ranks, but MPI sees {}, so it is not a launcher of "
        "the MPI that singa was built with ({}). Use that MPI's own mpirun, or "
        "srun with the --mpi that it needs, such as --mpi=pmix",
        launcher.name, launcher.size, progress_.world().size,
        progress_.version()));
  }
  BroadcastJobInfo(launcher);
}

void MpiMembership::BroadcastJobInfo(const Launcher& launcher) {
  if (progress_.world().rank == 0) {
    info_.set_job_id(launcher.job_id.value_or(getpid()));
    info_.set_key(NewJobKey());
    store_.Post(MpiTag::kJobInfo, info_.SerializeAsString());
  }
  Entries entries = store_.Await(kTimeToStart, [](Entries& so_far) {
    return so_far[MpiTag::kJobInfo].contains(0);
  });
  store_.ThrowIfFailed();
  const bool has_come = info_.ParseFromString(entries[MpiTag::kJobInfo][0]) &&
                        !info_.key().empty();
  info_.set_rank(progress_.world().rank);
  info_.set_one_host(progress_.world().one_host);
  if (has_come) return;
  throw RunError(fmt::format(
      "rank {} has had no word from rank 0: it is frozen, runs another "
      "program, or cannot be reached. With Open MPI, name the network to use "
      "with --mca btl_tcp_if_include",
      rank()));
}

std::vector<std::string> MpiMembership::Meet(
    const std::string& card, std::chrono::milliseconds timeout) {
  const int ranks = progress_.world().size;
  timeout_ = timeout;
  store_.Post(MpiTag::kCard, card);
  // A rank's card comes before its verdict, if it has one.
  const auto early_failure = [](Entries& entries) {
    Texts verdicts = entries[MpiTag::kVerdict];
    std::erase_if(verdicts, [&](const auto& verdict) {
      return entries[MpiTag::kCard].contains(verdict.first);
    });
    return FirstFailure(verdicts);
  };
  Entries entries = store_.Await(timeout, [&](Entries& so_far) {
    return std::ssize(so_far[MpiTag::kCard]) == ranks || early_failure(so_far);
  });
  store_.ThrowIfFailed();
  if (const std::optional<Failure> failure = early_failure(entries)) {
    const std::string text = fmt::format("rank {} reports: {}", failure->rank,
                                         failure->verdict.error);
    if (failure->verdict.status == Verdict::kWrongInput) throw InputError(text);
    throw RunError(text);
  }
  if (std::ssize(entries[MpiTag::kCard]) < ranks) {
    throw RunError(fmt::format(
        "{} did not come to the start within {:g} s. Check that host and the "
        "network, or raise cluster.timeout_s",
        NameMissing(entries[MpiTag::kCard], ranks), SecondsIn(timeout)));
  }
  std::vector<std::string> cards;
  cards.reserve(ranks);
  for (auto& each : entries[MpiTag::kCard])
    cards.push_back(std::move(each.second));
  return cards;
}

std::optional<int> MpiMembership::Departure(int rank) {
  if (!store_.Has(MpiTag::kVerdict, rank)) return std::nullopt;
  return 0;
}

// A launcher may kill all ranks as soon as one exits with an error, so none
// does before the error is printed.
int MpiMembership::Conclude(
    const Verdict& own, const std::function<void(const std::string&)>& report) {
  const std::lock_guard lock(concluding_);
  const int ranks = progress_.world().size;
  const auto all_left = [&](Entries& entries) {
    return std::ssize(entries[MpiTag::kVerdict]) == ranks;
  };
  const auto reported = [](Entries& entries) {
    return !entries[MpiTag::kRelease].empty();
  };
  store_.Post(MpiTag::kVerdict, EncodeVerdict(own));
  store_.Await(timeout_, [&](Entries& so_far) {
    return all_left(so_far) || FirstFailure(so_far[MpiTag::kVerdict]);
  });
  Entries entries = store_.Await(kTimeToFollow, [&](Entries& so_far) {
    return all_left(so_far) || reported(so_far);
  });

  const Texts& verdicts = entries[MpiTag::kVerdict];
  const std::optional<Failure> first = FirstFailure(verdicts);
  if (!first && all_left(entries)) {
    progress_.Drain(kTimeToFollow);
    progress_.Finalize(timeout_ + kTimeToFollow);
    return own.status;
  }
  const Failure failure =
      first ? *first
            : Failure{verdicts.begin()->first,
                      {Verdict::kRunFailed,
                       fmt::format("{} did not end with the others; check that "
                                   "host. The workspace has the checkpoints",
                                   NameMissing(verdicts, ranks))}};
  // A rank that wakes up late may think itself the first, but gets no votes.
  store_.Post(MpiTag::kVote, std::to_string(failure.rank));
  const auto elected = [&, voters = std::ssize(verdicts)](Entries& so_far) {
    return std::ranges::count(so_far[MpiTag::kVote], std::to_string(rank()),
                              &Texts::value_type::second) >= voters;
  };
  entries = store_.Await(
      (failure.rank == rank() ? 1 : 3) * kTimeToFollow,
      [&](Entries& so_far) { return reported(so_far) || elected(so_far); });
  if (!reported(entries)) {
    report(failure.verdict.error);
    store_.Post(MpiTag::kRelease, "");
    progress_.Drain(kTimeToFlush);
    if (!all_left(entries))
      progress_.Abort(failure.verdict.status, kTimeToFollow);
  }
  return failure.verdict.status;
}

}  // namespace singa
