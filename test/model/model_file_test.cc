#include "model/model_file.h"

#include <gmock/gmock.h>

#include <cmath>
#include <fstream>
#include <iterator>
#include <numeric>

#include "model/checkpoint.h"
#include "proto/common.pb.h"
#include "support/input_error.h"
#include "support/scratch_dir.h"

namespace singa {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Arrays that count up from `start`.
class CountingArrays final : public ArrayReader {
 public:
  explicit CountingArrays(ArrayShapes arrays, float start = 0)
      : arrays_(std::move(arrays)), start_(start) {}

  [[nodiscard]] const ArrayShapes& arrays() const override { return arrays_; }
  void Read(const std::string& /*name*/, int64_t first,
            std::span<float> values) const override {
    std::iota(values.begin(), values.end(), start_ + static_cast<float>(first));
  }

 private:
  ArrayShapes arrays_;
  float start_;
};

TrainingState SomeState() {
  return {"kAdam",
          7,
          {{9, {{"train", {{"data", 72}}}}, {{"loss", "loss", 0.1 + 0.2, 16}}},
           {8, {}, {}}}};
}

std::vector<float> Values(const ModelFile& file, const std::string& name) {
  std::vector<float> values(CountValues(file.reader->arrays().at(name)));
  file.reader->Read(name, 0, values);
  return values;
}

template <typename T>
std::string Bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()),
          values.size() * sizeof(T)};
}

std::string Safetensors(const std::string& header, const std::string& data) {
  return Bytes<uint64_t>({header.size()}) + header + data;
}

class ModelFileTest : public testing::Test {
 protected:
  std::string SmallCheckpoint() {
    WriteCheckpoint(path_, CountingArrays({{"w", {2, 2}}, {"w:h", {2, 2}}}),
                    SomeState());
    std::ifstream file(path_, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }
  ModelFile Open(const std::string& bytes, const char* name = "model") {
    return ModelFile::Open(dir_.Write(name, bytes));
  }

  ScratchDir dir_;
  std::string path_ = dir_.Path("step9.safetensors");
};

TEST_F(ModelFileTest, CheckpointKeepsArraysOfManyChunksAndTheState) {
  const CountingArrays source({{"w", {300, 500}}, {"b", {3}}});
  WriteCheckpoint(path_, source, SomeState());
  const ModelFile file = ModelFile::Open(path_);
  EXPECT_EQ(file.state, SomeState());
  EXPECT_EQ(file.reader->arrays(), source.arrays());
  std::vector<float> wanted(150000);
  source.Read("w", 0, wanted);
  EXPECT_EQ(Values(file, "w"), wanted);
}

TEST_F(ModelFileTest, NonFiniteValueIsNeverWritten) {
  for (const float value : {NAN, INFINITY}) {
    EXPECT_THROW(WriteCheckpoint(path_, CountingArrays({{"w", {2}}}, value),
                                 SomeState()),
                 NotFiniteError);
  }
  EXPECT_TRUE(std::filesystem::is_empty(dir_.Path()));
}

TEST_F(ModelFileTest, EveryCutAndEveryChangedByteIsNoticed) {
  const std::string whole = SmallCheckpoint();
  for (size_t i = 0; i < whole.size(); ++i) {
    EXPECT_THROW(Open(whole.substr(0, i), "cut.safetensors"), DamagedFileError)
        << i;
    std::string changed = whole;
    changed[i] ^= 1;
    EXPECT_THROW(Open(changed), DamagedFileError) << i;
  }
  EXPECT_THROW(Open(whole + "x"), DamagedFileError);
}

TEST_F(ModelFileTest, TellsALaterVersionFromAFlippedBit) {
  std::string bytes = SmallCheckpoint();
  const std::string version = R"(format_version":")";
  bytes[bytes.find(version) + version.size()] = '3';
  EXPECT_THROW(Open(bytes),
               DamagedFileError);  // A known version's checksum fits.
  const std::string checksum = R"(checksum":")";
  bytes.replace(bytes.find(checksum) + checksum.size(), 16, 16, '0');
  const std::string message = InputErrorOf([&] { Open(bytes); });
  EXPECT_THAT(message, HasSubstr("format version 3"));
  EXPECT_THAT(message, testing::Not(HasSubstr("damaged")));
}

TEST_F(ModelFileTest, NullMetadataAndAShardIndexAreNoDamage) {
  const std::string header =
      R"({"__metadata__":null,"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}})";
  EXPECT_THAT(Values(Open(Safetensors(header, Bytes<float>({7}))), "w"),
              ElementsAre(7));
  EXPECT_THAT(InputErrorOf([&] { Open("{}", "model.safetensors.index.json"); }),
              HasSubstr("lists the shards"));
}

