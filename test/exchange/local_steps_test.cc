// The outer step of local steps, between groups whose every move the test
// chooses.

#include <gmock/gmock.h>

#include <deque>
#include <future>
#include <random>

#include "device/cpu/cpu_device.h"
#include "exchange/one_process.h"
#include "exchange/outer_optimizer.h"
#include "exchange/outer_sync.h"
#include "exchange/quantize.h"
#include "optim/outer_step.h"

namespace singa {
namespace {

TEST(QuantizeTest, RoundsEachBlockByItsOwnLargestValue) {
  std::mt19937 draws(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::uniform_real_distribution<float> uniform(-1, 1);
  const std::array magnitudes{1e-6F, 0.0F, 1e6F, 1e-40F, 1.0F};
  std::vector<float> exact(4 * 256 + 7);
  for (size_t i = 0; i < exact.size(); ++i)
    exact[i] = magnitudes.at(i / 256) * uniform(draws);
  std::vector<float> rounded = exact;
  const std::vector<std::byte> bytes = Quantize(rounded);
  EXPECT_EQ(bytes.size(), exact.size() + 5 * sizeof(float));
  std::vector<float> received(exact.size());
  AddDequantized(bytes, received);
  EXPECT_EQ(received, rounded);
  for (size_t i = 0; i < exact.size(); ++i)
    EXPECT_NEAR(rounded[i], exact[i], magnitudes.at(i / 256) / 250 + 1e-39);
}

TEST(OuterMomentumTest, IsLowerForShortJobsAndPeriodsAndAsTheRateFalls) {
  const auto momentum = [](const std::string& fields, int64_t step = 0) {
    const Job job = Job::Parse(R"(
        train_steps: 6000
        updater { type: kSGD learning_rate { type: kFixedStep
          fixedstep_conf { step: [0, 100] step_lr: [1, 0.5] } } }
        neuralnet { layer { name: "a" type: kReLU } }
        cluster { nworker_groups: 2 })",
                               "job", "cluster { " + fields + " }");
    return OuterMomentum(job.proto(), Schedule(job), step);
  };
  EXPECT_FLOAT_EQ(momentum("local_steps: 20"), 0.9F);
  EXPECT_FLOAT_EQ(momentum("local_steps: 60"), 0.7F);
  EXPECT_FLOAT_EQ(momentum("local_steps: 6000"), 0.6F);
  EXPECT_FLOAT_EQ(momentum("local_steps: 10"), 0.45F);
  EXPECT_FLOAT_EQ(momentum("local_steps: 10 outer_momentum: 0.9"), 0.9F);
  EXPECT_FLOAT_EQ(momentum("local_steps: 20", 110), 0.45F);
  EXPECT_FLOAT_EQ(momentum("local_steps: 20", 130), 0.9F);
}

class LocalStepsTest : public ::testing::Test {
 protected:
  static constexpr int64_t kPeriod = 4;
  static constexpr int64_t kEnd = 1000;
  static constexpr UpdateRule kRule{.kind = UpdateRule::Kind::kNesterov};

  struct Group {
    Group(LocalStepsTest& test, int group)
        : mailbox(test.process_.network,
                  test.process_.nodes.Worker({group, 0})),
          own(test.buckets_, 0, kRule, *test.device_, {}),
          sync(mailbox, test.buckets_, own, kPeriod, kEnd) {}
    Mailbox mailbox;
    BucketStore own;
    OuterSync sync;
    int64_t step = 0;
  };

  ~LocalStepsTest() override { process_.network.transport.Close({}, {}); }

  void Begin(float rate, float momentum) {
    outer_.emplace(server_, store_,
                   OuterRule{rate, [=](int64_t) { return momentum; }});
    for (int group = 0; group < 2; ++group) {
      Group& own = groups_.emplace_back(*this, group);
      WhileServing([&] { own.sync.Join(); });
    }
  }
  void Serve() {
    while (const auto message = process_.network.transport.Receive(
               process_.nodes.Server({0, 0}), {}))
      outer_.value().OnMessage(
          process_.nodes.WorkerAt(message->header.from).group, *message);
  }
  void WhileServing(const std::function<void()>& wait) {
    auto done = std::async(std::launch::async, wait);
    while (done.wait_for(std::chrono::milliseconds(1)) !=
           std::future_status::ready)
      Serve();
    done.get();
  }
  // Each step adds `change` to the first weight, and a thousandth of it, which
  // is lost in quantisation, to the second.
  void Train(int group, int64_t steps, float change) {
    Group& own = groups_[group];
    for (int64_t i = 0; i < steps; ++i) {
      own.own.Values(0)[0] += change;
      own.own.Values(0)[1] += change / 1000;
      own.sync.AfterUpdate(0, own.step++, staleness_);
      Serve();
    }
  }
  void Finish(int group) {
    WhileServing(
        [&] { EXPECT_TRUE(groups_[group].sync.FinishAfter(kEnd - 1)); });
  }
  float Weight(int group) { return groups_[group].own.Values(0)[0]; }
  float Outer(int index = 0) { return store_.Values(0)[index]; }

