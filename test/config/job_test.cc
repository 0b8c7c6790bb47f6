// Reading a job and the settings, and what is derived from them.

#include "config/job.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <regex>
#include <string>
#include <utility>

#include "config/proto_text.h"
#include "config/sample_job.h"
#include "config/settings.h"
#include "config/topology.h"
#include "config/trainable.h"
#include "support/scratch_dir.h"

namespace singa {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

TEST(JobTest, KnowsWhereEachValueWasWrittenAfterAMove) {
  Job first = SampleJob();
  const Job job = std::move(first);
  const NetProto& net = job.proto().neuralnet();
  EXPECT_EQ(job.Where(job.proto().updater(), "momentum"), "job.conf:4");
  EXPECT_EQ(job.Where(job.proto().updater(), "delta"), "job.conf:3");
  EXPECT_EQ(job.Where(net.layer(0).store_conf(), "shape", 1), "job.conf:9");
  EXPECT_EQ(job.Where(net.layer(1).store_conf(), "shape", 1), "job.conf:12");
  EXPECT_EQ(job.Where(net.layer(2).param(1)), "job.conf:16");
  EXPECT_EQ(job.Where(job.proto().cluster(), "workspace"), "job.conf");
  EXPECT_THAT(job.warnings(), IsEmpty());
}

TEST(JobTest, AlgorithmDefaultsToBackPropagation) {
  EXPECT_EQ(SampleJob().proto().train_one_batch().alg(), kBP);
  EXPECT_EQ(
      SampleJob("train_one_batch { alg: kCD }").proto().train_one_batch().alg(),
      kCD);
}

TEST(JobTest, ReadsAByteOrderMarkAndAnyLineEnd) {
  ScratchDir dir;
  for (const char* line_end : {"\n", "\r\n", "\r"}) {
    const std::string path = dir.Write(
        "job.conf",
        "\xEF\xBB\xBF" + std::regex_replace(std::string(kSampleJob),
                                            std::regex("\n"), line_end));
    const Job job = Job::Load(path);
    EXPECT_EQ(job.proto().DebugString(), SampleJob().proto().DebugString());
    EXPECT_EQ(job.Where(job.proto().neuralnet().layer(2)), path + ":13");
  }
}

TEST(JobTest, AcceptsEveryFormOfTheTextFormat) {
  const Job job = Job::Parse(
      R"(name:'a\'b' "\303\251"step:0x10,test_steps: - 1;gpu:[0,-1] debug: t
         disp_freq: 07 updater: < type: 1 weight_decay: 1e-2f >
         neuralnet { layer: [{ name: "a" type: kReLU },
                             { name: "b" type: kCSVOutput
                               store_conf { separator: "\t" } }] })",
      "job.conf");
  EXPECT_EQ(job.proto().name(), "a'b\xC3\xA9");
  EXPECT_EQ(job.proto().step(), 16);
  EXPECT_EQ(job.proto().test_steps(), -1);
  EXPECT_EQ(job.proto().updater().weight_decay(), 0.01F);
  EXPECT_EQ(job.proto().neuralnet().layer(1).store_conf().separator(), "\t");
}

TEST(JobTest, RefusesWhatIsNotATextFile) {
  ScratchDir dir;
  const auto error_of = [](const std::string& path) {
    return InputErrorOf([&] { return Job::Load(path); });
  };
  ASSERT_EQ(mkfifo(dir.Path("fifo").c_str(), 0600), 0);
  EXPECT_THAT(error_of(dir.Path("fifo")), HasSubstr("pipe"));
  EXPECT_THAT(error_of(dir.Path()), HasSubstr("directory"));
  EXPECT_THAT(error_of(dir.Path("absent")), HasSubstr("No such file"));
  EXPECT_THAT(error_of(dir.Write("a", "")), HasSubstr("is empty"));
  EXPECT_THAT(error_of(dir.Write("b", std::string("\xFF\xFEn\0a\0", 6))),
              HasSubstr("UTF-16"));
  EXPECT_THAT(error_of(dir.Write("c", std::string(kMaxTextBytes + 1, ' '))),
              HasSubstr("limit for a configuration is 4.0 MiB"));
}

