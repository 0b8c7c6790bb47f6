// Launch, with real children.

#include "cluster/launch.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <thread>

#include "cluster/fixtures.h"
#include "cluster/process_record.h"
#include "cluster/temp_folders.h"

namespace singa {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

int Succeed(Membership& /*member*/) { return 0; }

int Freeze() {
  while (true) raise(SIGSTOP);
}

// Expectations would go unseen in a child.
void Require(bool condition, const std::string& what) {
  if (!condition) throw RunError("not true: " + what);
}

bool Exists(pid_t pid) { return kill(pid, 0) == 0; }

class LaunchTest : public ::testing::Test {
 protected:
  LaunchTest() { setenv("TMPDIR", scratch_.Path().c_str(), 1); }
  ~LaunchTest() override { setenv("TMPDIR", old_tmpdir_.c_str(), 1); }

  template <typename Error>
  std::string Failure(const RankMain& rank_main) {
    return MessageOf<Error>([&] { Launch(request_, rank_main); });
  }

  fs::path old_tmpdir_ = fs::temp_directory_path();
  ZooKeeperServer& server_ = ZooKeeperServer::Fresh();
  ScratchDir scratch_;
  Channel channel_;
  std::vector<std::string> messages_;
  LaunchRequest request_{
      .shape = {{0, 0, 0}},
      .job_id = {},
      .rank = {},
      .zookeeper_host = {},
      .timeout = kLong,
      .announce = [&](int64_t id) { messages_.push_back(std::to_string(id)); },
      .warn = [&](std::string_view text) { messages_.emplace_back(text); }};
};

TEST_F(LaunchTest, RunsEachRankInAChildAndLeavesOnlyTheCounter) {
  const pid_t parent = getpid();
  EXPECT_EQ(
      Launch(
          request_,
          [&](Membership& member) {
            Require(getppid() == parent && member.info().one_host(), "child");
            Require(fs::is_directory(member.info().private_folder()), "dir");
            const auto cards =
                member.Meet(std::to_string(member.rank()), kLong);
            Require(cards == std::vector<std::string>{"0", "1", "2"}, "cards");
            return 0;
          }),
      0);
  Launch(request_, Succeed);
  EXPECT_THAT(messages_, ElementsAre("0", "1"));
  EXPECT_THAT(Entries(UserFolder()), ElementsAre(UserFolder() / "counter"));
  EXPECT_EQ(fs::status(UserFolder()).permissions(), fs::perms::owner_all);
}

TEST_F(LaunchTest, ThrowsTheFirstErrorWithItsKindAndKillsFrozenRanks) {
  EXPECT_EQ(Failure<InputError>([&](Membership& member) {
              if (member.rank() == 2) {
                channel_.Send(getpid());
                member.Meet("", kLong);
                return Freeze();
              }
              member.Meet("", kLong);
              if (member.rank() == 1) throw InputError("the cause \xff");
              while (!member.Departure(1)) sched_yield();
              throw RunError("an effect");
            }),
            "the cause \xff");
  EXPECT_FALSE(Exists(channel_.Receive()));
  EXPECT_THROW(
      Launch(request_, [](Membership&) -> int { throw std::bad_alloc(); }),
      std::bad_alloc);
}

TEST_F(LaunchTest, NamesAChildThatEndsWithoutReporting) {
  const std::string killed = Failure<RunError>([&](Membership& member) {
    if (member.rank() != 1) return Freeze();
    channel_.Send(getpid());
    return raise(SIGKILL);
  });
  EXPECT_THAT(killed,
              AllOf(HasSubstr(fmt::format("rank 1 (pid {}) was killed by "
                                          "signal 9",
                                          channel_.Receive())),
                    HasSubstr("memory")));
  EXPECT_THAT(Failure<RunError>([](Membership& member) {
                if (member.rank() == 2) _exit(9);
                return 0;
              }),
              AllOf(HasSubstr("rank 2"), HasSubstr("with status 9")));
}

TEST_F(LaunchTest, EndsARankThatDoesNotFollowTheOthers) {
  request_.shape = {{0, 0}};
  request_.timeout = std::chrono::milliseconds(200);
  EXPECT_THAT(Failure<RunError>([](Membership& member) {
                return member.rank() == 1 ? Freeze() : 0;
              }),
              AllOf(HasSubstr("rank 1"), HasSubstr("still running 0.2 s")));
}

TEST_F(LaunchTest, AChildThatStopsAtOnceStopsTheJob) {
  request_.timeout = std::chrono::hours(1);
  EXPECT_EQ(Launch(request_,
                   [](Membership& member) {
                     if (member.rank() == 0) _exit(128 + SIGINT);
                     return Freeze();
                   }),
            SIGINT);
}

TEST_F(LaunchTest, PassesStopSignalsOnUnlessTheyAreIgnored) {
  Child parent([&] {
    std::signal(SIGHUP, SIG_IGN);
    std::signal(SIGCHLD, SIG_IGN);
    return Launch(request_, [&](Membership&) {
      sigset_t all;
      sigfillset(&all);
      sigdelset(&all, SIGCONT);
      sigprocmask(SIG_BLOCK, &all, nullptr);
      channel_.Send();
      return sigwaitinfo(&all, nullptr);
    });
  });
  for (int rank = 0; rank < 3; ++rank) channel_.Receive();
  kill(parent.pid(), SIGHUP);
  kill(parent.pid(), SIGTERM);
  EXPECT_EQ(parent.Wait(), SIGTERM);
}

TEST_F(LaunchTest, AStopSignalWakesOnlyFrozenRanks) {
  request_.shape = {{0, 0}};
  Child parent([&] {
    return Launch(request_, [&](Membership& member) {
      sigset_t signals;
      sigemptyset(&signals);
      sigaddset(&signals, SIGTERM);
      sigaddset(&signals, SIGCONT);
      sigprocmask(SIG_BLOCK, &signals, nullptr);
      member.Meet("", kLong);
      channel_.Send();
      if (member.rank() == 1) {
        raise(SIGSTOP);
        return SIGTERM;
      }
      while (!member.Departure(1)) sched_yield();
      sigpending(&signals);
      Require(sigismember(&signals, SIGCONT) == 0, "left alone");
      return SIGTERM;
    });
  });
  for (int rank = 0; rank < 2; ++rank) channel_.Receive();
  kill(parent.pid(), SIGTERM);
  EXPECT_EQ(parent.Wait(), SIGTERM);
}

TEST_F(LaunchTest, ChildrenDieWithTheParentAndTheNextJobCleansUp) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  Child parent([&] {
    return Launch(request_, [&](Membership&) {
      channel_.Send(getpid());
      return pause();
    });
  });
  const std::array children{channel_.Receive(), channel_.Receive(),
                            channel_.Receive()};
  parent.Kill();
  for (const pid_t child : children) {
    int status = 0;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(WTERMSIG(status), SIGKILL);
  }
  prctl(PR_SET_CHILD_SUBREAPER, 0);
  EXPECT_GT(Entries(UserFolder()).size(), 1);
  Launch(request_, Succeed);
  EXPECT_THAT(Entries(UserFolder()), ElementsAre(UserFolder() / "counter"));
}

