// What is checked before a message from MPI is used.

#include "mpi/frames.h"

#include <gmock/gmock.h>

#include "comm/common.h"
#include "mpi/mpi_transport.h"

namespace singa {
namespace {

using Bytes = std::vector<std::byte>;

// From rank 1 to node 2, which is in rank 0.
FrameHead Head(uint32_t payload_bytes, uint64_t sequence = 0) {
  return {.envelope = {.rank = 1,
                       .job_id = kJobId,
                       .sequence = sequence,
                       .header = {.from = 1, .key = 77}},
          .to = 2,
          .payload_bytes = payload_bytes};
}

class FramesTest : public testing::Test {
 protected:
  bool Delivers(const Bytes& bytes, MpiTag tag = MpiTag::kFrame, int rank = 1) {
    return reader_.Read({rank, tag, bytes, nullptr}).has_value();
  }

  FrameReader reader_{kJobId, 0, {0, 1, 0}};
};

TEST_F(FramesTest, DropsAFrameWithAnyFieldOutOfPlace) {
  const std::vector<void (*)(FrameHead&)> flaws{
      [](FrameHead& head) { ++head.envelope.magic[3]; },
      [](FrameHead& head) { ++head.envelope.job_id; },
      [](FrameHead& head) { head.envelope.rank = 0; },
      [](FrameHead& head) { head.envelope.header.from = 3; },
      [](FrameHead& head) { head.to = -1; },
      [](FrameHead& head) { head.to = 1; },
      [](FrameHead& head) { head.to = 3; },
      [](FrameHead& head) { head.payload_bytes = 7; },
      [](FrameHead& head) { head.payload_bytes = 9; }};
  for (size_t i = 0; i < flaws.size(); ++i) {
    FrameHead head = Head(8);
    flaws[i](head);
    EXPECT_FALSE(Delivers(WriteFrame(head, Bytes(8)))) << i;
  }
  const Bytes valid = WriteFrame(Head(8), Bytes(8));
  for (size_t size = 0; size < valid.size(); ++size)
    EXPECT_FALSE(Delivers({valid.begin(), valid.begin() + size})) << size;
  EXPECT_FALSE(Delivers(valid, MpiTag::kFrame, 2));
  EXPECT_FALSE(Delivers(valid, MpiTag::kCard));
  EXPECT_TRUE(Delivers(valid));
}

TEST_F(FramesTest, TakesOnlyThePayloadThatItsFrameAnnounced) {
  const Bytes payload(kMostInlineBytes + 1);
  const Bytes frame = WriteFrame(Head(payload.size()), payload);
  EXPECT_FALSE(Delivers(payload, MpiTag::kPayload));
  EXPECT_FALSE(Delivers(frame));
  EXPECT_FALSE(Delivers(Bytes(payload.size() + 1), MpiTag::kPayload));
  EXPECT_FALSE(Delivers(payload, MpiTag::kPayload));
  EXPECT_FALSE(Delivers(frame));
  EXPECT_TRUE(Delivers(payload, MpiTag::kPayload));
}

// An MPI that receives nothing, and fails at the first send.
class BrokenMpi final : public MpiLibrary {
 public:
  [[nodiscard]] MpiWorld world() const override { return {.size = 2}; }
  void Send(int /*rank*/, int /*tag*/, std::span<const std::byte> /*bytes*/,
            Done /*done*/) override {
    throw RunError("broken");
  }
  std::optional<Incoming> Probe() override { return std::nullopt; }
  void Receive(const Incoming& /*incoming*/, std::byte* /*into*/,
               Done /*done*/) override {}
  int Poll() override { return 0; }
  [[nodiscard]] bool is_idle() const override { return true; }
  void Finalize() override {}
  void Abort(int /*status*/) override {}
};

constexpr MpiModule kBrokenModule{"", [] { return std::string(); },
                                  []() -> std::unique_ptr<MpiLibrary> {
                                    return std::make_unique<BrokenMpi>();
                                  }};

class MpiTransportTest : public testing::Test {
 protected:
  MpiProgressThread progress_{kBrokenModule, std::chrono::seconds(60)};
  MpiTransport transport_{progress_, {kJobId, {0, 1, 0}}};
};

TEST_F(MpiTransportTest, NamesTheSenderOfAMissingMessage) {
  for (const uint64_t sequence : {0, 2})
    transport_.OnMessage(
        {1, MpiTag::kFrame, WriteFrame(Head(0, sequence), {}), nullptr});
  EXPECT_EQ(transport_.Receive(2, {}).value().header.key, 77);
  EXPECT_THAT(RunErrorOf([&] { transport_.Receive(2, {}); }),
              testing::ContainsRegex("from rank 1 .* 2 came instead of 1"));
}

TEST_F(MpiTransportTest, AFailureOfMpiEndsEveryWait) {
  const Bytes lent(kMostInlineBytes + 1);
  transport_.SendZeroCopy(1, {}, lent);
  constexpr auto kNever = Transport::Clock::time_point::max();
  EXPECT_EQ(RunErrorOf([&] { transport_.Receive(0, kNever); }), "broken");
  transport_.Close({}, std::chrono::hours(24));
}

}  // namespace
}  // namespace singa
