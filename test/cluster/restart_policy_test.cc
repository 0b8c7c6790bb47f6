// The supervisor's decisions, with hosts that are only a record and a clock
// that the test moves.

#include "cluster/restart_policy.h"

#include <gmock/gmock.h>

#include <csignal>

#include "base/lost_peer.h"
#include "base/stop_signals.h"
#include "cluster/fixtures.h"

namespace singa {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using namespace std::chrono_literals;

// Hosts that answer at once, unless they are `silent`.
class PolicyTest : public ::testing::Test, public RestartPolicy::Effects {
 protected:
  struct Process {
    std::string host;
    wire::RankInfo info;
    std::vector<int> signals{};
    std::vector<std::string> cards{};
    std::vector<int> departures{};
  };

  void Begin(JobShape shape, std::vector<std::string> lines = {"a", "b", "c"},
             int max_restarts = 3) {
    policy_.emplace(RestartPolicy::Rules{std::move(shape), max_restarts, 30s},
                    std::move(lines), *this);
    Pass(0s);
  }
  RestartPolicy& policy() { return policy_.value(); }

  void Pass(RestartPolicy::Duration time) {
    for (int settling = 0; settling < 8 || time > 0s; ++settling) {
      for (const auto& answer : std::exchange(answers_, {})) answer();
      const RestartPolicy::Duration tick =
          std::min<RestartPolicy::Duration>(settling < 8 ? 0s : 100ms, time);
      policy().Advance(tick);
      time -= tick;
    }
  }
  void Tell(int rank, const std::function<void(wire::Event&)>& fill) {
    const Process process = running_.at(rank);
    wire::Event event;
    event.set_rank(rank);
    event.set_generation(process.info.generation());
    fill(event);
    if (event.has_exit_status() || event.has_fatal_signal())
      running_.erase(rank);
    policy().OnEvent(process.host, event);
  }
  void Train() {
    Tell(0, [](wire::Event& event) { event.mutable_training()->set_run(7); });
    Pass(0s);
  }
  void Save(int64_t steps) {
    Tell(0, [&](wire::Event& event) { event.set_saved_steps(steps); });
  }
  void Exit(int rank, int status) {
    Tell(rank, [&](wire::Event& event) { event.set_exit_status(status); });
    Pass(0s);
  }
  void Crash(int rank) {
    Tell(rank, [](wire::Event& event) { event.set_fatal_signal(SIGSEGV); });
    Pass(0s);
  }
  void Report(int rank, wire::Failure::Kind kind, const std::string& text) {
    Tell(rank, [&](wire::Event& event) {
      event.mutable_failure()->set_kind(kind);
      event.mutable_failure()->set_text(text);
    });
    Pass(0s);
  }
  void Unplug(const std::string& host) {
    silent_.insert(host);
    wire::Failure problem;
    problem.set_text(host + ": lost");
    policy().OnHostDown(host, problem);
    Pass(0s);
  }
  // The host of each rank that runs, such as "0a 1b".
  [[nodiscard]] std::string Layout() const {
    std::string text;
    for (const auto& [rank, process] : running_)
      text +=
          fmt::format("{}{}{}", text.empty() ? "" : " ", rank, process.host);
    return text;
  }
  template <typename Error>
  std::string Failure() {
    EXPECT_TRUE(policy().is_over());
    return MessageOf<Error>([&] { static_cast<void>(policy().Result()); });
  }

  void Connect(const std::string& host, bool /*needs_data*/) override {
    if (silent_.contains(host)) return;
    answers_.emplace_back([this, host] {
      if (!faults_.contains(host)) return policy().OnHostUp(host);
      wire::Failure problem;
      problem.set_kind(wire::Failure::INPUT);
      problem.set_text(faults_[host]);
      policy().OnHostDown(host, problem);
    });
  }
  void Disconnect(const std::string& host) override {
    std::erase_if(running_,
                  [&](const auto& each) { return each.second.host == host; });
  }
  void Send(const std::string& host, const wire::Command& command) override {
    if (silent_.contains(host)) return;
    const int rank = command.rank();
    if (command.has_ping()) {
      answers_.emplace_back([this, host] {
        wire::Event pong;
        pong.set_pong(true);
        policy().OnEvent(host, pong);
      });
    } else if (command.has_start()) {
      EXPECT_TRUE(
          running_.emplace(rank, Process{host, command.start()}).second);
    } else if (command.signal() == SIGKILL) {
      answers_.emplace_back([this, rank] {
        if (!running_.contains(rank)) return;
        Tell(rank, [](wire::Event& event) { event.set_fatal_signal(SIGKILL); });
      });
    } else if (command.has_signal()) {
      running_.at(rank).signals.push_back(command.signal());
    } else if (command.has_departure()) {
      running_.at(rank).departures.push_back(command.departure().rank());
    } else {
      running_.at(rank).cards = {command.cards().cards().begin(),
                                 command.cards().cards().end()};
    }
  }
  void Warn(const std::string& line) override { warnings_.push_back(line); }

