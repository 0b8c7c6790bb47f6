// Runs under `mpirun -n 4`: delivery_test.cc on MPI.

#include <gmock/gmock.h>

#include <optional>

#include "comm/delivery.h"
#include "mpi/library.h"
#include "mpi/mpi_membership.h"
#include "mpi/mpi_transport.h"

namespace singa {
namespace {

constexpr int kRanks = 4;

// MPI can be started only once in a process.
class World final : public testing::Environment {
 public:
  void SetUp() override {
    MpiMembership& member = membership_.emplace(
        LoadMpi(), Launcher::FromEnvironment().value(), nullptr);
    ASSERT_EQ(member.progress().world().size, kRanks);
    control_.emplace(member.progress(), MpiOptions{.node_ranks = {0, 1, 2, 3}});
    member.Meet("", kLong);
  }
  void TearDown() override { membership().Conclude({}, nullptr); }

  MpiMembership& membership() { return membership_.value(); }
  int rank() { return membership().rank(); }
  int64_t NewJobId() { return ++job_id_; }

  // A barrier that gives every rank the `value` of rank `from`. Returns once
  // all that any rank had sent to this one has arrived.
  void Broadcast(int from, int64_t& value) {
    const Header own{.from = rank(), .key = ++barrier_, .number = value};
    for (int to = 0; to < kRanks; ++to) control_.value().Send(to, own, {});
    while (std::ssize(received_[barrier_]) < kRanks) {
      const Header header =
          control_.value()
              .Receive(rank(), Transport::Clock::now() + kLong)
              .value()
              .header;
      received_[header.key][header.from] = header.number;
    }
    value = received_[barrier_][from];
  }
  void Barrier() {
    int64_t nothing = 0;
    Broadcast(0, nothing);
  }

 private:
  std::optional<MpiMembership> membership_;
  std::optional<MpiTransport> control_;
  int64_t job_id_ = kJobId;
  int64_t barrier_ = 0;
  std::map<int64_t, std::map<int, int64_t>> received_;  // By barrier and rank.
};

World& world =
    *static_cast<World*>(testing::AddGlobalTestEnvironment(new World));

class MpiJob final : public TestJob {
 public:
  explicit MpiJob(const std::vector<int>& node_ranks)
      : node_ranks_(node_ranks),
        transport_(std::make_unique<MpiTransport>(
            world.membership().progress(),
            MpiOptions{world.NewJobId(), node_ranks})) {
    world.Barrier();
  }

  [[nodiscard]] bool Has(NodeId node) const override {
    return node_ranks_.at(node) == world.rank();
  }
  MpiTransport& Of(NodeId /*node*/) override { return *transport_; }
  [[nodiscard]] std::string NameOf(NodeId node) override {
    return "rank " + std::to_string(node_ranks_.at(node));
  }
  void Broadcast(NodeId from, int64_t& value) override {
    world.Broadcast(node_ranks_.at(from), value);
  }
  void Destroy(int rank) override {
    if (rank == world.rank()) transport_.reset();
    world.Barrier();
  }

 private:
  std::vector<int> node_ranks_;
  std::unique_ptr<MpiTransport> transport_;
};

Wire MpiWire() {
  return {"Mpi", false,
          [](const std::vector<int>& node_ranks,
             std::chrono::milliseconds /*patience*/) {
            return std::make_unique<MpiJob>(node_ranks);
          }};
}

INSTANTIATE_TEST_SUITE_P(, DeliveryTest, testing::Values(MpiWire()),
                         testing::PrintToStringParamName());
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(FullQueueTest);
INSTANTIATE_TEST_SUITE_P(, CloseTest, testing::Values(MpiWire()),
                         testing::PrintToStringParamName());

TEST(MembershipTest, EveryRankHasTheKeyAndIdOfRank0) {
  const MpiMembership& member = world.membership();
  ASSERT_GE(member.info().key().size(), 32);
  const auto own = static_cast<int64_t>(std::hash<std::string>()(
      member.info().key() + std::to_string(member.info().job_id())));
  int64_t first = own;
  world.Broadcast(0, first);
  EXPECT_EQ(own, first);
}

}  // namespace
}  // namespace singa
