#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "proto/job.pb.h"
#include "support/scratch_dir.h"
#include "train/metrics/metrics_file.h"
#include "train/metrics/report.h"
#include "train/metrics/throughput.h"

namespace singa {
namespace {

using namespace std::chrono_literals;

MetricValue Loss(double value) { return {"loss", "Loss", value}; }
MetricValue Accuracy(double value) { return {"accuracy", "accuracy", value}; }

TEST(Report, SumsLossesAndPrefersAnAccuracyLayer) {
  Report report{kTest,
                0,
                {{"top5", {Loss(1.5), Accuracy(0.9)}},
                 {"other", {Loss(0.25), Accuracy(0.8)}}}};
  EXPECT_EQ(MetricsText(Summarize(report)),
            "Loss = 1.750000, accuracy = 0.900000");
  report.layers.push_back({"top1", {Accuracy(0.5)}});
  EXPECT_EQ(Summarize(report).Find("accuracy"), 0.5);
  EXPECT_EQ(MetricsText(report.layers.back()), "accuracy = 0.500000");
}

TEST(MetricsFile, CutsLaterAndTornLinesAndKeepsFullPrecision) {
  ScratchDir dir;
  const std::string path =
      dir.Write("metrics.jsonl",
                "{\"step\":1,\"time\":100}\n"
                "{\"step\":2,\"time\":900,\"phase\":\"test\"}\n"
                "{\"step\":3,\"time\":901,\"phase\":\"test\"}");
  EXPECT_TRUE(MetricsFile::HasTest(path, 2));
  EXPECT_FALSE(MetricsFile::HasTest(path, 3));
  MetricsFile(path, {2}, /*done=*/{kVal})
      .Append({kVal, 2, {{"loss", {Loss(0.1 + 0.2)}}}});

  std::vector<nlohmann::json> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);)
    lines.push_back(nlohmann::json::parse(line));
  ASSERT_EQ(lines.size(), 2);
  EXPECT_EQ(lines[1]["phase"], "validation");
  EXPECT_EQ(lines[1]["loss"].get<double>(), 0.1 + 0.2);
  EXPECT_GE(lines[1]["time"].get<double>(), 100);
}

TEST(Throughput, PausesCountInTheTimeLeftButNotInTheSpeed) {
  Throughput throughput(/*end_step=*/100, /*batch_size=*/64);
  const Throughput::Clock::time_point start;
  throughput.AddStep(48, start, start + 1s);
  throughput.AddStep(49, start + 3s, start + 4s);
  EXPECT_EQ(throughput.Text(), "64 samples/s, 1:40 left");
  EXPECT_EQ(throughput.Bar(55),
            "[#####.....]  50%  step 50/100, 64 samples/s, 1:40 left");
  EXPECT_EQ(throughput.Bar(10), " 50%  step");
}

}  // namespace
}  // namespace singa
