#include "exchange/parameter_server.h"

#include <gmock/gmock.h>

#include <array>
#include <cstring>
#include <deque>
#include <functional>
#include <future>
#include <map>

#include "device/cpu/cpu_device.h"
#include "exchange/one_process.h"
#include "exchange/parameter_server_exchange.h"
#include "exchange/replica.h"

namespace singa {
namespace {

constexpr int kGroups = 2;
constexpr int kWorkers = 2;  // Workers in each group.
constexpr int kServers = 2;

// Each worker's gradient adds one to a digit of its own, in every weight. Four
// digits of six bits are exact in a float, so a weight tells just whose
// gradients it holds.
constexpr int kDigitBits = 6;
constexpr int kSteps = 60;
using Tally = std::array<int, size_t{kGroups} * kWorkers>;

int DigitOf(MemberId worker) { return worker.group * kWorkers + worker.index; }

Tally TallyOf(float weight) {
  Tally tally{};
  auto digits = static_cast<int>(weight);
  for (int& count : tally) {
    count = digits % (1 << kDigitBits);
    digits >>= kDigitBits;
  }
  return tally;
}

struct TestWorker {
  TestWorker(const Network& network, MemberId self, const Buckets& buckets,
             Replica& replica, std::span<const float> group_weights)
      : id(self),
        weights(group_weights),
        gradients(buckets.ValuesOfBuffer(kEveryWorker),
                  -static_cast<float>(1 << (kDigitBits * DigitOf(self)))),
        mailbox(network, network.nodes.Worker(self)),
        exchange(mailbox, self, buckets, replica, {gradients}, 0) {}

  MemberId id;
  std::span<const float> weights;
  std::vector<float> gradients;
  Mailbox mailbox;
  ParameterServerExchange exchange;
};

class TwoGroupsTest : public ::testing::Test {
 protected:
  TwoGroupsTest() {
    const ServerRules rules{buckets_, {}, schedule_, kWorkers};
    for (int index = 0; index < kServers; ++index) {
      devices_.push_back(MakeCpuDevice(1));
      Serve(servers_.emplace_back(process_.network, MemberId{0, index}, rules,
                                  *devices_.back()));
    }
    for (int group = 0; group < kGroups; ++group) {
      for (int index = 0; index < kWorkers; ++index) AddWorker({group, index});
    }
    for (auto& entry : replicas_) Serve(entry.second);
    for (TestWorker& worker : workers_) worker.exchange.PullWeights();
  }

  ~TwoGroupsTest() override {
    process_.network.transport.Interrupt();
    for (const auto& thread : threads_) thread.wait();
    process_.network.transport.Close({}, {});
  }

  // Runs each of `works` on a thread, and fails if they hang.
  void RunAll(const std::vector<std::function<void()>>& works) {
    const auto deadline = Transport::Clock::now() + kLong;
    std::vector<std::future<void>> running;
    running.reserve(works.size());
    for (const auto& work : works)
      running.push_back(std::async(std::launch::async, work));
    for (const auto& each : running) {
      if (each.wait_until(deadline) == std::future_status::timeout)
        process_.network.transport.Interrupt();
    }
    for (auto& each : running) each.get();
  }

  // What a parameter holds, by bucket. Fails if one is torn.
  std::vector<Tally> TalliesOf(const TestWorker& worker, int param) const {
    const TrainedArray& array = buckets_.arrays()[param];
    const int64_t end = array.first + array.count;
    std::vector<Tally> tallies;
    for (int64_t first = array.first; first < end;) {
      const int64_t next =
          std::min(end, buckets_.ValuesOf(first / buckets_.step()).end);
      const float* values = &worker.weights[first];
      EXPECT_EQ(
          std::memcmp(values, values + 1, (next - first - 1) * sizeof(float)),
          0)
          << "a bucket is torn";
      tallies.push_back(TallyOf(values[0]));
      first = next;
    }
    return tallies;
  }

  std::vector<Tally> AllTalliesOf(const TestWorker& worker) const {
    std::vector<Tally> tallies;
    for (int param = 0; param < params(); ++param) {
      for (const Tally& tally : TalliesOf(worker, param))
        tallies.push_back(tally);
    }
    return tallies;
  }

  // Returns what forward saw, which backward must see too.
  std::vector<Tally> Step(TestWorker& worker, int step) const {
    std::vector<std::vector<Tally>> seen;
    std::vector<Tally> all;
    worker.exchange.BeginStep(step);
    for (int param = 0; param < params(); ++param) {
      worker.exchange.WaitForWeights(param);
      seen.push_back(TalliesOf(worker, param));
      all.insert(all.end(), seen.back().begin(), seen.back().end());
    }
    for (int param = params() - 1; param >= 0; --param) {
      EXPECT_EQ(TalliesOf(worker, param), seen[param])
          << "it changed in the step";
      worker.exchange.PushGradient(param);
    }
    worker.exchange.EndStep({});
    return all;
  }

