// kShardData, kLMDBData and the mean image.

#include <lmdb.h>
#include <unistd.h>

#include <cmath>
#include <random>
#include <utility>

#include "data/loader_fixture.h"
#include "data/records/mean_image.h"

namespace singa {
namespace {

namespace fs = std::filesystem;
using ::testing::AnyOf;
using ::testing::IsEmpty;
using ::testing::StartsWith;

using Entries = std::vector<std::pair<std::string, std::string>>;

void WriteLmdb(const Entries& entries) {
  fs::remove_all("db");
  fs::create_directory("db");
  MDB_env* env = nullptr;
  MDB_txn* transaction = nullptr;
  MDB_dbi database = 0;
  ASSERT_EQ(mdb_env_create(&env), 0);
  ASSERT_EQ(mdb_env_set_mapsize(env, size_t{64} << 20), 0);
  ASSERT_EQ(mdb_env_open(env, "db", MDB_NOLOCK | MDB_NOSYNC, 0644), 0);
  ASSERT_EQ(mdb_txn_begin(env, nullptr, 0, &transaction), 0);
  ASSERT_EQ(mdb_dbi_open(transaction, nullptr, 0, &database), 0);
  for (auto [name, bytes] : entries) {
    MDB_val key{name.size(), name.data()};
    MDB_val value{bytes.size(), bytes.data()};
    ASSERT_EQ(mdb_put(transaction, database, &key, &value, 0), 0);
  }
  ASSERT_EQ(mdb_txn_commit(transaction), 0);
  mdb_env_close(env);
}

CaffeDatum Datum(int label, int height, const std::string& pixels) {
  CaffeDatum datum;
  datum.set_channels(1);
  datum.set_height(height);
  datum.set_width(static_cast<int>(pixels.size()) / height);
  datum.set_data(pixels);
  datum.set_label(label);
  return datum;
}

// Record i has label i, and every pixel is i modulo 256.
Entries Numbered(int count, int pixels) {
  Entries entries;
  for (int i = count - 1; i >= 0; --i) {
    entries.emplace_back(std::to_string(10'000 + i),
                         Datum(i, 1, std::string(pixels, static_cast<char>(i)))
                             .SerializeAsString());
  }
  return entries;
}

std::string ShardEntry(int label, const std::vector<int>& shape,
                       const std::string& pixels,
                       const std::vector<float>& floats = {}) {
  Record record;
  RecordProto& image = *record.mutable_image();
  image.set_label(label);
  image.mutable_shape()->Add(shape.begin(), shape.end());
  image.set_pixel(pixels);
  image.mutable_data()->Add(floats.begin(), floats.end());
  return Entry(record.SerializeAsString());
}

class ImagesTest : public LoaderFixture {
 protected:
  std::unique_ptr<DataLoader> OpenLmdb(
      const std::string& conf = "batchsize: 2") {
    return OpenLayer(
        "layer { name: 'data' type: kLMDBData lmdbdata_conf { path: 'db' " +
        conf + " } }");
  }
  std::string LmdbError() {
    return InputErrorOf([&] { OpenLmdb(); });
  }

  std::unique_ptr<DataLoader> OpenShard(const std::string& path) {
    return OpenLayer(
        "layer { name: 'data' type: kShardData sharddata_conf { path: '" +
        path + "' batchsize: 3 } }");
  }
  std::string ShardError(const std::string& contents) {
    Write("shard", contents);
    return InputErrorOf([&] { OpenShard("shard"); });
  }

  std::vector<float> Mean(const std::string& path, const Shape& shape) {
    const Job& job =
        JobOf("layer { name: 'a' type: kRGBImage rgbimage_conf { meanfile: '" +
              path + "' } }");
    return ReadMeanImage(job, job.proto().neuralnet().layer(0), shape);
  }
  std::string MeanError(const std::string& path, const Shape& shape) {
    return InputErrorOf([&] { Mean(path, shape); });
  }
};

INSTANTIATE_TEST_SUITE_P(Memory, ImagesTest, MemoryLimits());

TEST_P(ImagesTest, ReadsAShardOrItsFolder) {
  fs::create_directory("folder");
  Write("folder/shard.dat", ShardEntry(4, {1, 2}, "\x01\xff", {7, 7}) +
                                ShardEntry(5, {1, 1, 2}, "", {0.5, -2}));
  for (const char* path : {"folder", "folder/shard.dat"}) {
    const auto loader = OpenShard(path);
    EXPECT_THAT(loader->sample_shape(), ElementsAre(1, 1, 2));
    const Batch batch = loader->Read(0);
    EXPECT_THAT(Copy(batch.values), ElementsAre(1, 255, 0.5, -2, 1, 255));
    EXPECT_THAT(Copy(batch.labels), ElementsAre(4, 5, 4));
    EXPECT_THAT(InputErrorOf([&] { loader->CheckLabels(5, "loss"); }),
                StartsWith("job.conf:2: folder/shard.dat, record 2: label 5"));
  }
}

TEST_P(ImagesTest, RefusesABadShard) {
  const std::string good = ShardEntry(0, {2, 1}, "ab");
  EXPECT_THAT(ShardError(good + ShardEntry(0, {1, 2}, "ab")),
              StartsWith("job.conf:2: shard, record 2: its shape is (1, 1, 2), "
                         "but that of record 1 is (1, 2, 1)"));
  for (const std::vector<int>& shape :
       {std::vector{3}, {-1, -2}, {1, 1, 1, 2}}) {
    EXPECT_THAT(ShardError(ShardEntry(0, shape, "ab")),
                HasSubstr("height and width of its 2 values"));
  }
  EXPECT_THAT(ShardError(ShardEntry(0, {}, "", {NAN})), HasSubstr("is nan"));
  EXPECT_THAT(ShardError(good + good.substr(0, 25)), HasSubstr("cut off"));
  EXPECT_THAT(ShardError(Entry(PixelRecord(1, "ab"))),
              HasSubstr("needs type: kRecordInput"));
  Write("shard", good);
  EXPECT_THAT(OpenError("path: 'shard' shape: 2 batchsize: 1"),
              HasSubstr("needs type: kShardData"));
}

TEST_P(ImagesTest, ReadsAnLmdbInKeyOrderAndWritesNothing) {
  CaffeDatum floats = Datum(-1, 2, "xy");
  floats.clear_data();
  floats.add_float_data(0.25);
  floats.add_float_data(-3);
  WriteLmdb({{"b", Datum(300, 2, "\x01\xff").SerializeAsString()},
             {"a", floats.SerializeAsString()}});
  const auto loader = OpenLmdb("batchsize: 3");
  EXPECT_THAT(loader->sample_shape(), ElementsAre(1, 2, 1));
  const Batch batch = loader->Read(0);
  EXPECT_THAT(Copy(batch.values), ElementsAre(0.25, -3, 1, 255, 0.25, -3));
  EXPECT_THAT(Copy(batch.labels), ElementsAre(-1, 300, -1));
  EXPECT_EQ(OpenLmdb()->samples(), 2);
  EXPECT_EQ(std::distance(fs::directory_iterator("db"), {}), 1);
}

TEST_P(ImagesTest, ReadsAnLmdbOfManyPagesFromASkippedStart) {
  for (const auto& [count, pixels] : {std::pair(4000, 30), {40, 20'000}}) {
    WriteLmdb(Numbered(count, pixels));
    const auto loader = OpenLmdb("batchsize: 1 random_skip: 1000000");
    ASSERT_EQ(loader->samples(), count);
    const int skip = loader->Read(0).labels[0];
    EXPECT_NE(skip, 0);
    for (int i = 0; i < count; i += 7) {
      const Batch batch = loader->Read(i);
      ASSERT_EQ(batch.labels[0], (i + skip) % count);
      ASSERT_EQ(Copy(batch.values),
                std::vector<float>(pixels, batch.labels[0] % 256));
    }
  }
}

TEST_P(ImagesTest, RefusesBadEntriesInAnLmdb) {
  CaffeDatum datum = Datum(0, 1, "JPEG");
  datum.set_encoded(true);
  // The first of more entries than a pipe holds.
  Entries entries = Numbered(4000, 4);
  entries.emplace_back("0", datum.SerializeAsString());
  WriteLmdb(entries);
  EXPECT_THAT(LmdbError(), StartsWith("job.conf:2: db/data.mdb, record 1: it "
                                      "is an encoded image"));
  for (const char* value : {"", "some text"}) {
    WriteLmdb({{"a", value}});
    EXPECT_THAT(LmdbError(), HasSubstr("not a Caffe Datum"));
  }
  WriteLmdb({});
  EXPECT_THAT(LmdbError(), HasSubstr("has no entries"));

  datum.clear_encoded();
  datum.clear_label();
  WriteLmdb({{"a", datum.SerializeAsString()}});
  EXPECT_EQ(InputErrorOf([&] { OpenLmdb()->CheckLabels(2, "loss"); }),
            "job.conf:2: layer \"loss\" needs labels, but db gives none; set "
            "`label` in each record");
  EXPECT_THAT(InputErrorOf([&] { OpenLmdb("batchsize: 2000000000"); }),
              HasSubstr("a tensor may hold"));
  EXPECT_THAT(OpenError("path: 'db' batchsize: 1"),
              HasSubstr("needs type: kLMDBData"));
}

TEST_P(ImagesTest, ReadsAnLmdbThatLacksOnlyFreePages) {
  WriteLmdb(Numbered(3, 4));
  std::string contents = Contents("db/data.mdb");
  // The number of the last page, in both meta pages.
  for (const size_t at : {136, 4096 + 136}) contents[at] += 9;
  Write("db/data.mdb", contents);
  EXPECT_EQ(OpenLmdb()->samples(), 3);
}

TEST_P(ImagesTest, RefusesWhatIsNoWholeLmdb) {
  EXPECT_THAT(LmdbError(), HasSubstr("cannot open \"db\""));
  WriteLmdb(Numbered(300, 100));
  const std::string whole = Contents("db/data.mdb");
  for (const size_t size : {size_t{30}, size_t{4096}, size_t{8192},
                            whole.size() / 2, whole.size() - 1}) {
    Write("db/data.mdb", whole.substr(0, size));
    EXPECT_THAT(LmdbError(), HasSubstr("cut off")) << size;
  }
  Write("db/data.mdb", "");
  EXPECT_THAT(LmdbError(), HasSubstr("is empty"));
  Write("db/data.mdb", "1,2,3\n");
  EXPECT_THAT(LmdbError(), HasSubstr("is not an LMDB database"));
  Write("db/data.mdb", Gzip(whole));
  EXPECT_THAT(LmdbError(), HasSubstr("unpack it"));
  fs::rename("db/data.mdb", "db/CURRENT");
  EXPECT_THAT(LmdbError(), HasSubstr("LevelDB"));
}

// liblmdb aborts or faults on many of these damaged files.
TEST_P(ImagesTest, SurvivesADamagedPageOfAnLmdb) {
  WriteLmdb(Numbered(200, 100));
  const std::string whole = Contents("db/data.mdb");
  const size_t page = sysconf(_SC_PAGESIZE);
  std::mt19937 random(1);
  for (size_t start = 0; start < whole.size(); start += page) {
    for (const size_t kept : {0, 12, 24, 40}) {
      for (const bool zeros : {true, false}) {
        std::string damaged = whole;
        for (size_t i = start + kept; i < start + page; ++i)
          damaged[i] = static_cast<char>(zeros ? 0 : random());
        Write("db/data.mdb", damaged);
        // The first page is an older header, most of which is never read.
        const std::string error =
            InputErrorOf([&] { EXPECT_EQ(OpenLmdb()->samples(), 200); });
        EXPECT_THAT(error, AnyOf(HasSubstr("db/data.mdb"),
                                 start == 0 ? "no error" : ""))
            << start << " " << kept;
      }
    }
  }
}

TEST_P(ImagesTest, ReadsAMeanOfEitherKind) {
  CaffeBlob blob;
  blob.set_channels(2);
  blob.set_height(1);
  blob.set_width(1);
  blob.add_data(1.5);
  blob.add_data(2.5);
  Write("mean.binaryproto", blob.SerializeAsString());
  Write("mean", FloatRecord(0, {3, 4}));
  EXPECT_THAT(Mean("mean.binaryproto", {2, 1, 1}), ElementsAre(1.5, 2.5));
  EXPECT_THAT(Mean("mean", {2, 1, 1}), ElementsAre(3, 4));
  EXPECT_THAT(Mean("", {2, 1, 1}), IsEmpty());

  EXPECT_THAT(MeanError("mean", {3, 1, 1}),
              StartsWith("job.conf:2: the meanfile mean has 2 values, but the "
                         "images have 3 in shape (3, 1, 1)"));
  EXPECT_THAT(MeanError("mean.binaryproto", {1, 1, 2}),
              HasSubstr("2 values in shape (2, 1, 1)"));
  EXPECT_THAT(MeanError("none", {1, 1, 1}), HasSubstr("cannot open"));
  Write("mean", blob.SerializeAsString());
  EXPECT_THAT(MeanError("mean", {2, 1, 1}), HasSubstr("\"binaryproto\""));
  Write("mean", Entry(FloatRecord(0, {3, 4})));
  EXPECT_THAT(Mean("mean", {2, 1, 1}), ElementsAre(3, 4));  // As -mean writes.
  Write("mean", FloatRecord(0, {3, INFINITY}));
  EXPECT_THAT(MeanError("mean", {2, 1, 1}), HasSubstr("value 2 of the"));
}

}  // namespace
}  // namespace singa