  const JobShape synchronous_{{0, 0, 0}, 3};
  const JobShape asynchronous_{{0, 1, 2}, 3};
  std::optional<RestartPolicy> policy_;
  std::map<int, Process> running_;
  std::set<std::string> silent_;
  std::map<std::string, std::string> faults_;
  std::vector<std::function<void()>> answers_;
  std::vector<std::string> warnings_;
};

TEST_F(PolicyTest, NamesEveryHostsProblemAndStartsNothing) {
  faults_ = {{"a", "a: no data"}, {"c", "c: no address"}};
  Begin(synchronous_);
  EXPECT_EQ(Layout(), "");
  EXPECT_THAT(Failure<InputError>(), HasSubstr("\na: no data\nc: no address"));
}

TEST_F(PolicyTest, ALoginThatHangsHasADeadline) {
  silent_ = {"b"};
  Begin(synchronous_);
  Pass(59s);
  EXPECT_FALSE(policy().is_over());
  Pass(2s);
  EXPECT_THAT(Failure<RunError>(), HasSubstr("b: it does not answer"));
}

TEST_F(PolicyTest, RanksMeetOnceAllHaveComeAndALateOneIsNamed) {
  Begin(synchronous_, {"a", "b"});
  EXPECT_EQ(Layout(), "0a 1b 2a");
  const auto come = [&](int rank) {
    Tell(rank,
         [&](wire::Event& event) { event.set_card(std::to_string(rank)); });
    Pass(0s);
  };
  come(0);
  come(2);
  Pass(29s);
  EXPECT_THAT(running_[0].cards, IsEmpty());
  Pass(2s);
  EXPECT_THAT(warnings_,
              ElementsAre(HasSubstr("rank 1 (pid 0 on b) has not come")));
  EXPECT_FALSE(running_[0].info.resumes());
  for (const int rank : {1, 0, 2}) come(rank);
  EXPECT_THAT(running_[2].cards, ElementsAre("0", "1", "2"));
}

TEST_F(PolicyTest, RestartsRenewOnlyWithProgress) {
  Begin(synchronous_, {"a", "b", "c"}, 1);
  for (int steps = 10; steps <= 50; steps += 10) {
    Train();
    Save(steps);
    Crash(1);
    ASSERT_EQ(Layout(), "0a 1b 2c");
    EXPECT_TRUE(running_[2].info.resumes());
    EXPECT_EQ(running_[0].info.run(), 7);
  }
  Train();
  Save(50);
  Crash(1);
  Pass(4s);
  EXPECT_THAT(Failure<LostPeerError>(), HasSubstr("killed by signal 11"));
  EXPECT_THAT(warnings_.back(), HasSubstr("used its 1 restarts"));
}

TEST_F(PolicyTest, AnErrorIsNotRetriedAndTheFirstIsKept) {
  Begin(synchronous_);
  Train();
  Report(1, wire::Failure::INPUT, "the cause");
  Report(0, wire::Failure::LOST_PEER, "an effect");
  Exit(1, 2);
  Crash(2);
  Pass(4s);
  EXPECT_THAT(Failure<InputError>(), HasSubstr("on b) reports: the cause"));
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(PolicyTest, AFrozenRankGetsTwoTimeouts) {
  Begin(synchronous_);
  const auto freeze = [&](bool is_frozen) {
    Tell(2, [&](wire::Event& event) { event.set_is_frozen(is_frozen); });
  };
  freeze(true);
  Pass(59s);
  freeze(false);
  Pass(100s);
  EXPECT_THAT(warnings_, IsEmpty());
  freeze(true);
  Pass(61s);
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("stopped for 60 s")));
}

TEST_F(PolicyTest, AGroupIsRestartedAloneOnceTheJobTrains) {
  Begin(asynchronous_);
  Crash(2);
  EXPECT_EQ(running_[0].info.generation(), 1);
  Train();
  Crash(2);
  EXPECT_EQ(running_[0].info.generation(), 1);
  EXPECT_TRUE(running_[2].info.rejoins());
  EXPECT_THAT(running_[0].departures, ElementsAre(2));
  // The new process is not the one that rank 0 has missed.
  Tell(0, [](wire::Event& event) { event.set_silent_rank(2); });
  Pass(0s);
  EXPECT_EQ(warnings_.size(), 2);
}

TEST_F(PolicyTest, TheLastLossOfAGroupSavesTheModel) {
  Begin(asynchronous_, {"a"}, 0);
  Train();
  Crash(1);
  EXPECT_THAT(running_[0].signals, ElementsAre(SIGTERM));
  Pass(20s);
  Exit(0, 128 + SIGTERM);
  Exit(2, 128 + SIGTERM);
  EXPECT_THAT(Failure<LostPeerError>(), HasSubstr("rank 1"));
}

TEST_F(PolicyTest, TheRanksOfAGoneHostMoveForOneRestart) {
  Begin({{0, 1, 2, 3, 4, 5}, 6}, {"a", "b", "c"}, 1);
  Train();
  Unplug("c");
  EXPECT_EQ(Layout(), "0a 1b 3a 4b") << "it gets one more try";
  Pass(11s);
  EXPECT_EQ(Layout(), "0a 1b 2a 3a 4b 5b");
}