TEST(JobTest, WarnsOnceForEachFieldWithoutEffect) {
  const Job job = Job::Parse(R"(resume: true
      updater { type: kAdam momentum: 0.9 rmsprop_conf { rho: 0.9 } }
      neuralnet {
        layer { name: "a" type: kReLU share_src_blobs: true lrn_conf { local_size: 3 } }
        layer { name: "b" type: kReLU share_src_blobs: true }
        layer { name: "c" type: kPooling pooling_conf { pad: 1 pad_x: 0 } }
        layer { name: "d" user_type: "mine" dropout_conf { } }
      })",
                             "job.conf");
  EXPECT_THAT(
      job.warnings(),
      ::testing::UnorderedElementsAre(
          StartsWith("job.conf:1: resume has no effect"),
          "job.conf:2: momentum has no effect with type kAdam.",
          "job.conf:2: rmsprop_conf has no effect with type kAdam.",
          "job.conf:4: share_src_blobs has no effect and can be removed.",
          "job.conf:4: lrn_conf has no effect with type kReLU.",
          "job.conf:6: pad_x has no effect beside pad."));
}

TEST(JobTest, UpgradesOldLayerTypesButNamesThemAsWritten) {
  const Job job = Job::Parse(R"(neuralnet {
        layer { name: "a" type: kCudnnPool pooling_conf { pool: AVG } relu_conf {} }
        layer { name: "b" type: kCPooling pooling_conf { pool: AVG } }
        layer { name: "c" type: kCudnnPool
                pooling_conf { pool: AVG count_include_pad: true } }
        layer { name: "d" type: kCudnnSoftmaxLoss }
        layer { name: "e" type: kSoftmaxLoss }
      })",
                             "job.conf");
  const auto& layers = job.proto().neuralnet().layer();
  for (const int i : {0, 1, 2}) {
    EXPECT_EQ(layers[i].type(), kPooling);
    EXPECT_EQ(layers[i].pooling_conf().count_include_pad(), i != 0);
  }
  for (const int i : {3, 4}) {
    EXPECT_EQ(layers[i].type(), kSoftmaxLoss);
    EXPECT_EQ(layers[i].softmaxloss_conf().report_accuracy(), i != 3);
  }
  EXPECT_EQ(job.TypeName(layers[1]), "kCPooling");
  EXPECT_EQ(job.TypeName(layers[4]), "kSoftmaxLoss");
  EXPECT_THAT(job.warnings(),
              ::testing::ElementsAre(
                  "job.conf:2: relu_conf has no effect with type kCudnnPool."));
}

TEST(JobTest, WarnsOfFieldsThatLookAsIfTheyWorked) {
  const Job job = Job::Parse(R"(warmup_steps: 5 neuralnet {
        layer { name: "a" type: kImagePreprocess rgbimage_conf { meanfile: "m" } }
        layer { name: "b" type: kInnerProduct param { name: "w" } param { name: "b" }
                innerproduct_conf { num_output: 1 bias_term: false } }
        layer { name: "c" type: kCudnnConv
                convolution_conf { num_filters: 1 workspace_byte_limit: 9 } }
      })",
                             "job.conf");
  EXPECT_THAT(
      job.warnings(),
      ::testing::UnorderedElementsAre(
          HasSubstr("learning_rate.warmup_steps"),
          HasSubstr("store_conf.mean_file"),
          HasSubstr(
              ":4: bias_term is false, so the second param has no effect"),
          HasSubstr(":6: workspace_byte_limit has no effect")));
  EXPECT_THAT(
      SampleJob("warmup_steps: 5 cluster { nworker_groups: 2 }").warnings(),
      IsEmpty());
}

TEST(JobTest, WarnsOfOptionsThatOutputAndRecurrentLayersIgnore) {
  const Job job = Job::Parse(R"(train_one_batch { alg: kCD cd_conf { cd_k: 0 } }
      neuralnet { carry_state: true
        layer { name: "a" type: kCSVOutput store_conf { path: "a" separator: ";" } }
        layer { name: "b" type: kCharRNNOutput char_rnn_conf { batchsize: 2 } }
        layer { name: "c" type: kRBMVis rbm_conf { hdim: 2 gaussian: true } }
        layer { name: "d" type: kReLU srclayers: "c" shift: [0, 1] }
      })",
                             "job.conf");
  EXPECT_THAT(job.warnings(),
              ::testing::UnorderedElementsAre(
                  StartsWith("job.conf:1: cd_k is below 1"),
                  StartsWith("job.conf:2: carry_state has no effect without"),
                  "job.conf:3: separator has no effect with type kCSVOutput.",
                  StartsWith("job.conf:4: batchsize has no effect"),
                  StartsWith("job.conf:5: gaussian has no effect"),
                  StartsWith("job.conf:6: shift has more values than")));
}

