// The files of kCSVOutput and kRecordOutput.

#include "data/records/sample_writer.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "data/loader_fixture.h"

namespace singa {
namespace {

namespace fs = std::filesystem;
using Labels = std::vector<int32_t>;
using Values = std::vector<float>;

class SampleWriterTest : public LoaderFixture {
 protected:
  SampleWriter Writer(const std::string& type, const std::string& conf,
                      bool resumed = false) {
    const Job& job = JobOf(
        "layer { name: 'out' type: " + type + " store_conf { " + conf + R"( } }
        layer { name: 'in' type: kCSVInput store_conf { path: 'in.csv' } }
        layer { name: 'old' type: kShardData
                sharddata_conf { path: '.' batchsize: 1 } })",
        "checkpoint_path: 'model' cluster { workspace: 'work/space/' }");
    return {job, job.proto().neuralnet().layer(0), resumed};
  }

  std::string PathError(const std::string& path) {
    return InputErrorOf([&] { Writer("kCSVOutput", "path: '" + path + "'"); });
  }
};

INSTANTIATE_TEST_SUITE_P(Memory, SampleWriterTest,
                         ::testing::Values(DataLoader::kMemoryLimit));

TEST_P(SampleWriterTest, ReplacesAFileOnlyAtTheFirstWrite) {
  Write("out", "an earlier and much longer result\n");
  SampleWriter writer = Writer("kCSVOutput", "path: 'out'");
  EXPECT_EQ(Contents("out"), "an earlier and much longer result\n");
  writer.Write(Values{0.5, -2}, 2, Labels{7});
  EXPECT_EQ(Contents("out"), "7,0.500000,-2.000000\n");
  writer.Write(Values{1, 2}, 1, {});
  EXPECT_EQ(Contents("out"), "7,0.500000,-2.000000\n1.000000\n2.000000\n");
}

TEST_P(SampleWriterTest, WhatIsWrittenReadsBack) {
  struct Format {
    std::string kind;
    std::string backend;
  };
  for (const Format& format : {Format{"kCSV", ""},
                               {"kCSV", "backend: 'textfile'"},
                               {"kCSV", "backend: 'kvfile'"},
                               {"kRecord", ""},
                               {"kRecord", "backend: 'kvfile'"}}) {
    const std::string conf = "path: 'out' " + format.backend;
    Writer(format.kind + "Output", conf)
        .Write(Values{1, -0.25, 3e30F, 0}, 2, Labels{0, 9});
    const auto loader =
        Open(conf + " shape: 2 batchsize: 2", format.kind + "Input");
    ASSERT_EQ(loader->samples(), 2);
    EXPECT_THAT(Copy(loader->Read(0).values), ElementsAre(1, -0.25, 3e30F, 0));
    EXPECT_THAT(Copy(loader->Read(0).labels), ElementsAre(0, 9));
  }
  Writer("kRecordOutput", "path: 'out'").Write(Values{1}, 1, {});
  EXPECT_FALSE(Open("path: 'out' batchsize: 1")->has_labels());
}

TEST_P(SampleWriterTest, AResumedRunAddsToTheWholeSamples) {
  Write("lines", "1.000000\n" + std::string(5000, '2'));
  Writer("kCSVOutput", "path: 'lines'", true).Write(Values{3}, 1, {});
  EXPECT_EQ(Contents("lines"), "1.000000\n3.000000\n");

  const auto entry = [](int i) {
    return Entry(FloatRecord(i, {1}), std::to_string(i));
  };
  Writer("kRecordOutput", "path: 'out'", true).Write(Values{1}, 1, Labels{0});
  ASSERT_EQ(Contents("out"), entry(0));
  for (size_t part = 0; part < entry(1).size(); ++part) {
    Write("out", entry(0) + entry(1).substr(0, part));
    SampleWriter writer = Writer("kRecordOutput", "path: 'out'", true);
    writer.Write(Values{1, 1}, 1, Labels{1, 2});
    writer.Write(Values{1}, 1, Labels{3});
    EXPECT_EQ(Contents("out"), entry(0) + entry(1) + entry(2) + entry(3));
  }
}

TEST_P(SampleWriterTest, MayWriteInAWorkspaceThatIsNotThereYet) {
  SampleWriter writer = Writer("kCSVOutput", "path: 'work/space/out'");
  EXPECT_FALSE(fs::exists("work"));
  writer.Write(Values{1}, 1, {});
  EXPECT_EQ(Contents("work/space/out"), "1.000000\n");
}

TEST_P(SampleWriterTest, RefusesAFileThatItCannotOrMustNotWrite) {
  Write("in.csv", "0,1\n");
  fs::create_symlink("in.csv", "link");
  fs::create_hard_link("in.csv", "twin");
  for (const char* path : {"in.csv", "./in.csv", "link", "twin"})
    EXPECT_THAT(PathError(path), HasSubstr("of layer \"in\" (job.conf:3)"));
  EXPECT_THAT(PathError("shard.dat"), HasSubstr("of layer \"old\""));
  EXPECT_THAT(PathError("model"), HasSubstr("a checkpoint_path"));
  EXPECT_THAT(PathError("job.conf"), HasSubstr("the job file"));
  fs::create_directory("checkpoint");
  for (const char* path : {"checkpoint/step9-worker0", "best.safetensors"})
    EXPECT_THAT(PathError(path), HasSubstr("name of a checkpoint"));
  EXPECT_THAT(PathError("metrics.jsonl"), HasSubstr("a run's metrics"));

  ASSERT_EQ(mkfifo("pipe", 0600), 0);
  EXPECT_THAT(PathError("pipe"), HasSubstr("a pipe or device"));
  EXPECT_THAT(PathError("."), HasSubstr("a directory"));
  EXPECT_THAT(PathError("in.csv/out"), HasSubstr("Not a directory"));
  EXPECT_THAT(PathError("~/out"), HasSubstr("~ is not expanded"));
  EXPECT_EQ(PathError("none/out"),
            "job.conf:2: layer \"out\" cannot write none/out: there is no "
            "folder none; create it");
  for (const char* conf : {"", "path: ''", "path: ['a', 'b']"}) {
    EXPECT_THAT(InputErrorOf([&] { Writer("kCSVOutput", conf); }),
                HasSubstr("writes one file"));
  }
  EXPECT_THAT(InputErrorOf([&] {
                Writer("kRecordOutput", "path: 'a' backend: 'textfile'");
              }),
              HasSubstr("cannot write backend \"textfile\"; use \"kvfile\""));
}

TEST_P(SampleWriterTest, AFailedWriteLeavesOnlyWholeBatches) {
  SampleWriter writer = Writer("kCSVOutput", "path: 'out'");
  writer.Write(Values{1}, 1, {});
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small{20, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  std::string message;
  try {
    writer.Write(Values{2, 3}, 1, {});
  } catch (const RunError& error) {
    message = error.what();
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(message, HasSubstr("cannot write \"out\": File too large"));
  EXPECT_EQ(Contents("out"), "1.000000\n");
}

}  // namespace
}  // namespace singa
