#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "config/sample_job.h"

namespace singa {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

std::string NetWithLayer(const std::string& fields) {
  return "neuralnet { layer { " + fields + " } }";
}

NetProto NetWith(const std::string& layer_fields) {
  return SampleJob(NetWithLayer(layer_fields)).proto().neuralnet();
}

std::string ErrorOfOverride(const std::string& text) {
  return InputErrorOf([&] { return SampleJob(text); });
}

TEST(OverrideTest, ReplacesValuesAndMergesMessages) {
  const Job job = SampleJob(
      "train_steps: 3 gpu: 2 updater { learning_rate { base_lr: 0.5 } } "
      "cluster { workspace: 'w' } neuralnet { partition_dim: 1 }");
  const JobProto& proto = job.proto();
  EXPECT_EQ(proto.train_steps(), 3);
  EXPECT_THAT(proto.gpu(), ElementsAre(2));
  EXPECT_EQ(proto.updater().momentum(), 0.9F);
  EXPECT_EQ(proto.updater().learning_rate().base_lr(), 0.5F);
  EXPECT_EQ(proto.neuralnet().partition_dim(), 1);
  EXPECT_EQ(proto.neuralnet().layer_size(), 3);
  EXPECT_EQ(job.Where(proto, "gpu"), "-override:1");
  EXPECT_EQ(job.Where(proto.cluster(), "sync_freq"), "-override:1");
  EXPECT_EQ(job.Where(proto.updater()), "job.conf:3");
  EXPECT_EQ(job.Where(proto.updater(), "momentum"), "job.conf:4");
}

TEST(OverrideTest, AnEmptyListClears) {
  EXPECT_THAT(SampleJob("gpu: []").proto().gpu(), IsEmpty());
}

TEST(OverrideTest, TheJobIsCheckedAfterTheMerge) {
  EXPECT_EQ(Job::Parse("threads: 0", "a", "threads: 2").proto().threads(), 2);
  EXPECT_THAT(ErrorOfOverride("threads: 0"),
              StartsWith("-override:1: threads is 0"));
  EXPECT_THAT(ErrorOfOverride("thread: 1"),
              StartsWith("-override:1: unknown field"));
}

TEST(OverrideTest, ChangesEveryLayerOfAName) {
  const NetProto net = NetWith("name: 'data' store_conf { shape: 6 }");
  EXPECT_THAT(net.layer(0).store_conf().shape(), ElementsAre(6));
  EXPECT_THAT(net.layer(1).store_conf().shape(), ElementsAre(6));
  EXPECT_THAT(net.layer(1).store_conf().path(), ElementsAre("test.bin"));
}

TEST(OverrideTest, PhasesPickAmongLayersOfOneNameAndStayAsTheyAre) {
  const NetProto net =
      NetWith("name: 'data' include: kTest store_conf { batchsize: 1 }");
  EXPECT_THAT(net.layer(0).store_conf().batchsize(), ElementsAre(8));
  EXPECT_THAT(net.layer(1).store_conf().batchsize(), ElementsAre(1));
  EXPECT_THAT(net.layer(1).exclude(), ElementsAre(kTrain));
  EXPECT_THAT(net.layer(1).include(), IsEmpty());
}

TEST(OverrideTest, ReplacesThePhasesOfAUniqueLayer) {
  const Job job =
      Job::Parse(NetWithLayer("name: 'a' type: kReLU exclude: kTest"), "a",
                 NetWithLayer("name: 'a' include: kTest"));
  const LayerProto& layer = job.proto().neuralnet().layer(0);
  EXPECT_THAT(layer.include(), ElementsAre(kTest));
  EXPECT_THAT(layer.exclude(), IsEmpty());
}

TEST(OverrideTest, AddsALayerOnlyIfItHasAType) {
  const Job job = SampleJob(NetWithLayer("name: 'relu' type: kReLU"));
  EXPECT_EQ(job.proto().neuralnet().layer(3).type(), kReLU);
  EXPECT_EQ(job.Where(job.proto().neuralnet().layer(3)), "-override:1");
  EXPECT_THAT(job.warnings(), ElementsAre(HasSubstr("\"relu\" is added")));
  EXPECT_THAT(ErrorOfOverride(NetWithLayer("name: 'dence' partition_dim: 1")),
              HasSubstr("no layer \"dence\". Did you mean \"dense\"?"));
  EXPECT_THAT(ErrorOfOverride(NetWithLayer("partition_dim: 1")),
              HasSubstr("needs a name"));
}

TEST(OverrideTest, MatchesParamsByNameOrElseByPosition) {
  const LayerProto named =
      NetWith("name: 'dense' param { name: 'bias' lr_scale: 2 }").layer(2);
  ASSERT_EQ(named.param_size(), 2);
  EXPECT_EQ(named.param(0).lr_scale(), 1);
  EXPECT_EQ(named.param(1).lr_scale(), 2);
  const LayerProto unnamed =
      NetWith("name: 'dense' param { init { mean: 3 } }").layer(2);
  EXPECT_EQ(unnamed.param(0).init().mean(), 3);
  EXPECT_EQ(unnamed.param(0).init().std(), 0.5F);
  EXPECT_THAT(
      ErrorOfOverride(NetWithLayer("name: 'dense' param { name: 'bais' }")),
      HasSubstr("no param \"bais\". Did you mean \"bias\"?"));
}

}  // namespace
}  // namespace singa