  OneProcess process_{{.worker_groups = 2, .workers_per_process = 2}};
  std::unique_ptr<Device> device_ = MakeCpuDevice(1);
  Buckets buckets_{ArraysOf({300}), 1};
  Mailbox server_{process_.network, process_.nodes.Server({0, 0})};
  BucketStore store_{buckets_, 0, kRule, *device_, {}};
  std::optional<OuterOptimizer> outer_;
  std::deque<Group> groups_;
  Staleness staleness_;
};

TEST_F(LocalStepsTest, TakesNesterovStepsOnTheMeanAndKeepsWhatCameMeanwhile) {
  Begin(0.7F, 0.9F);
  Train(0, kPeriod, 1);
  EXPECT_EQ(Outer(), 0) << "the round waits for group 1";
  Train(1, kPeriod, 3);
  const float first = 0.7F * (8 + 0.9F * 8);
  EXPECT_NEAR(Outer(), first, 1e-4);
  Train(0, 1, 1);
  Train(1, 1, 3);
  EXPECT_NEAR(Weight(0), first + 1, 1e-4);
  EXPECT_NEAR(Weight(1), first + 3, 1e-4);
  EXPECT_EQ(staleness_.most, 1);
  Train(0, kPeriod - 2, 1);
  Train(1, kPeriod - 1, 3);
  Train(0, 1, 1);
  EXPECT_NEAR(Outer(), first + 0.7F * (8 + 0.9F * (0.9F * 8 + 8)), 1e-4);
}

TEST_F(LocalStepsTest, WhatQuantisationDropsArrivesLater) {
  Begin(1, 0);
  for (int64_t step = 0; step < kEnd; ++step) {
    Train(0, 1, 1);
    Train(1, 1, 3);
  }
  Finish(0);
  Finish(1);
  EXPECT_NEAR(Outer(), 2 * kEnd, 0.1);
  EXPECT_NEAR(Outer(1), 2 * kEnd / 1000.0, 0.04);
}

TEST_F(LocalStepsTest, ASlowGroupDelaysARoundByHalfAPeriodAndJoinsALaterOne) {
  Begin(1, 0);
  Train(0, kPeriod + kPeriod / 2, 1);
  EXPECT_EQ(Outer(), 0);
  Train(0, 1, 1);
  EXPECT_NEAR(Outer(), 4, 1e-4);
  Train(1, kPeriod, 3);
  Train(0, 1, 1);
  EXPECT_NEAR(Outer(), 4 + (4 + 12) / 2.0, 1e-4);
  Train(1, 1, 0);
  EXPECT_NEAR(Weight(1), Outer(), 1e-4);
}

TEST_F(LocalStepsTest, ALateChangeAddsItsShareWithoutMomentum) {
  Begin(0.5F, 0.9F);
  Train(0, kPeriod + kPeriod / 2 + 1, 0);
  Train(1, kPeriod + kPeriod / 2 + 1, 3);
  EXPECT_NEAR(Outer(), 0.5 * 12 / 2, 1e-4);
  EXPECT_EQ(store_.Values(0, 1)[0], 0);
}

TEST_F(LocalStepsTest, NoRoundWaitsForALostGroup) {
  Begin(1, 0);
  Train(0, kPeriod, 1);
  outer_.value().OnLost(1);
  EXPECT_NEAR(Outer(), 4, 1e-4);
  Train(0, kPeriod, 1);
  EXPECT_NEAR(Outer(), 8, 1e-4);
}

TEST_F(LocalStepsTest, AChangeFromALostGroupIsIgnored) {
  Begin(1, 0);
  outer_.value().OnLost(1);
  Train(1, kPeriod, 100);
  Train(0, kPeriod, 1);
  EXPECT_NEAR(Outer(), 4, 1e-4);
}

TEST_F(LocalStepsTest, TheLastRoundOnlyAverages) {
  Begin(0.7F, 0.9F);
  Train(0, kPeriod + 1, 1);  // Its change has no answer yet.
  Train(1, kPeriod - 1, 3);
  Finish(0);
  Finish(1);
  EXPECT_NEAR(Outer(), (5 + 9) / 2.0, 1e-4);
}

}  // namespace
}  // namespace singa
