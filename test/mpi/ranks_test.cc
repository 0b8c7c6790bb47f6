// Runs under `mpirun -n 4`: delivery_test.cc on MPI, and the collectives.

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <optional>

#include "comm/delivery.h"
#include "mpi/loader.h"
#include "mpi/message_router.h"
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
  MpiJob(const std::vector<int>& node_ranks, std::chrono::milliseconds patience)
      : node_ranks_(node_ranks),
        transport_(std::make_unique<MpiTransport>(
            world.membership().progress(),
            MpiOptions{world.NewJobId(), node_ranks, patience})) {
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
  return {"Mpi", false, kMostUnreadMessages,
          [](const std::vector<int>& node_ranks,
             std::chrono::milliseconds patience) {
            return std::make_unique<MpiJob>(node_ranks, patience);
          }};
}

INSTANTIATE_TEST_SUITE_P(, DeliveryTest, testing::Values(MpiWire()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, CloseTest, testing::Values(MpiWire()),
                         testing::PrintToStringParamName());

TEST(MembershipTest, EveryRankHasTheKeyAndIdOfRank0) {
  const MpiMembership& member = world.membership();
  ASSERT_GE(member.key().size(), 32);
  const auto own = static_cast<int64_t>(
      std::hash<std::string>()(member.key() + std::to_string(member.job_id())));
  int64_t first = own;
  world.Broadcast(0, first);
  EXPECT_EQ(own, first);
}

// The third slice is short, and the fourth empty.
constexpr int64_t kSlice = 30000;
constexpr int64_t kValues = 2 * kSlice + 7;

float ValueOf(int rank, int64_t index) {
  return static_cast<float>(index * kRanks + rank);
}

std::vector<float> ValuesOf(int rank) {
  std::vector<float> values(kValues);
  for (int64_t i = 0; i < kValues; ++i) values[i] = ValueOf(rank, i);
  return values;
}

TEST(CollectiveTest, ScattersAndGathersWhicheverARankStartsFirst) {
  const int rank = world.rank();
  MpiJob job({0, 1, 2, 3}, kLong);
  RankCollective& ranks = job.Of(rank);
  const std::vector<float> gradients = ValuesOf(rank);
  std::vector<float> weights = ValuesOf(rank);
  std::vector<float> terms(kRanks * kSlice, -1);
  RankCollective::Transfer gather = RankCollective::kNoTransfer;
  if (rank % 2 == 0) gather = ranks.StartGather(weights, kSlice);
  const auto scatter = ranks.StartScatter(gradients, kSlice, terms.data());
  if (rank % 2 == 1) gather = ranks.StartGather(weights, kSlice);
  ranks.Wait(scatter);
  ranks.Wait(gather);
  EXPECT_TRUE(ranks.IsDone(scatter));

  for (int64_t i = 0; i < kValues; ++i)
    ASSERT_EQ(weights[i], ValueOf(i / kSlice, i)) << i;
  for (int64_t i = 0; i < std::ssize(terms); ++i) {
    const int64_t index = rank * kSlice + i % kSlice;
    const bool came = i / kSlice != rank && index < kValues;
    ASSERT_EQ(terms[i], came ? ValueOf(i / kSlice, index) : -1) << i;
  }
}

TEST(CollectiveTest, InterruptEndsTheWaitForARankThatIsLate) {
  std::vector<float> weights = ValuesOf(world.rank());
  MpiJob job({0, 1, 2, 3}, kLong);
  MpiTransport& transport = job.Of(world.rank());
  job.On(0, [&](Transport&) {
    const auto gather = transport.StartGather(weights, kSlice);
    EXPECT_FALSE(transport.IsDone(gather));
    const std::jthread other([&] { transport.Interrupt(); });
    EXPECT_THROW(transport.Wait(gather), Interrupted);
  });
  if (world.rank() != 0) transport.StartGather(weights, kSlice);
  transport.Close({}, kLong);
  EXPECT_EQ(weights.back(), ValueOf(2, kValues - 1));
}

}  // namespace
}  // namespace singa