TEST(JobTest, WarnsOfOptionsForOtherTypesThatShareTheBlock) {
  const Job job = Job::Parse(R"(neuralnet {
        layer { name: "a" type: kGroupNorm norm_conf { groups: 2 } }
        layer { name: "b" type: kLayerNorm norm_conf { groups: 2 epsilon: 0.1 } }
        layer { name: "c" type: kConvolution convolution_conf { num_filters: 2 output_pad: 1 } }
        layer { name: "d" type: kUpsample upsample_conf { align_corners: true } }
        layer { name: "e" type: kRecordInput store_conf { number_bins: 2 } }
      })",
                             "job.conf");
  EXPECT_THAT(
      job.warnings(),
      ::testing::ElementsAre(
          "job.conf:3: groups has no effect with type kLayerNorm.",
          "job.conf:4: output_pad has no effect with type kConvolution.",
          "job.conf:5: align_corners has no effect with method: kNearest.",
          "job.conf:6: number_bins has no effect with type kRecordInput."));
}

TEST(JobTest, KnowsTheOptionsOfRecurrentLayers) {
  const auto net = [](const std::string& layer) {
    return "neuralnet { carry_state: true layer { name: 'a' " + layer + " } }";
  };
  EXPECT_THAT(
      Job::Parse(net("type: kLSTM lstm_conf { dim_hidden: 3 }"), "job.conf")
          .warnings(),
      IsEmpty());
  EXPECT_THAT(ErrorOfJob(net("type: kLSTM gru_conf { dim_hidden: 3 }")),
              HasSubstr("needs lstm_conf"));
  EXPECT_THAT(ErrorOfJob(net("type: kLSTM lstm_conf { dim_hidden: 0 }")),
              HasSubstr("dim_hidden is 0 in lstm_conf"));
  EXPECT_THAT(ErrorOfJob(net("type: kCharRNN")),
              HasSubstr("needs char_rnn_conf"));
}

TEST(TrainableTest, NamesWhatIsMissing) {
  const auto error_of = [](std::string_view text) {
    const Job job = Job::Parse(text, "job.conf");
    return InputErrorOf([&] { CheckTrainable(job); });
  };
  EXPECT_EQ(error_of(kSampleJob), "no error");
  EXPECT_THAT(error_of("seed: 1"), HasSubstr("lacks train_steps"));
  EXPECT_THAT(error_of("test_steps: 1"), HasSubstr("Run it with -test"));
  EXPECT_THAT(error_of("train_steps: 1 step: 2"), HasSubstr("step is 2"));
  EXPECT_THAT(error_of("train_steps: 1"), HasSubstr("lacks an updater"));
  EXPECT_THAT(error_of("train_steps: 1\nupdater { type: kSGD }"),
              StartsWith("job.conf:2: updater lacks a learning_rate"));
}

Topology TopologyOf(const std::string& cluster) {
  return MakeTopology(Job::Parse("cluster { " + cluster + " }", "job.conf"));
}

TEST(TopologyTest, CountsWorkersAndProcesses) {
  EXPECT_EQ(TopologyOf("").workers(), 1);
  EXPECT_EQ(TopologyOf("nserver_groups: 0").processes(), 1);
  EXPECT_EQ(TopologyOf("nworkers_per_procs: 4").workers_per_process, 1);
  const std::string six =
      "nworker_groups: 3 nworkers_per_group: 2 nworkers_per_procs: 4 "
      "nservers_per_group: 3 ";
  EXPECT_EQ(TopologyOf(six).workers(), 6);
  EXPECT_EQ(TopologyOf(six).worker_processes(), 2);
  EXPECT_EQ(TopologyOf(six).processes(), 3);
  EXPECT_EQ(TopologyOf(six + "server_worker_separate: true").processes(), 5);
  EXPECT_EQ(TopologyOf(six + "worker_server_separate: true").processes(), 5);
}

