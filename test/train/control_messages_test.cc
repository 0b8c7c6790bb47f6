#include <gmock/gmock.h>

#include <cmath>

#include "proto/job.pb.h"
#include "train/distributed/job_manifest.h"
#include "train/distributed/wire.h"
#include "train/mirror/copy_protocol.h"

namespace singa {
namespace {

TEST(ControlMessagesTest, ABarrierRequestKeepsTheWholeState) {
  const GroupState state{7,
                         {{"train", {{"a", 3}, {"b", 4}}}, {"test", {}}},
                         {{"loss", "accuracy", 0.1, 2}},
                         {"loss", true, 6, {4, 0.5}, {2, 0.75}, 1}};
  const BarrierRequest request = DecodeBarrierRequest(
      Encode(BarrierRequest{BarrierRequest::Reason::kDiverged, state, "\xff"}));
  EXPECT_EQ(request.reason, BarrierRequest::Reason::kDiverged);
  EXPECT_EQ(request.state, state);
  EXPECT_EQ(request.detail, "\xff");
  EXPECT_EQ(DecodeGroupState(Encode(GroupState())), GroupState());
}

TEST(ControlMessagesTest, AStateThatNoCheckpointCouldHoldIsRefused) {
  for (const GroupState& state :
       {GroupState{-1, {}, {}}, GroupState{0, {{"train", {{"a", -1}}}}, {}},
        GroupState{0, {}, {{"a", "b", NAN, 1}}}})
    EXPECT_THROW(DecodeGroupState(Encode(state)), RunError);
  EXPECT_THROW(DecodeGroupState(""), RunError);
  EXPECT_THROW(DecodeBarrierRequest(Encode(BarrierRequest{
                   static_cast<BarrierRequest::Reason>(99), {}, ""})),
               RunError);
}

TEST(ControlMessagesTest, AReportTellsZeroFromAbsent) {
  const Report report = DecodeReport(Encode(
      Report{.phase = kVal,
             .layers = {{"a", {{"loss", "Loss", NAN}, {"f1", "", 1, 0.0}}}},
             .confusion = Confusion{"a", 2, {{0, 1, 3}}},
             .tokens_per_second = 0.0}));
  const std::vector<MetricValue>& values = report.layers.at(0).values;
  EXPECT_TRUE(std::isnan(values.at(0).value));
  EXPECT_EQ(values.at(0).guess, std::nullopt);
  EXPECT_EQ(values.at(1).guess, 0.0);
  EXPECT_EQ(report.tokens_per_second, 0.0);
  EXPECT_THAT(report.confusion.value_or(Confusion()).cells,
              testing::ElementsAre(Confusion::Cell{0, 1, 3}));
  EXPECT_FALSE(report.staleness || report.profile);
}

TEST(ControlMessagesTest, AnImpossibleReportIsRefused) {
  for (const Report& report :
       {Report{.phase = kUnknown}, Report{.phase = kTrain, .step = -1},
        Report{.phase = kVal, .confusion = Confusion{"a", 2, {{0, 2, 1}}}}})
    EXPECT_THROW(DecodeReport(Encode(report)), RunError);
}

TEST(ControlMessagesTest, AManifestMustFitTheGroup) {
  JobManifest manifest;
  manifest.workers = 2;
  manifest.arrays = {{.count = 5, .lr_scale = 2, .learns = 1}};
  manifest.epoch_steps = {30, 10};
  manifest.formats = std::string("\0\1", 2);
  const std::string bytes = manifest.Encode();
  EXPECT_EQ(JobManifest::Decode(bytes, 2).value_or(JobManifest()).Encode(),
            bytes);
  EXPECT_FALSE(JobManifest::Decode(bytes, 1));
  manifest.arrays[0].first = 1;
  EXPECT_FALSE(JobManifest::Decode(manifest.Encode(), 2));
}

TEST(ControlMessagesTest, CopyMessagesArriveAsSent) {
  Holdings sent{.host = UINT64_MAX, .run = 4};
  sent.newest[0] = {10, 20, 5};
  const auto holdings = Unpack<Holdings>(Pack(sent));
  EXPECT_EQ(holdings.host, sent.host);
  EXPECT_EQ(holdings.best, Progress());
  EXPECT_EQ(holdings.newest, sent.newest);
  EXPECT_EQ(Unpack<CopyRequest>(Pack(CopyRequest{.file = kBestFile})).file,
            kBestFile);
  EXPECT_THROW(Unpack<Holdings>(""), RunError);
  EXPECT_THROW(Unpack<CopyRequest>("\xff"), RunError);
  EXPECT_THROW(Unpack<int64_t>(Pack(int64_t{-1})), RunError);
}

}  // namespace
}  // namespace singa
