// Every net that cannot run is refused with its place, the value and a remedy.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "net/small_net.h"
#include "support/input_error.h"

namespace singa {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;

std::string Loss() {
  return LayerText("loss", "kSoftmaxLoss", {"out", "data"});
}

std::string DenseText(const std::string& name, const std::string& source,
                      int outputs, const std::string& rest = "") {
  return LayerText(name, "kInnerProduct", {source},
                   "innerproduct_conf { num_output: " +
                       std::to_string(outputs) + " } " + rest);
}

std::string ErrorOf(const std::string& layers,
                    const PlanRequest& request = RequestOf({4, 2, 6, 6})) {
  return InputErrorOf([&] {
    ParamTable table;
    MakePlan(JobOf(layers), request, table);
  });
}

std::string ErrorOfOne(const std::string& type, const std::string& rest,
                       const std::vector<std::string>& sources = {"data"}) {
  return ErrorOf(LayerText("out", type, sources, rest) + Loss());
}

TEST(NetErrorsTest, Wiring) {
  EXPECT_THAT(
      ErrorOfOne("kReLU", "", {"dta"}),
      ContainsRegex("job.conf:2: .*\"dta\" is not.*Did you mean \"data\""));
  EXPECT_THAT(ErrorOf(DenseText("out", "data", 3, "include: kTest") + Loss()),
              ContainsRegex("job.conf:3: .*\"out\" is not in the kTrain net"));
  EXPECT_THAT(ErrorOf(DenseText("out", "data", 3) +
                      DenseText("out", "data", 3) + Loss()),
              ContainsRegex("job.conf:3: .*already.*job.conf:2"));
  EXPECT_THAT(
      ErrorOf(Loss() + LayerText("out", "kAdd", {"data", "back"}) +
              LayerText("back", "kReLU", {"out"})),
      ContainsRegex("cycle: \"out\" reads \"back\", which reads \"out\""));
  EXPECT_THAT(ErrorOfOne("kReLU", "", {"out"}),
              ContainsRegex("cycle: \"out\" reads \"out\""));
  EXPECT_THAT(ErrorOfOne("kReLU", "", {"data", "data"}),
              ContainsRegex("2 srclayers, but kReLU takes 1"));
  EXPECT_THAT(ErrorOfOne("kEuclideanLoss", "", {"data", "data"}),
              ContainsRegex("has no output"));
  EXPECT_THAT(ErrorOf(DenseText("out", "data", 3)), ContainsRegex("no loss"));
  EXPECT_THAT(ErrorOf(DenseText("out", "data", 3) +
                      LayerText("loss", "kSoftmaxLoss", {"data", "out"})),
              ContainsRegex("List the scores first"));
  EXPECT_THAT(ErrorOfOne("kUserLayer", "user_type: 'mine'"),
              ContainsRegex("\"mine\" is not in this program"));
}

TEST(NetErrorsTest, Shapes) {
  EXPECT_THAT(
      ErrorOfOne("kConvolution",
                 "convolution_conf { num_filters: 2 kernel: 9 pad: 1 }"),
      ContainsRegex("kernel is 9 x 9.*only 8 x 8"));
  EXPECT_THAT(ErrorOfOne("kPooling", "pooling_conf { kernel: 2 pad: 2 }"),
              ContainsRegex("only padding"));
  EXPECT_THAT(ErrorOfOne("kImagePreprocess", "rgbimage_conf { cropsize: 7 }"),
              ContainsRegex("cropsize is 7 x 7"));
  EXPECT_THAT(ErrorOfOne("kSlice", "slice_conf { slice_dim: 2 num_slices: 4 }"),
              ContainsRegex("divisor of 6"));
  EXPECT_THAT(ErrorOfOne("kSlice", "slice_conf { slice_dim: 4 }"),
              ContainsRegex("slice_dim is 4.*to 3"));
  EXPECT_THAT(ErrorOfOne("kSlice", "slice_conf { num_slices: 2 }"),
              ContainsRegex("same batch size"));
  EXPECT_THAT(
      ErrorOfOne("kSoftmax", "softmax_conf { num_softmax_per_instance: 5 }"),
      ContainsRegex("divisor of 72"));
  const std::string flat = DenseText("flat", "data", 3);
  EXPECT_THAT(ErrorOf(flat + LayerText("out", "kPooling", {"flat"}) + Loss()),
              ContainsRegex("\\(4, 3\\), but kPooling needs images"));
  EXPECT_THAT(
      ErrorOf(flat + LayerText("out", "kAdd", {"flat", "data"}) + Loss()),
      ContainsRegex("\\(4, 3\\).*\\(4, 2, 6, 6\\)"));
  EXPECT_THAT(
      ErrorOf(flat + LayerText("out", "kConcate", {"flat", "data"}) + Loss()),
      ContainsRegex("differ only along"));
  EXPECT_THAT(
      ErrorOf(flat + LayerText("loss", "kEuclideanLoss", {"flat", "data"})),
      ContainsRegex("same number of values"));
  EXPECT_THAT(ErrorOf(flat + LayerText("loss", "kSoftmaxLoss", {"flat", "data"},
                                       "softmaxloss_conf { topk: 4 }")),
              ContainsRegex("at most 3"));
  EXPECT_THAT(
      ErrorOf(DenseText("out", "data", 100000000) + Loss()),
      ContainsRegex("\\(100000000, 72\\), above the limit of 2147483647"));
}

TEST(NetErrorsTest, ShortBatchesRejectAChangeOfBatchSize) {
  PlanRequest request = RequestOf({4, 6}, kTest);
  request.short_batches = true;
  EXPECT_THAT(ErrorOf(LayerText("out", "kConcate", {"data", "data"}) +
                          LayerText("loss", "kEuclideanLoss", {"out", "out"}),
                      request),
              ContainsRegex("batch of 4 into one of 8"));
}

TEST(NetErrorsTest, Params) {
  const std::string first =
      DenseText("first", "data", 3, "param { name: 'w1' }");
  const auto second = [&](const std::string& params) {
    return ErrorOf(first + DenseText("out", "first", 3, params) + Loss());
  };
  EXPECT_THAT(second("param { name: 'w1' }"),
              ContainsRegex("job.conf:3: .*\"first\" already has"));
  EXPECT_THAT(second("param { share_from: 'w_1' }"),
              ContainsRegex("Did you mean \"w1\""));
  EXPECT_THAT(second("param { share_from: 'w1' }"),
              ContainsRegex("\\(3, 3\\), but \"w1\" has shape \\(3, 72\\)"));
  EXPECT_THAT(second("param { name: 'w2' share_from: 'w2' }"),
              ContainsRegex("leads back"));
  EXPECT_THAT(second("param {} param {} param {}"), ContainsRegex("3 params"));
  EXPECT_THAT(ErrorOfOne("kBatchNorm", "param {}"),
              ContainsRegex("1 params, but batch norm"));
  EXPECT_THAT(ErrorOfOne("kReLU", "param {}"),
              ContainsRegex("kReLU has no parameters"));
}

TEST(NetParamsTest, TestLayerSharesSameNamedLayersParamsByPosition) {
  const Job job = JobOf(
      DenseText("fc", "data", 3,
                "include: kTrain param { name: 'w' } param {}") +
      DenseText("fc", "data", 3, "include: kTest param { name: 'other' }") +
      LayerText("out", "kBatchNorm", {"fc"}) + Loss());
  ParamTable table;
  MakePlan(job, RequestOf({4, 5}), table);
  EXPECT_THAT(MakePlan(job, RequestOf({7, 5}, kTest), table).layers[1].params,
              ElementsAre(0, 1));
  std::vector<std::string> names;
  for (const StoredParam& param : table) names.push_back(param.name);
  EXPECT_THAT(names, ElementsAre("w", "fc_bias", "out_weight", "out_bias",
                                 "out:running_mean", "out:running_variance"));
  EXPECT_THAT(InputErrorOf([&] {
                MakePlan(job, RequestOf({7, 6}, kTest), table);
              }),
              ContainsRegex("\\(3, 6\\) in the kTest net, but \\(3, 5\\)"));
}

}  // namespace
}  // namespace singa