// How the workers of a job keep their parameters in step.
std::string ExchangeOf(const std::string& gpus, const std::string& cluster) {
  const Topology topology = MakeTopology(Job::Parse(
      "gpu: [" + gpus + "] cluster { " + cluster + " }", "job.conf"));
  std::string text = topology.server_groups > 0 ? "servers" : "no servers";
  if (topology.gpu_servers) text += " on GPUs";
  if (topology.sharded) text += ", sharded";
  if (topology.shared_weights) text += ", shared";
  return text;
}

TEST(TopologyTest, OnlyOneGroupOnGpusNeedsNoServers) {
  const std::string two = "nworkers_per_group: 2 nworkers_per_procs: 2 ";
  EXPECT_EQ(ExchangeOf("0", ""), "no servers");
  EXPECT_EQ(ExchangeOf("3, 1", two), "no servers, sharded");
  EXPECT_EQ(ExchangeOf("0, 1, -1", two), "no servers, sharded");
  EXPECT_EQ(ExchangeOf("0", two), "servers on GPUs");
  EXPECT_EQ(ExchangeOf("0, -1", two), "servers");
  EXPECT_EQ(ExchangeOf("0, 1", "nworkers_per_group: 2"), "no servers, sharded");
  for (const char* field : {"bfloat16_wire: true", "nservers_per_group: 3"})
    EXPECT_EQ(ExchangeOf("0, 1", std::string("nworkers_per_group: 2 ") + field),
              "servers");
  EXPECT_EQ(ExchangeOf("0, 1", two + "server_worker_separate: true"),
            "servers");
  EXPECT_EQ(ExchangeOf("0", two + "nservers_per_group: 2"), "servers");
}

TEST(TopologyTest, GroupsShareWeightsOnlyOnOneDevice) {
  const std::string two = "nworker_groups: 2 nworkers_per_procs: 2 ";
  EXPECT_EQ(ExchangeOf("", two), "no servers, shared");
  EXPECT_EQ(ExchangeOf("1", two), "no servers, shared");
  EXPECT_EQ(ExchangeOf("1", two + "share_memory: false"), "servers on GPUs");
  EXPECT_EQ(ExchangeOf("0, 1", two), "servers on GPUs");
  EXPECT_EQ(ExchangeOf("0, -1", two), "servers");
  const std::string apart = two + "server_worker_separate: true";
  EXPECT_EQ(ExchangeOf("-1", apart), "servers, shared");
  EXPECT_EQ(ExchangeOf("0", apart), "servers");
}

TEST(TopologyTest, RefusesCountsThatDoNotFit) {
  const auto error_of = [](const std::string& cluster) {
    return InputErrorOf([&] { return TopologyOf(cluster); });
  };
  EXPECT_THAT(error_of("nserver_groups: 0 nworker_groups: 2"),
              HasSubstr("2 workers need at least 1"));
  EXPECT_THAT(error_of("nserver_groups: 2 nworker_groups: 3"),
              HasSubstr("must divide nworker_groups"));
  EXPECT_THAT(error_of("nworkers_per_group: 3 nworkers_per_procs: 2"),
              HasSubstr("multiple of the other"));
  EXPECT_THAT(error_of("nworker_groups: 65536 nworkers_per_group: 65536"),
              HasSubstr("4294967296 workers, but the limit is 65536"));
  EXPECT_THAT(
      error_of("server_worker_separate: true worker_server_separate: false"),
      HasSubstr("their values differ"));
}

TEST(SettingsTest, HoldsOnlyWhatIsWritten) {
  ScratchDir dir;
  const Settings settings = LoadSettings(dir.Write("a", R"(log_dir: "logs")"));
  EXPECT_EQ(settings.log_dir, "logs");
  EXPECT_FALSE(settings.zookeeper_host);
  const Settings shipped = LoadSettings("conf/singa.conf");
  EXPECT_FALSE(shipped.log_dir);
  EXPECT_FALSE(shipped.zookeeper_host);
}

TEST(SettingsTest, ExplainsMistakes) {
  ScratchDir dir;
  const auto error_of = [](const std::string& path) {
    return InputErrorOf([&] { return LoadSettings(path); });
  };
  EXPECT_THAT(error_of(dir.Path("absent")), HasSubstr("No such file"));
  EXPECT_THAT(error_of(dir.Write("a", R"(logdir: "x")")),
              HasSubstr(R"(Did you mean "log_dir"?)"));
  EXPECT_THAT(error_of(dir.Write("b", R"(log_dir: "")")),
              HasSubstr("b:1: log_dir is empty"));
}

}  // namespace
}  // namespace singa
