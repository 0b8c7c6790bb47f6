#include <gmock/gmock.h>

#include <algorithm>
#include <deque>
#include <future>
#include <map>
#include <numeric>
#include <random>

#include "comm/small_job.h"
#include "train/distributed/monitor.h"
#include "train/distributed/staleness_limit.h"
#include "train/distributed/thread_group.h"

namespace singa {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

// Admits groups in the order in which they became ready, as the coordinator
// does, and ends the steps under way in a random order. Returns the greatest
// staleness.
int64_t Simulate(int groups, int64_t bound) {
  constexpr int kSteps = 100;
  std::mt19937 random(groups);
  StalenessLimit limit(bound);
  std::deque<int> ready(groups);
  std::iota(ready.begin(), ready.end(), 0);
  std::map<int, int64_t> read;  // The version of each step under way, by group.
  std::vector<int> steps(groups);
  int64_t version = 0;
  int64_t most = 0;
  while (true) {
    for (; !ready.empty() && limit.TryEnter(ready.front()); ready.pop_front())
      read[ready.front()] = version;
    if (read.empty()) break;
    // The lower groups are the slower ones.
    const auto done = std::next(
        read.begin(), std::max(random() % read.size(), random() % read.size()));
    const int group = done->first;
    most = std::max(most, version++ - done->second);
    read.erase(done);
    limit.Leave(group);
    if (++steps[group] < kSteps) ready.push_back(group);
  }
  EXPECT_THAT(steps, ::testing::Each(kSteps)) << "a group has starved";
  return most;
}

TEST(StalenessLimitTest, StalenessReachesTheBoundButNeverPassesIt) {
  for (const int groups : {2, 3, 5, 16}) {
    for (const int64_t bound : {0, 1, 2, 3})
      EXPECT_EQ(Simulate(groups, bound), bound) << groups << " groups";
  }
}

TEST(StalenessLimitTest, ARefusalChangesNothing) {
  StalenessLimit limit(1);
  EXPECT_TRUE(limit.TryEnter(0));
  EXPECT_TRUE(limit.TryEnter(1));
  limit.Leave(1);
  EXPECT_FALSE(limit.TryEnter(1));  // Group 0 is at the bound.
  limit.Leave(0);
  EXPECT_TRUE(limit.TryEnter(2));
  EXPECT_TRUE(limit.TryEnter(0));
}

TEST(StalenessLimitTest, WithoutABoundEveryGroupEnters) {
  StalenessLimit limit(std::nullopt);
  for (int group = 0; group < 100; ++group) EXPECT_TRUE(limit.TryEnter(group));
}

wire::RankInfo InfoOfRank(int rank) {
  wire::RankInfo info;
  info.set_rank(rank);
  return info;
}

// Two ranks with a worker each. Only the first has a short timeout.
class MonitorTest : public ::testing::Test {
 protected:
  static constexpr std::chrono::milliseconds kTimeout = 1s;

  struct Rank {
    Rank(const NodeMap& nodes, Transport& transport, int rank,
         std::chrono::milliseconds timeout)
        : activity(nodes.ranks().size()),
          network{nodes, transport, activity},
          worker(network, nodes.Worker({0, rank})),
          member(InfoOfRank(rank)),
          monitor(network, member, names, timeout, stop),
          thread_group(transport) {}

    std::vector<std::string> names{"the first", "the second"};
    Activity activity;
    Network network;
    Mailbox worker;
    Membership member;
    StopSignal stop;
    Monitor monitor;
    ThreadGroup thread_group;
  };

  static ZmqOptions OptionsOf(const NodeMap& nodes) {
    ZmqOptions options = OptionsFor(Route::kIpc);
    options.node_ranks = nodes.ranks();
    return options;
  }

  ~MonitorTest() override { first_.network.transport.Interrupt(); }

  void WatchFromTheFirst() {
    verdict_ = std::async(std::launch::async, [this] {
      return RunErrorOf([this] { first_.monitor.Run(); });
    });
  }
  std::string Verdict(std::chrono::milliseconds patience = kLong) {
    return verdict_.wait_for(patience) == std::future_status::ready
               ? verdict_.get()
               : "none yet";
  }

  NodeMap nodes_{{.workers_per_group = 2}};
  SmallJob job_{OptionsOf(nodes_)};
  Rank first_{nodes_, job_.Of(0), 0, kTimeout};
  Rank second_{nodes_, job_.Of(1), 1, kLong};
  std::future<std::string> verdict_;
};

TEST_F(MonitorTest, ALostMessageEndsTheJobOnceNobodyWorks) {
  const NodeId asker = nodes_.Worker({0, 0});
  const NodeId peer = nodes_.Worker({0, 1});
  second_.worker.Send(asker, {MessageKind::kTerms});
  job_.Next(asker);  // Taking the message here loses it.
  first_.thread_group.Start(
      [this, peer] { first_.worker.Await(MessageKind::kTerms, peer); });
  second_.thread_group.Start([this] { second_.monitor.Run(); });
  WatchFromTheFirst();
  ASSERT_EQ(Verdict(kTimeout * 3 / 2), "none yet") << "the second still works";

  second_.thread_group.Start(
      [this, asker] { second_.worker.Await(MessageKind::kTerms, asker); });
  const std::string verdict = Verdict();
  EXPECT_THAT(verdict, HasSubstr("stood still for 1 s"));
  EXPECT_THAT(verdict, HasSubstr("worker 0 of group 0 (rank 0) waits for "
                                 "worker 1 of group 0 (rank 1)"));
  EXPECT_THAT(verdict, HasSubstr("worker 1 of group 0 (rank 1) waits for "
                                 "worker 0 of group 0 (rank 0)"));
}

TEST_F(MonitorTest, ASilentRankIsBlamedRatherThanTheWaitForIt) {
  first_.thread_group.Start([this] {
    first_.worker.Await(MessageKind::kTerms, nodes_.Worker({0, 1}));
  });
  WatchFromTheFirst();
  EXPECT_THAT(Verdict(), HasSubstr("the second has been silent for 1 s"));
}

}  // namespace
}  // namespace singa
