#include <sys/stat.h>

#include <chrono>
#include <numeric>
#include <set>

#include "data/loader/sample_order.h"
#include "data/loader_fixture.h"

namespace singa {
namespace {

std::vector<int64_t> Epoch(const SampleOrder& order, int64_t samples,
                           int64_t epoch) {
  std::vector<int64_t> records(samples);
  for (int64_t i = 0; i < samples; ++i)
    records[i] = order.RecordAt(epoch * samples + i);
  return records;
}

TEST(SampleOrderTest, EveryEpochHoldsEveryRecordOnce) {
  for (const int64_t samples : {1, 2, 3, 63, 64, 65, 1000, 4097}) {
    std::vector<int64_t> all(samples);
    std::iota(all.begin(), all.end(), 0);
    const SampleOrder order(5, samples, true, 100);
    for (const int64_t epoch : {0, 1, 1 << 30}) {
      std::vector<int64_t> records = Epoch(order, samples, epoch);
      std::sort(records.begin(), records.end());
      EXPECT_EQ(records, all);
    }
  }
}

TEST(SampleOrderTest, ShufflingIsUniform) {
  constexpr int kSamples = 5;
  constexpr int kEpochs = 10000;
  const SampleOrder order(1, kSamples, true, 0);
  std::set<std::vector<int64_t>> orders;
  std::vector<int> counts(size_t{kSamples} * kSamples);
  for (int epoch = 0; epoch < kEpochs; ++epoch) {
    const std::vector<int64_t> records = Epoch(order, kSamples, epoch);
    for (int i = 0; i < kSamples; ++i) ++counts[i * kSamples + records[i]];
    orders.insert(records);
  }
  EXPECT_EQ(orders.size(), 120);
  for (const int count : counts) EXPECT_NEAR(count, 2000, 160);  // 4 sigma.
}

TEST(SampleOrderTest, TheSkipCoversItsRangeAndWraps) {
  std::set<int64_t> starts;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    starts.insert(SampleOrder(seed, 10, false, 3).RecordAt(0));
    const SampleOrder far(seed, 10, false, INT32_MAX);
    EXPECT_EQ(far.RecordAt(13), (far.RecordAt(0) + 3) % 10);
  }
  EXPECT_THAT(starts, ElementsAre(0, 1, 2, 3));
}

class LoaderTest : public LoaderFixture {
 protected:
  // Record i has the label i and the value 10 i + 1.
  std::string Records(int count, const std::string& name = "a.bin") {
    std::string content;
    for (int i = 0; i < count; ++i)
      content += Entry(FloatRecord(i, {static_cast<float>(10 * i + 1)}));
    Write(name, content);
    return "path: '" + name + "' shape: 1 ";
  }
};
INSTANTIATE_TEST_SUITE_P(Limits, LoaderTest, MemoryLimits());

TEST_P(LoaderTest, WrapsRoundInFileOrder) {
  const auto loader = Open(Records(3) + "batchsize: 3 batchsize: 1");
  EXPECT_EQ(loader->batch_size(), 4);
  EXPECT_THAT(Copy(loader->Read(0).labels), ElementsAre(0, 1, 2, 0));
  EXPECT_THAT(Copy(loader->Read(4).values), ElementsAre(11, 21, 1, 11));
}

TEST_P(LoaderTest, APassIsInFileOrderAndPaddedWithZeros) {
  const auto loader = Open(Records(5) +
                           "batchsize: 3 shuffle: true random_skip: 9 "
                           "mean_value: 3 std_value: 2");
  EXPECT_THAT(Copy(loader->ReadPass(0).labels), ElementsAre(0, 1, 2));
  const Batch last = loader->ReadPass(1);
  EXPECT_EQ(last.samples, 2);
  EXPECT_THAT(Copy(last.values), ElementsAre(14, 19, 0));
  EXPECT_THAT(Copy(last.labels), ElementsAre(3, 4, 0));
}

TEST_P(LoaderTest, TheSeedAloneFixesTheOrder) {
  const std::string conf = "batchsize: 50 shuffle: true random_skip: 20";
  const auto loader = Open(Records(50) + conf);
  const std::vector<int32_t> first = Copy(loader->Read(0).labels);
  EXPECT_NE(Copy(loader->Read(50).labels), first);
  EXPECT_EQ(Copy(Open(Records(50, "b.bin") + conf)->Read(0).labels), first);
  EXPECT_NE(
      Copy(
          Open(Records(50, "c.bin") + conf, "kRecordInput", 1)->Read(0).labels),
      first);
}

TEST_P(LoaderTest, PrefetchingChangesNoBatch) {
  const std::string conf = Records(23) + "batchsize: 4 shuffle: true ";
  const auto plain = Open(conf + "prefetching: false");
  const auto ahead = Open(conf + "prefetching: true");
  for (const int64_t position : {0, 4, 8, 8, 12, 100, 104, 0, 3, 7}) {
    EXPECT_EQ(Copy(ahead->Read(position).values),
              Copy(plain->Read(position).values));
  }
  ahead->Read(0);  // Position 4 is on its way, which is not a pass's record 4.
  for (const int64_t index : {1, 2, 3, 4, 5, 0}) {
    EXPECT_EQ(Copy(ahead->ReadPass(index).labels),
              Copy(plain->ReadPass(index).labels));
  }
}

TEST_P(LoaderTest, PartsMakeUpTheWholeBatch) {
  const std::string conf =
      Records(23) + "batchsize: 7 shuffle: true random_skip: 5 std_value: 2 ";
  for (const char* prefetching : {"prefetching: false", "prefetching: true"}) {
    const auto whole = Open(conf + prefetching);
    for (const int workers : {1, 2, 3, 7}) {
      std::vector<std::unique_ptr<DataLoader>> parts(workers);
      for (int worker = 0; worker < workers; ++worker)
        parts[worker] = whole->Part(BatchPart::Of(7, worker, workers), 3);
      // Three batches apart, as announced, and then not.
      for (const int64_t position : {7, 28, 49, 56, 0}) {
        std::vector<float> values;
        std::vector<int32_t> labels;
        for (const auto& part : parts) {
          const Batch rows = part->Read(position);
          EXPECT_EQ(part->batch_size(), 7);
          EXPECT_EQ(rows.samples, std::ssize(rows.labels));
          values.insert(values.end(), rows.values.begin(), rows.values.end());
          labels.insert(labels.end(), rows.labels.begin(), rows.labels.end());
        }
        EXPECT_EQ(values, Copy(whole->Read(position).values));
        EXPECT_EQ(labels, Copy(whole->Read(position).labels));
      }
    }
  }
}

TEST_P(LoaderTest, TheEndOfAPassLeavesAPartShortOrEmpty) {
  const auto whole = Open(Records(9) + "batchsize: 6 prefetching: true");
  const auto middle = whole->Part(BatchPart::Of(6, 1, 3), 1);
  const auto last = whole->Part(BatchPart::Of(6, 2, 3), 1);
  EXPECT_THAT(Copy(last->ReadPass(0).labels), ElementsAre(4, 5));
  const Batch half = middle->ReadPass(1);
  EXPECT_EQ(half.samples, 1);
  EXPECT_THAT(Copy(half.values), ElementsAre(81, 0));
  const Batch none = last->ReadPass(1);
  EXPECT_EQ(none.samples, 0);
  EXPECT_THAT(Copy(none.values), ElementsAre(0, 0));
  EXPECT_THAT(Copy(none.labels), ElementsAre(0, 0));
}

TEST_P(LoaderTest, APartHoldsOnlyItsRowsAndOutlivesTheWhole) {
  const auto part = Open(Records(1000) + "batchsize: 6 prefetching: false")
                        ->Part(BatchPart::Of(6, 1, 2), 1);
  EXPECT_EQ(part->memory_bytes(), 3 * (sizeof(float) + sizeof(int32_t)));
  EXPECT_EQ(part->samples(), 1000);
  EXPECT_THAT(Copy(part->Read(996).labels), ElementsAre(999, 0, 1));
}

TEST_P(LoaderTest, OnlyASetInMemoryCountsAsMemory) {
  const auto loader = Open(Records(20000) + "batchsize: 2");
  EXPECT_THAT(Copy(loader->Read(19999).values), ElementsAre(199991, 1));
  if (OnDisk()) {
    EXPECT_LT(loader->memory_bytes(), 100);
  } else {
    EXPECT_GE(loader->memory_bytes(), std::filesystem::file_size("a.bin"));
  }
}

TEST_P(LoaderTest, AChangedFileIsAnErrorUnlessItIsInMemory) {
  for (const char* prefetching : {"prefetching: false", "prefetching: true"}) {
    for (const bool shrink : {false, true}) {
      const auto loader = Open(Records(9) + "batchsize: 2 " + prefetching);
      loader->Read(0);
      if (shrink) {
        std::filesystem::resize_file("a.bin", 10);
      } else {
        const auto written = std::filesystem::last_write_time("a.bin");
        Write("a.bin", std::string(std::filesystem::file_size("a.bin"), 'x'));
        std::filesystem::last_write_time("a.bin",
                                         written + std::chrono::seconds(1));
      }
      const std::string error = InputErrorOf([&] {
        loader->Read(2);  // This batch may have been prefetched in time.
        EXPECT_THAT(Copy(loader->Read(4).values), ElementsAre(41, 51));
      });
      EXPECT_THAT(error, HasSubstr(OnDisk() ? "changed while" : "no error"));
    }
  }
}

TEST_P(LoaderTest, OnlyALargeSetNeedsATemporaryFolder) {
  const std::string conf = Records(3) + "batchsize: 1";
  // The variable is set in a child process, to leave this process's alone.
  const auto open_without_folder = [&] {
    setenv("TMPDIR", "missing", 1);
    try {
      Open(conf);
      std::fputs("opened", stderr);
    } catch (const RunError& error) {
      std::fputs(error.what(), stderr);
    }
    std::_Exit(0);
  };
  EXPECT_EXIT(open_without_folder(), ::testing::ExitedWithCode(0),
              OnDisk() ? "temporary file in missing.*TMPDIR" : "opened");
}

TEST_P(LoaderTest, RefusesBadSettings) {
  const std::string records = Records(1);
  ASSERT_EQ(mkfifo("pipe", 0600), 0);
  const std::vector<std::pair<std::string, std::string>> cases = {
      {records, "batchsize"},
      {"batchsize: 1", "names no data file"},
      {"path: 'none' batchsize: 1", "job.conf:2: cannot open \"none\""},
      {"path: 'pipe' batchsize: 1", "is a pipe"},
      {"path: '.' backend: 'idx' batchsize: 1", "is a directory"},
      {"path: '/usr/share/datasets/fashion-mnist/none' batchsize: 1",
       "dataset-fashion-mnist"},
      {records + "batchsize: 1 backend: 'hdfsfile'", "kvfile"},
      {records + "batchsize: 1 backend: 'kvfiel'", "Did you mean \"kvfile\""},
      {records + "batchsize: 1 backend: 'textfile'", "type kCSVInput"},
      {records + "batchsize: 1 backend: 'kvfile' label_path: 'y'",
       "is for backend \"idx\""},
      {records + "batchsize: 1 std_value: 0", "std_value"},
      {records + "batchsize: 100000 shape: 100000", "2147483647"},
  };
  for (const auto& [conf, message] : cases)
    EXPECT_THAT(OpenError(conf), HasSubstr(message));
}

}  // namespace
}  // namespace singa
