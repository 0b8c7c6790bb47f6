#include "mpi/mpi_membership.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "cluster/job_key.h"
#include "mpi/key_value_store.h"

namespace singa {
namespace {

using Notices = KeyValueStore::Notices;
using Texts = KeyValueStore::Texts;

// The job file has not been read yet, and large jobs start slowly.
constexpr std::chrono::seconds kTimeToStart(300);
// For a rank to learn of another's failure, and to unwind.
constexpr std::chrono::seconds kTimeToFollow(5);
constexpr std::chrono::milliseconds kTimeToFlush(500);

// A farewell is a byte with the status, and then the error.
std::string FarewellOf(const Verdict& verdict) {
  return static_cast<char>(verdict.status) + verdict.error;
}

struct Failure {
  int rank = 0;
  Verdict verdict;
};

// That of the lowest rank.
std::optional<Failure> FirstFailure(const Texts& farewells) {
  for (const auto& [rank, text] : farewells) {
    if (text.size() > 1)
      return Failure{rank, {static_cast<uint8_t>(text[0]), text.substr(1)}};
  }
  return std::nullopt;
}

// Such as "rank 2 and 5 more".
std::string NameMissing(const Texts& texts, int ranks) {
  int first = 0;
  while (texts.contains(first)) ++first;
  const int64_t more = ranks - std::ssize(texts) - 1;
  return more == 0 ? fmt::format("rank {}", first)
                   : fmt::format("rank {} and {} more", first, more);
}

double Seconds(std::chrono::milliseconds time) {
  return std::chrono::duration<double>(time).count();
}

}  // namespace

MpiMembership::MpiMembership(const MpiModule& module, const Launcher& launcher,
                             ErrorHandler give_up)
    : progress_(module, kTimeToStart),
      store_(std::make_shared<KeyValueStore>(progress_)),
      give_up_(std::move(give_up)) {
  if (progress_.world().size != launcher.size) {
    progress_.Finalize(kTimeToFollow);
    throw InputError(fmt::format(
        "{} has started {} ranks, but MPI sees {}, so it is not a launcher of "
        "the MPI that singa was built with ({}). Use that MPI's own mpirun, or "
        "srun with the --mpi that it needs, such as --mpi=pmix",
        launcher.name, launcher.size, progress_.world().size,
        progress_.version()));
  }
  progress_.Add(store_);
  Welcome(launcher);
}

void MpiMembership::Welcome(const Launcher& launcher) {
  if (rank() == 0) {
    store_->Post(
        MpiTag::kWelcome,
        fmt::format("{} {}", launcher.job_id.value_or(getpid()), NewJobKey()));
  }
  Notices notices = store_->Await(kTimeToStart, [](Notices& so_far) {
    return so_far[MpiTag::kWelcome].contains(0);
  });
  store_->ThrowIfFailed();
  if (std::istringstream(notices[MpiTag::kWelcome][0]) >> job_id_ >> key_)
    return;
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
  store_->Post(MpiTag::kCard, card);
  // A rank's card comes before its farewell, if it has one.
  const auto absconder = [](Notices& notices) {
    Texts farewells = notices[MpiTag::kFarewell];
    std::erase_if(farewells, [&](const auto& farewell) {
      return notices[MpiTag::kCard].contains(farewell.first);
    });
    return FirstFailure(farewells);
  };
  Notices notices = store_->Await(timeout, [&](Notices& so_far) {
    return std::ssize(so_far[MpiTag::kCard]) == ranks || absconder(so_far);
  });
  store_->ThrowIfFailed();
  if (const std::optional<Failure> failure = absconder(notices)) {
    const std::string text = fmt::format("rank {} reports: {}", failure->rank,
                                         failure->verdict.error);
    if (failure->verdict.status == Verdict::kWrongInput) throw InputError(text);
    throw RunError(text);
  }
  if (std::ssize(notices[MpiTag::kCard]) < ranks) {
    throw RunError(fmt::format(
        "{} did not come to the start within {:g} s. Check that host and the "
        "network, or raise cluster.timeout_s",
        NameMissing(notices[MpiTag::kCard], ranks), Seconds(timeout)));
  }
  std::vector<std::string> cards;
  cards.reserve(ranks);
  for (auto& each : notices[MpiTag::kCard])
    cards.push_back(std::move(each.second));
  return cards;
}

bool MpiMembership::HasLeft(int rank) {
  return store_->Has(MpiTag::kFarewell, rank);
}

// A launcher may kill all ranks as soon as one exits with an error, so none
// does before the error is printed.
int MpiMembership::Conclude(
    const Verdict& own, const std::function<void(const std::string&)>& report) {
  const std::lock_guard lock(concluding_);
  const int ranks = progress_.world().size;
  const auto all_left = [&](Notices& notices) {
    return std::ssize(notices[MpiTag::kFarewell]) == ranks;
  };
  const auto reported = [](Notices& notices) {
    return !notices[MpiTag::kRelease].empty();
  };
  store_->Post(MpiTag::kFarewell, FarewellOf(own));
  store_->Await(timeout_, [&](Notices& so_far) {
    return all_left(so_far) || FirstFailure(so_far[MpiTag::kFarewell]);
  });
  Notices notices = store_->Await(kTimeToFollow, [&](Notices& so_far) {
    return all_left(so_far) || reported(so_far);
  });

  const Texts& farewells = notices[MpiTag::kFarewell];
  const std::optional<Failure> first = FirstFailure(farewells);
  if (!first && all_left(notices)) {
    progress_.Drain(kTimeToFollow);
    progress_.Finalize(timeout_ + kTimeToFollow);
    return own.status;
  }
  const Failure failure =
      first ? *first
            : Failure{farewells.begin()->first,
                      {Verdict::kRunFailed,
                       fmt::format("{} did not end with the others; check that "
                                   "host. The workspace has the checkpoints",
                                   NameMissing(farewells, ranks))}};
  // A rank that wakes up late may think itself the first, but gets no votes.
  store_->Post(MpiTag::kVote, std::to_string(failure.rank));
  const auto elected = [&, voters = std::ssize(farewells)](Notices& so_far) {
    return std::ranges::count(so_far[MpiTag::kVote], std::to_string(rank()),
                              &Texts::value_type::second) >= voters;
  };
  notices = store_->Await(
      (failure.rank == rank() ? 1 : 3) * kTimeToFollow,
      [&](Notices& so_far) { return reported(so_far) || elected(so_far); });
  if (!reported(notices)) {
    report(failure.verdict.error);
    store_->Post(MpiTag::kRelease, "");
    progress_.Drain(kTimeToFlush);
    if (!all_left(notices))
      progress_.Abort(failure.verdict.status, kTimeToFollow);
  }
  return failure.verdict.status;
}

}  // namespace singa