  TestWorker& Worker(MemberId id) { return workers_[DigitOf(id)]; }
  [[nodiscard]] int params() const {
    return static_cast<int>(buckets_.arrays().size());
  }
  [[nodiscard]] const Buckets& buckets() const { return buckets_; }

 private:
  void Serve(auto& node) {
    threads_.push_back(std::async(std::launch::async, [&node] {
      EXPECT_THROW(node.Run(), Interrupted);
    }));
  }

  void AddWorker(MemberId id) {
    const NodeId node = process_.nodes.Replica(id);
    weights_[node].resize(buckets_.ValuesOfBuffer(kEveryWorker));
    Replica& replica =
        replicas_
            .try_emplace(node, process_.network, node, buckets_, weights_[node])
            .first->second;
    workers_.emplace_back(process_.network, id, buckets_, replica,
                          weights_[node]);
  }

  OneProcess process_{{.worker_groups = kGroups,
                       .workers_per_group = kWorkers,
                       .workers_per_process = kGroups * kWorkers,
                       .servers_per_group = kServers,
                       .servers_per_process = kServers}};
  // Some parameters share a bucket, and some span several.
  Buckets buckets_{ArraysOf({5, 70000, 300, 1, 65000}), kServers};
  Job job_ = Job::Parse(
      "name: 'test' updater { type: kSGD learning_rate { type: kFixed base_lr: "
      "1 } } "
      "neuralnet { layer { name: 'a' type: kReLU } }",
      "job.conf");
  Schedule schedule_{job_};
  std::vector<std::unique_ptr<Device>> devices_;
  std::deque<ParameterServer> servers_;
  std::map<NodeId, std::vector<float>> weights_;
  std::map<NodeId, Replica> replicas_;
  std::deque<TestWorker> workers_;
  std::vector<std::future<void>> threads_;
};

using ::testing::Each;

TEST_F(TwoGroupsTest, AnIncompleteUpdateDoesNotBlockAnotherGroup) {
  RunAll({[&] {
    TestWorker& early = Worker({0, 0});
    TestWorker& late = Worker({0, 1});
    TestWorker& other = Worker({1, 0});
    Step(early, 0);
    for (int step = 0; step < 3; ++step) {
      Step(other, step);
      Step(Worker({1, 1}), step);
    }
    other.exchange.WaitForUpdates();
    EXPECT_THAT(AllTalliesOf(other), Each(Tally{0, 0, 3, 3}));
    EXPECT_EQ(other.exchange.TakeStaleness().most, 0);

    // The late worker computes with the weights that the first worker of its
    // group had.
    EXPECT_THAT(Step(late, 0), Each(Tally{0, 0, 0, 0}));
    early.exchange.WaitForUpdates();
    EXPECT_THAT(AllTalliesOf(early), Each(Tally{1, 1, 3, 3}));
    const Staleness staleness = early.exchange.TakeStaleness();
    EXPECT_EQ(staleness.most, 3);
    EXPECT_EQ(staleness.mean(), 3);

    EXPECT_THAT(AllTalliesOf(other), Each(Tally{0, 0, 3, 3}));
    other.exchange.PullWeights();
    other.exchange.WaitForUpdates();
    EXPECT_THAT(AllTalliesOf(other), Each(Tally{1, 1, 3, 3}));
  }});
}

TEST_F(TwoGroupsTest, RacingGroupsSeeOnlyWholeUpdates) {
  ASSERT_GE(buckets().size(), 4 * kServers);
  std::array<std::vector<std::vector<Tally>>, Tally().size()> seen;
  std::vector<std::function<void()>> works;
  for (const MemberId id : {MemberId{0, 0}, {0, 1}, {1, 0}, {1, 1}}) {
    works.emplace_back([&, id] {
      for (int step = 0; step < kSteps; ++step)
        seen[DigitOf(id)].push_back(Step(Worker(id), step));
      Worker(id).exchange.WaitForUpdates();
    });
  }
  RunAll(works);

  for (int group = 0; group < kGroups; ++group) {
    const int own = DigitOf({group, 0});
    const int other = DigitOf({1 - group, 0});
    EXPECT_TRUE(seen[own] == seen[own + 1]) << "a group's workers disagree";
    for (int step = 0; step < kSteps; ++step) {
      for (const Tally& tally : seen[own][step]) {
        ASSERT_EQ(tally[own], step);
        ASSERT_EQ(tally[own + 1], step);
        ASSERT_EQ(tally[other], tally[other + 1]);
      }
    }
  }
  RunAll({[&] {
    for (int group = 0; group < kGroups; ++group) {
      TestWorker& first = Worker({group, 0});
      first.exchange.PullWeights();
      first.exchange.WaitForUpdates();
      EXPECT_THAT(AllTalliesOf(first), Each(Each(kSteps)));
    }
  }});
}

}  // namespace
}  // namespace singa
