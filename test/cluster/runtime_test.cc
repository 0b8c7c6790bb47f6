// The contract that both runtimes keep, and what is ZooKeeper's alone.

#include <gmock/gmock.h>

#include <future>
#include <thread>

#include "cluster/fixtures.h"
#include "cluster/local_runtime.h"
#include "cluster/member.h"

namespace singa {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

constexpr int64_t kJob = 7;
constexpr std::chrono::milliseconds kShort{100};
constexpr std::chrono::seconds kShortSession{1};

std::unique_ptr<Member> JoinAt(ClusterRuntime& runtime, int processes,
                               std::optional<int> rank) {
  wire::RankInfo info;
  info.set_job_id(kJob);
  LaunchRequest request;
  request.shape.restart_groups.resize(processes);
  request.rank = rank;
  request.host = "node \"a\"";
  request.timeout = kLong;
  return std::make_unique<Member>(runtime, request, info);
}

void AwaitHolders(ClusterRuntime& runtime, size_t count) {
  const std::unique_ptr<Roster> roster = runtime.Open(kJob);
  const Deadline deadline = DeadlineIn(kLong);
  while (roster->Read().size() != count) {
    ASSERT_LT(std::chrono::steady_clock::now(), deadline);
    std::this_thread::sleep_for(kShort / 10);
  }
}

auto MeetLater(Member& member) {
  return std::async(std::launch::async, [&] { return member.Meet("", kLong); });
}

class RuntimeTest : public ::testing::TestWithParam<std::string> {
 protected:
  RuntimeTest()
      : server_(GetParam() == "ZooKeeper" ? &ZooKeeperServer::Fresh()
                                          : nullptr),
        runtime_(MakeRuntime(kLong)) {}

  std::unique_ptr<ClusterRuntime> MakeRuntime(
      std::chrono::milliseconds session) {
    return server_ != nullptr ? server_->Connect(session)
                              : MakeLocalRuntime(folder_.Path());
  }

  std::unique_ptr<Member> Join(int processes, std::optional<int> rank = {}) {
    return JoinAt(*runtime_, processes, rank);
  }

