// Writes data files, and opens them through a job.

#ifndef SINGA_TEST_DATA_LOADER_FIXTURE_H_
#define SINGA_TEST_DATA_LOADER_FIXTURE_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <zlib.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "data/loader/data_loader.h"
#include "proto/common.pb.h"
#include "proto/job.pb.h"
#include "support/input_error.h"
#include "support/scratch_dir.h"

namespace singa {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <typename T>
std::vector<T> Copy(std::span<const T> values) {
  return {values.begin(), values.end()};
}

template <typename T>
std::string LittleEndian(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

template <typename T>
std::string BigEndian(const std::vector<T>& values) {
  std::string bytes;
  for (const T value : values) {
    const std::string little = LittleEndian(value);
    bytes.append(little.rbegin(), little.rend());
  }
  return bytes;
}

template <typename T>
std::string Idx(char type, const std::vector<uint32_t>& sizes,
                const std::vector<T>& values) {
  return std::string{0, 0, type, static_cast<char>(sizes.size())} +
         BigEndian(sizes) + BigEndian(values);
}

inline std::string Entry(const std::string& value,
                         const std::string& key = "key") {
  return LittleEndian<uint64_t>(key.size()) + key +
         LittleEndian<uint64_t>(value.size()) + value;
}

inline std::string FloatRecord(int label, const std::vector<float>& values) {
  RecordProto record;
  record.set_label(label);
  record.mutable_data()->Add(values.begin(), values.end());
  return record.SerializeAsString();
}

inline std::string PixelRecord(int label, const std::string& pixels) {
  RecordProto record;
  record.set_label(label);
  record.set_pixel(pixels);
  return record.SerializeAsString();
}

inline std::string Gzip(std::string plain) {
  z_stream zlib{};
  deflateInit2(&zlib, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&zlib, plain.size()), '\0');
  zlib.next_in = reinterpret_cast<Bytef*>(plain.data());
  zlib.avail_in = plain.size();
  zlib.next_out = reinterpret_cast<Bytef*>(packed.data());
  zlib.avail_out = packed.size();
  EXPECT_EQ(deflate(&zlib, Z_FINISH), Z_STREAM_END);
  packed.resize(zlib.total_out);
  deflateEnd(&zlib);
  return packed;
}

// Runs each test in a scratch folder. The parameter is the memory limit, so
// that each test runs on data in memory and on disk.
class LoaderFixture : public ::testing::TestWithParam<int64_t> {
 protected:
  LoaderFixture() { std::filesystem::current_path(dir_.Path()); }
  ~LoaderFixture() override { std::filesystem::current_path(home_); }

  static bool OnDisk() { return GetParam() == 0; }

  void Write(std::string_view name, std::string_view content) {
    dir_.Write(name, content);
  }

  // `store_conf` is on line 2 of the job.
  std::unique_ptr<DataLoader> Open(const std::string& store_conf,
                                   const std::string& type = "kRecordInput",
                                   int seed = 0) {
    const Job& job = jobs_.emplace_back(
        Job::Parse("seed: " + std::to_string(seed) +
                       " neuralnet { layer { name: 'data' type: " + type +
                       "\nstore_conf { " + store_conf + " } } }",
                   "job.conf"));
    return DataLoader::Open(job, job.proto().neuralnet().layer(0),
                            {.memory_limit = GetParam()});
  }

  // `layers` start on line 2 of the job.
  const Job& JobOf(const std::string& layers, const std::string& rest = "") {
    return jobs_.emplace_back(
        Job::Parse(rest + " neuralnet {\n" + layers + "}", "job.conf"));
  }

  std::unique_ptr<DataLoader> OpenLayer(const std::string& layers,
                                        int index = 0) {
    const Job& job = JobOf(layers);
    return DataLoader::Open(job, job.proto().neuralnet().layer(index),
                            {.memory_limit = GetParam()});
  }

  static std::string Contents(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  std::string OpenError(const std::string& store_conf,
                        const std::string& type = "kRecordInput") {
    return InputErrorOf([&] { Open(store_conf, type); });
  }

 private:
  std::filesystem::path home_ = std::filesystem::current_path();
  ScratchDir dir_;
  std::deque<Job> jobs_;
};

inline auto MemoryLimits() {
  return ::testing::Values(DataLoader::kMemoryLimit, int64_t{0});
}

}  // namespace singa

#endif  // SINGA_TEST_DATA_LOADER_FIXTURE_H_