TEST_F(PolicyTest, AWorkerMovesOnlyToAHostWithData) {
  Begin({{0, 0}, 1}, {"a", "b"});
  Train();
  Unplug("a");
  Pass(11s);
  EXPECT_THAT(Failure<LostPeerError>(),
              HasSubstr("no other host can take rank 0"));
}

TEST_F(PolicyTest, NothingRestartsAfterASignalOrTheConsolesKill) {
  Begin(synchronous_);
  Train();
  policy().OnStopSignal(SIGINT);
  Pass(3600s);  // A step may take any time.
  for (const int rank : {0, 1, 2}) Exit(rank, 128 + SIGTERM);
  ASSERT_TRUE(policy().is_over());
  EXPECT_EQ(policy().Result(), SIGINT);

  Begin(asynchronous_);
  Train();
  Tell(1, [](wire::Event& event) { event.set_killed_by_console(true); });
  Crash(1);
  EXPECT_THAT(Failure<LostPeerError>(), HasSubstr("from the console"));
}

TEST_F(PolicyTest, AnElasticJobShrinksSoonAndGrowsAfterSaving) {
  Begin({{0, 0, 0}, 3, 1, true});
  Train();
  silent_ = {"a"};
  Report(1, wire::Failure::LOST_PEER, "rank 0 is silent");
  Pass(2500ms);
  EXPECT_EQ(Layout(), "0b 1c");
  EXPECT_EQ(running_[1].info.elastic_size(), 2);
  Train();

  faults_ = {{"f", "f: no data"}};
  policy().OnHostfile({"d", "b", "c", "e", "f"});
  Pass(0s);
  EXPECT_THAT(running_[0].signals, ElementsAre(kResizeSignal));
  EXPECT_EQ(Layout(), "0b 1c");
  Exit(0, 128 + kResizeSignal);
  EXPECT_EQ(Layout(), "0b 1d 2c 3e");
  EXPECT_TRUE(running_[0].info.resumes());
  Train();
  Pass(100s);
  EXPECT_THAT(running_[0].signals, IsEmpty());
  EXPECT_THAT(warnings_, AllOf(Contains(HasSubstr("f: no data")).Times(1),
                               Contains(HasSubstr("Restart")).Times(1)));

  faults_.clear();
  Pass(31s);
  EXPECT_THAT(running_[0].signals, ElementsAre(kResizeSignal));
}

TEST_F(PolicyTest, AStopSignalDuringAResizeEndsTheJob) {
  Begin({{0, 0, 0}, 3, 1, true});
  Train();
  policy().OnHostfile({"a", "b"});
  Pass(0s);
  policy().OnStopSignal(SIGINT);
  Exit(0, 128 + kResizeSignal);
  EXPECT_EQ(Layout(), "");
  ASSERT_TRUE(policy().is_over());
  EXPECT_EQ(policy().Result(), SIGINT);
}

TEST_F(PolicyTest, AnElasticJobTriesTheHostOfRank0Again) {
  Begin({{0, 0, 0}, 3, 1, true});
  Train();
  Save(5);
  policy().OnHostDown("a", {});
  Pass(0s);
  EXPECT_EQ(Layout(), "0a 1b 2c");
  EXPECT_TRUE(running_[0].info.has_saved());
}

TEST_F(PolicyTest, AFailureToSaveIsNotHiddenByARankThatStoppedAtOnce) {
  Begin(asynchronous_);
  Train();
  Exit(2, 128 + SIGINT);
  Report(0, wire::Failure::RUN, "the disk is full");
  Pass(4s);
  EXPECT_THAT(Failure<RunError>(), HasSubstr("the disk is full"));
}

TEST_F(PolicyTest, AnElasticJobKeepsTheHostWithItsWorkspace) {
  Begin({{0, 0, 0}, 3, 1, true});
  Train();
  policy().OnHostfile({"c"});
  Pass(0s);
  Exit(0, 128 + kResizeSignal);
  EXPECT_EQ(Layout(), "0a 1c");
}

TEST_F(PolicyTest, AnElasticJobTakesOnAndLetsGoOfGroupsWhileRank0GoesOn) {
  Begin({{0, 1, 2, 3}, 4, 1}, {"a", "b"});
  EXPECT_EQ(Layout(), "0a 1b");
  Train();
  policy().OnHostfile({"a", "b", "c", "d", "e"});
  Pass(1s);
  EXPECT_EQ(Layout(), "0a 1b 2c 3d");
  EXPECT_TRUE(running_[3].info.rejoins());
  EXPECT_THAT(warnings_, Contains(HasSubstr("e gets no group")).Times(1));
  Unplug("b");
  EXPECT_EQ(Layout(), "0a 1e 2c 3d");
  policy().OnHostfile({"a", "d"});
  Pass(1s);
  EXPECT_EQ(Layout(), "0a 3d");
  EXPECT_EQ(running_[0].info.generation(), 0);
  EXPECT_THAT(running_[0].signals, IsEmpty());
}

}  // namespace
}  // namespace singa