  ScratchDir folder_;
  ZooKeeperServer* server_;
  std::unique_ptr<ClusterRuntime> runtime_;
};

INSTANTIATE_TEST_SUITE_P(Both, RuntimeTest,
                         ::testing::Values("Local", "ZooKeeper"),
                         [](const auto& each) { return each.param; });

TEST_P(RuntimeTest, CountsIdsPastRunningJobsUntilItIsReset) {
  EXPECT_EQ(runtime_->NewJobId(), 0);
  const std::unique_ptr<Roster> chosen_by_hand = runtime_->Open(1);
  ASSERT_TRUE(chosen_by_hand->Claim(0, "text"));
  EXPECT_EQ(runtime_->NewJobId(), 2);
  runtime_->Reset();
  EXPECT_THAT(runtime_->Jobs(), IsEmpty());
  EXPECT_EQ(runtime_->NewJobId(), 0);
}

TEST_P(RuntimeTest, ARankHasOneHolderAtATime) {
  std::unique_ptr<Roster> first = runtime_->Open(kJob);
  const std::unique_ptr<Roster> second = runtime_->Open(kJob);
  ASSERT_TRUE(first->Claim(3, "a long first text"));
  EXPECT_FALSE(second->Claim(3, "a long first text"));
  first->Update(3, "new");
  EXPECT_THAT(second->Read(), ElementsAre(Pair(3, "new")));
  EXPECT_THAT(runtime_->Open(kJob + 1)->Read(), IsEmpty());
  EXPECT_THAT(runtime_->Jobs(), ElementsAre(kJob));
  first.reset();
  EXPECT_THAT(runtime_->Jobs(), IsEmpty());
  EXPECT_TRUE(second->Claim(3, "second"));
}

TEST_P(RuntimeTest, RanksGetAllCardsEvenIfEachLeavesAtOnce) {
  constexpr int kProcesses = 6;
  const auto card = [](int rank) {
    return fmt::format("\"{}\"\n\\ \xff", rank);
  };
  std::vector<std::string> wanted(kProcesses);
  std::vector<std::future<std::vector<std::string>>> ranks(kProcesses);
  for (int i = 0; i < kProcesses; ++i) {
    wanted[i] = card(i);
    ranks[i] = std::async(std::launch::async, [&] {
      const std::unique_ptr<Member> member = Join(kProcesses);
      return member->Meet(card(member->rank()), kLong);
    });
  }
  for (auto& rank : ranks) EXPECT_EQ(rank.get(), wanted);
  EXPECT_THAT(runtime_->Jobs(), IsEmpty());
}

TEST_P(RuntimeTest, RefusesARankTwiceAndAProcessTooMany) {
  const std::unique_ptr<Member> one = Join(2, 1);
  EXPECT_THAT(MessageOf<InputError>([&] { Join(2, 1); }),
              HasSubstr(fmt::format("rank 1 (pid {} on node \"a\") of job 7 is "
                                    "already running",
                                    getpid())));
  const std::unique_ptr<Member> zero = Join(2);
  EXPECT_EQ(zero->rank(), 0);
  EXPECT_THAT(MessageOf<InputError>([&] { Join(2); }),
              HasSubstr("already has all of its 2 processes"));
}

TEST_P(RuntimeTest, NamesTheRanksThatNeverCame) {
  EXPECT_THAT(MessageOf<RunError>([&] { Join(3, 1)->Meet("", kShort); }),
              HasSubstr("waited 0.1 s in vain for rank 0, rank 2."));
  EXPECT_THAT(MessageOf<RunError>([&] { Join(100)->Meet("", kShort); }),
              HasSubstr("rank 8 and 91 more."));
}

TEST_P(RuntimeTest, NamesARankThatLeavesBeforeTheMeeting) {
  std::unique_ptr<Member> quitter = Join(3, 2);
  const std::unique_ptr<Member> member = Join(3, 0);
  auto meeting = MeetLater(*member);
  quitter.reset();
  EXPECT_THAT(MessageOf<RunError>([&] { meeting.get(); }),
              AllOf(HasSubstr("rank 2 (pid"), HasSubstr("left job 7"),
                    HasSubstr("waiting for rank 1")));
}

TEST_P(RuntimeTest, AllLearnThatTheyDisagreeOnTheirNumber) {
  const std::unique_ptr<Member> of_two = Join(2);
  const std::unique_ptr<Member> of_three = Join(3);
  auto meeting = MeetLater(*of_two);
  EXPECT_THAT(MessageOf<InputError>([&] { of_three->Meet("", kLong); }),
              AllOf(HasSubstr("3 for rank 1"), HasSubstr("2 for rank 0")));
  EXPECT_THAT(MessageOf<InputError>([&] { meeting.get(); }),
              HasSubstr("different job files"));
}

TEST_P(RuntimeTest, ARankThatLeftIsNoticedAndNotReplaced) {
  const std::unique_ptr<Member> member = Join(2);
  std::unique_ptr<Member> other = Join(2);
  auto meeting = MeetLater(*other);
  member->Meet("", kLong);
  meeting.get();
  EXPECT_FALSE(member->Departure(1));
  other.reset();
  EXPECT_THAT(MessageOf<InputError>([&] { Join(2); }),
              HasSubstr("already under way"));
  // Departure is for callers with a clock of their own, and wakes nobody.
  const Deadline deadline = DeadlineIn(kLong);
  while (!member->Departure(1)) {
    ASSERT_LT(std::chrono::steady_clock::now(), deadline);
    std::this_thread::yield();
  }
  EXPECT_FALSE(member->Departure(0));
}

TEST_P(RuntimeTest, AKilledRankLeavesNothingForTheNextJob) {
  const Channel joined;
  Child child([&] {
    const auto member = JoinAt(*MakeRuntime(kShortSession), 5, 0);
    joined.Send();
    return pause();
  });
  joined.Receive();
  AwaitHolders(*runtime_, 1);
  const wire::ProcessRecord record = ReadRecords(*runtime_->Open(kJob)).at(0);
  EXPECT_EQ(record.pid(), child.pid());
  EXPECT_TRUE(KillIfHere(record));
  EXPECT_EQ(child.Wait(), -SIGKILL);
  AwaitHolders(*runtime_, 0);
  EXPECT_THAT(Join(1)->Meet("new", kLong), ElementsAre("new"));
}

TEST_P(RuntimeTest, RemovesOneJobOnly) {
  const std::unique_ptr<Member> member = Join(2);
  const std::unique_ptr<Roster> other = runtime_->Open(70);
  ASSERT_TRUE(other->Claim(0, "text"));
  runtime_->Remove(kJob);
  EXPECT_THAT(runtime_->Jobs(), ElementsAre(70));
}

TEST(ProcessRecordTest, SparesAProcessThatOnlyHasTheSameNumber) {
  const Channel go;
  Child child([&] { return go.Receive(); });
  wire::ProcessRecord record = RecordOf("a", child.pid());
  record.set_birth(record.birth() + "0");
  EXPECT_TRUE(KillIfHere(record));
  record.set_birth("another/machine/1");
  EXPECT_FALSE(KillIfHere(record));
  go.Send(5);
  EXPECT_EQ(child.Wait(), 5);
}

TEST(ProcessRecordTest, TheEndOfAProcessIsAwaitedUpToADeadline) {
  const Child child([] { return pause(); });
  const wire::ProcessRecord record = RecordOf("here", child.pid());
  EXPECT_FALSE(AwaitEnd(record, kShort));
  EXPECT_TRUE(KillIfHere(record));
  EXPECT_TRUE(AwaitEnd(record, kLong));
}

TEST(ZooKeeperTest, RanksOutliveARestartOfTheServer) {
  ZooKeeperServer& server = ZooKeeperServer::Fresh();
  const std::unique_ptr<Member> first =
      JoinAt(*server.Connect(kLong / 3), 2, 0);
  server.Restart();
  auto meeting = MeetLater(*first);
  const std::unique_ptr<Member> second = JoinAt(*server.Connect(), 2, {});
  EXPECT_THAT(second->Meet("late", kLong), ElementsAre("", "late"));
  EXPECT_THAT(meeting.get(), ElementsAre("", "late"));
}

TEST(ZooKeeperTest, ASuspendedProcessRegistersAgain) {
  ZooKeeperServer& server = ZooKeeperServer::Fresh();
  const std::unique_ptr<ClusterRuntime> runtime = server.Connect();
  const Channel joined;
  const Child child([&] {
    const auto member = JoinAt(*server.Connect(kShortSession), 1, 0);
    joined.Send();
    while (true) pause();
    return 0;
  });
  joined.Receive();
  kill(child.pid(), SIGSTOP);
  AwaitHolders(*runtime, 0);
  EXPECT_THAT(runtime->Jobs(), IsEmpty());
  kill(child.pid(), SIGCONT);
  AwaitHolders(*runtime, 1);
}

TEST(ZooKeeperTest, OnlyTheKeyChangesTheRanksOfAJob) {
  const ZooKeeperServer& server = ZooKeeperServer::Fresh();
  const auto with = [&](const std::string& key) {
    return MakeZooKeeperRuntime(server.address(), {kLong, kLong}, key);
  };
  const auto open = [&](const std::string& key) { return with(key)->Open(5); };
  std::unique_ptr<Roster> owner = open("right");
  ASSERT_TRUE(owner->Claim(0, "mine"));
  for (const char* key : {"", "wrong"}) {
    const std::unique_ptr<Roster> stranger = open(key);
    stranger->Update(0, "theirs");
    EXPECT_THROW(stranger->Claim(1, "theirs"), InputError);
    with(key)->Remove(5);
    server.Connect()->Reset();
    EXPECT_THAT(stranger->Read(), ElementsAre(testing::Pair(0, "mine")));
  }
  with("right")->Remove(5);
  EXPECT_THAT(owner->Read(), IsEmpty());
  // What a job leaves behind keeps nobody from its ID.
  owner.reset();
  EXPECT_TRUE(open("the next")->Claim(0, "new"));
}

TEST(ZooKeeperTest, SaysWhatZooKeeperHostTakes) {
  for (const char* text : {"node1", ":2181", "a:0", "a:65536", "a:1x", "/a"}) {
    EXPECT_THAT(MessageOf<InputError>([&] {
                  MakeZooKeeperRuntime(text, {kShort, kShort});
                }),
                AllOf(HasSubstr(text), HasSubstr("takes host:port")));
  }
}

TEST(ZooKeeperTest, TakesAListOfNamesAndAddresses) {
  const std::string address = ZooKeeperServer::Fresh().address();
  const std::string list = fmt::format(
      "localhost{}, {}", address.substr(address.find(':')), address);
  EXPECT_EQ(MakeZooKeeperRuntime(list, {kLong, kLong})->NewJobId(), 0);
}

}  // namespace
}  // namespace singa