TEST_F(LaunchTest, OnlyAJobOfSeveralProcessesNeedsTheUsersFolder) {
  fs::permissions(UserFolder(), fs::perms::all);
  EXPECT_THAT(Failure<RunError>(Succeed),
              AllOf(HasSubstr("other users may enter"), HasSubstr("TMPDIR")));
  messages_.clear();
  request_.shape = {};
  EXPECT_EQ(Launch(request_, [](Membership&) { return SIGHUP; }), SIGHUP);
  EXPECT_THAT(messages_, ElementsAre(std::to_string(getpid())));
}

TEST_F(LaunchTest, SocketsFitHoweverLongTmpdirIs) {
  const std::string folder = scratch_.Path(std::string(200, 'x'));
  fs::create_directory(folder);
  setenv("TMPDIR", folder.c_str(), 1);
  EXPECT_LE(PrivateFolder().path().native().size(), 75);
}

TEST_F(LaunchTest, RefusesARankBeyondTheJob) {
  request_.job_id = 4;
  request_.rank = 3;
  EXPECT_THAT(Failure<InputError>(Succeed), HasSubstr("from 0 to 2"));
}

TEST_F(LaunchTest, AJobOnOneHostIsListedInZooKeeper) {
  request_.zookeeper_host = server_.address();
  const std::unique_ptr<ClusterRuntime> runtime = server_.Connect();
  // On a loaded machine the job may rightly lose patience with ZooKeeper.
  for (int attempt = 0; attempt < 5; ++attempt) {
    const Channel go;
    runtime->Reset();
    runtime->NewJobId();
    Child parent([&] {
      return Launch(request_, [&](Membership& member) {
        if (member.rank() == 2) channel_.Send(getpid());
        return go.Receive();
      });
    });
    const pid_t last = channel_.Receive();
    const std::unique_ptr<Roster> roster = runtime->Open(1);
    const Deadline deadline = DeadlineIn(kLong / 5);
    while (roster->Read().size() < 3 &&
           std::chrono::steady_clock::now() < deadline)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    if (roster->Read().size() < 3) continue;
    EXPECT_EQ(ReadRecords(*roster).at(2).pid(), last);
    for (int rank = 0; rank < 3; ++rank) go.Send();
    EXPECT_EQ(parent.Wait(), 0);
    EXPECT_THAT(runtime->Jobs(), IsEmpty());
    return;
  }
  FAIL() << "it was never listed";
}

TEST_F(LaunchTest, OnlyARankOfAClusterNeedsZooKeeper) {
  const SilentPort port;
  const auto unreachable =
      HasSubstr("cannot reach ZooKeeper at " + port.address());
  request_.zookeeper_host = port.address();
  EXPECT_EQ(Launch(request_, Succeed), 0);
  EXPECT_THAT(messages_, ElementsAre("0", unreachable));
  request_.job_id = 4;
  request_.timeout = std::chrono::milliseconds(300);
  EXPECT_THAT(Failure<RunError>(Succeed), HasSubstr("cannot reach ZooKeeper"));
}

}  // namespace
}  // namespace singa
