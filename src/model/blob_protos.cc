#include "model/blob_protos.h"

#include <fmt/format.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <exception>
#include <map>
#include <string>

#include "model/message_file.h"
#include "proto/common.pb.h"

namespace singa {
namespace {

// Passes a file to protobuf's parser, which must not see an exception.
class FileStream final : public google::protobuf::io::CopyingInputStream {
 public:
  explicit FileStream(const InputFile& file) : file_(file) {}

  int Read(void* buffer, int size) override {
    const int64_t count = std::min<int64_t>(size, file_.size() - offset_);
    try {
      file_.ReadAt(offset_, std::span(static_cast<std::byte*>(buffer), count));
    } catch (const std::runtime_error&) {
      failure_ = std::current_exception();
      return -1;
    }
    offset_ += count;
    return static_cast<int>(count);
  }

  void RethrowFailure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  const InputFile& file_;
  int64_t offset_ = 0;
  std::exception_ptr failure_;
};

BlobProtos Parse(const InputFile& file) {
  BlobProtos message;
  FileStream stream(file);
  google::protobuf::io::CopyingInputStreamAdaptor adaptor(&stream);
  const bool parsed =
      file.size() < INT32_MAX && message.ParseFromZeroCopyStream(&adaptor);
  stream.RethrowFailure();
  // Protobuf skips fields that it does not know, so other files can parse too.
  if (!parsed || (file.size() > 0 && message.name().empty())) {
    throw DamagedFileError(file.path(),
                           "it is neither a safetensors file nor a whole "
                           "checkpoint of SINGA 0.3");
  }
  if (message.name_size() != message.blob_size()) {
    throw DamagedFileError(
        file.path(), fmt::format("it has {} names but {} arrays",
                                 message.name_size(), message.blob_size()));
  }
  return message;
}

class BlobProtosReader final : public ArrayReader {
 public:
  explicit BlobProtosReader(const InputFile& file) : message_(Parse(file)) {
    for (int i = 0; i < message_.name_size(); ++i) {
      std::string name = message_.name(i);
      if (name.starts_with("0#")) name.erase(0, 2);
      const BlobProto& blob = message_.blob(i);
      const Shape shape(blob.shape().begin(), blob.shape().end());
      const auto negative = [](int64_t size) { return size < 0; };
      if (std::any_of(shape.begin(), shape.end(), negative) ||
          CountValues(shape) != blob.data_size()) {
        throw DamagedFileError(
            file.path(), fmt::format("\"{}\" has the shape {} but {} values",
                                     name, ShapeText(shape), blob.data_size()));
      }
      arrays_[name] = shape;
      blobs_[name] = &blob;
    }
  }

  [[nodiscard]] const ArrayShapes& arrays() const override { return arrays_; }

  void Read(const std::string& name, int64_t first,
            std::span<float> values) const override {
    std::copy_n(blobs_.at(name)->data().data() + first, values.size(),
                values.begin());
  }

 private:
  BlobProtos message_;
  ArrayShapes arrays_;
  std::map<std::string, const BlobProto*> blobs_;
};

}  // namespace

std::unique_ptr<ArrayReader> ReadBlobProtos(const InputFile& file) {
  return std::make_unique<BlobProtosReader>(file);
}

int64_t BlobProtosBytes(const ArrayShapes& arrays) {
  constexpr int64_t kFramingBytes = 64;  // Tags, lengths, version and shape.
  int64_t bytes = 0;
  for (const auto& [name, shape] : arrays)
    bytes += kFramingBytes + std::ssize(name) +
             CountValues(shape) * int64_t{sizeof(float)};
  return bytes;
}

void WriteBlobProtos(const std::filesystem::path& path,
                     const ArrayReader& source, int64_t updates) {
  BlobProtos message;
  for (const auto& [name, shape] : source.arrays()) {
    message.add_name("0#" + name);
    // 0.3 initialises a parameter anew unless its version is above 0.
    message.add_version(
        static_cast<int32_t>(std::clamp<int64_t>(updates, 1, INT32_MAX)));
    BlobProto& blob = *message.add_blob();
    for (const int64_t size : shape) blob.add_shape(static_cast<int32_t>(size));
    auto& values = *blob.mutable_data();
    values.Resize(static_cast<int>(CountValues(shape)), 0);
    source.Read(name, 0,
                {values.mutable_data(), static_cast<size_t>(values.size())});
  }
  WriteMessageFile(path, message);
}

}  // namespace singa