TEST_F(ModelFileTest, HostileHeadersAreDamage) {
  const auto entry = [](const std::string& shape, const std::string& offsets) {
    return R"("w":{"dtype":"F32","shape":)" + shape + R"(,"data_offsets":)" +
           offsets + "}";
  };
  for (const std::string& members : std::vector<std::string>{
           entry("[-1]", "[0,4]"), entry("[1.0]", "[0,4]"),
           entry("[4294967296,4294967296,1]", "[0,4]"), entry("[1]", "[4,0]"),
           entry("[1]", "[0]"), entry("[1]", "[4,8]"), entry("1", "[0,4]"),
           entry("[1]", "[0,18446744073709551615]"), entry("[1e999]", "[0,4]"),
           entry("[1]", "[0,4]") + "," + entry("[1]", "[0,4]"),
           entry(std::string(1000000, '['), "[0,4]"), R"("w":1)", R"("w":{})",
           R"("__metadata__":{"a":1})", R"("__metadata__":[])",
           "\"\xff\":{}"}) {
    EXPECT_THROW(Open(Safetensors("{" + members + "}", "1234")),
                 DamagedFileError)
        << members.substr(0, 80);
  }
  EXPECT_THROW(Open(Bytes<uint64_t>({UINT64_MAX}) + "{}", "a.safetensors"),
               DamagedFileError);
}

TEST_F(ModelFileTest, PlainSafetensorsConvertsFloatsAndRefusesIntegers) {
  const ModelFile file = Open(Safetensors(
      R"({"half":{"dtype":"F16","shape":[4],"data_offsets":[0,8]},
          "brain":{"dtype":"BF16","shape":[1],"data_offsets":[8,10]},
          "double":{"dtype":"F64","shape":[],"data_offsets":[10,18]},
          "count":{"dtype":"I64","shape":[],"data_offsets":[18,26]},
          "__metadata__":{"format":"pt"}})",
      Bytes<uint16_t>({0x3e00, 0xc000, 0x0001, 0x7c00, 0xc040}) +
          Bytes<double>({0.25, 0})));
  EXPECT_FALSE(file.state);
  EXPECT_THAT(Values(file, "half"), ElementsAre(1.5, -2, 0x1p-24, INFINITY));
  EXPECT_THAT(Values(file, "brain"), ElementsAre(-3));
  EXPECT_THAT(Values(file, "double"), ElementsAre(0.25));
  EXPECT_THAT(InputErrorOf([&] { Values(file, "count"); }), HasSubstr("I64"));
}

TEST_F(ModelFileTest, BlobProtosLoadOnlyWhenWhole) {
  BlobProtos message;
  for (const char* name : {"0#w", "b"}) {
    message.add_name(name);
    message.add_version(0);
    BlobProto& blob = *message.add_blob();
    blob.add_shape(1);
    blob.add_data(static_cast<float>(message.name_size()));
  }
  const std::string whole = message.SerializeAsString();
  EXPECT_THAT(Values(Open(whole), "w"), ElementsAre(1));
  EXPECT_THAT(Values(Open(whole), "b"), ElementsAre(2));
  for (size_t size = 1; size < whole.size(); ++size)
    EXPECT_THROW(Open(whole.substr(0, size)), DamagedFileError) << size;
  message.mutable_blob(0)->add_shape(5);
  EXPECT_THAT(InputErrorOf([&] { Open(message.SerializeAsString()); }),
              HasSubstr("(1, 5) but 1 values"));
}

}  // namespace
}  // namespace singa
