#include "data/records/mean_image.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "data/io/byte_store.h"
#include "data/io/file_kind.h"
#include "data/records/kvfile.h"
#include "proto/common.pb.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

struct Image {
  std::vector<float> values;  // Empty if the bytes hold no image.
  Shape shape;                // Empty if the bytes state no shape.
};

Image ParseBlob(std::span<const std::byte> bytes) {
  CaffeBlob blob;
  if (!blob.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return {};
  return {{blob.data().begin(), blob.data().end()},
          {blob.channels(), blob.height(), blob.width()}};
}

Image ParseRecord(std::span<const std::byte> bytes) {
  RecordProto record;
  if (!record.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return {};
  Image image{{record.data().begin(), record.data().end()},
              {record.shape().begin(), record.shape().end()}};
  if (image.values.empty()) {
    for (const unsigned char pixel : record.pixel())
      image.values.push_back(pixel);
  }
  return image;
}

// The image in a kvfile's first entry.
Image ParseKvfile(const std::string& path, const Shape& shape) {
  ReadOptions options;
  options.shape = shape;
  options.first_only = true;
  Image image;
  ScanKvfile(path, options,
             [&](const KvEntry& entry) { image = ParseRecord(entry.value); });
  return image;
}

Image ReadImage(const std::string& path, const Shape& shape) {
  // Room for Caffe's `diff` too, and for floats that are not packed.
  const int64_t most = std::min<int64_t>(
      (int64_t{10} << 20) + 10 * CountValues(shape), INT32_MAX);
  ByteStream stream(path, "write the mean image in it");
  const ByteStore contents = ByteStore::Load(stream, most, most);
  if (contents.size() > most) {
    throw InputError(fmt::format(
        "the meanfile {} is far too large for one image of shape {}; name the "
        "mean of this data",
        path, ShapeText(shape)));
  }
  std::vector<std::byte> scratch;
  const auto bytes = contents.View(0, contents.size(), scratch);
  const bool caffe = path.find("binaryproto") != std::string::npos;
  Image image = GuessFileKind(stream.head()) == FileKind::kKvfile
                    ? ParseKvfile(path, shape)
                    : (caffe ? ParseBlob(bytes) : ParseRecord(bytes));
  if (!image.values.empty()) return image;
  throw InputError(fmt::format(
      "the meanfile {} is not {} with values; write it again, as -mean does. "
      "Only a Caffe mean has \"binaryproto\" in its path",
      path, caffe ? "a Caffe BlobProto" : "one RecordProto"));
}

void CheckImage(const Image& image, const std::string& path,
                const Shape& shape) {
  // The stated shape counts only where it is whole, as many writers omit it.
  const bool shaped =
      image.shape.size() == shape.size() &&
      *std::min_element(image.shape.begin(), image.shape.end()) > 0 &&
      CountValues(image.shape) == std::ssize(image.values);
  if (std::ssize(image.values) != CountValues(shape) ||
      (shaped && image.shape != shape)) {
    throw InputError(fmt::format(
        "the meanfile {} has {} values{}, but the images have {} in shape {}; "
        "compute the mean of this data, before any crop",
        path, image.values.size(),
        shaped ? " in shape " + ShapeText(image.shape) : "", CountValues(shape),
        ShapeText(shape)));
  }
  for (size_t i = 0; i < image.values.size(); ++i) {
    if (std::isfinite(image.values[i])) continue;
    throw InputError(
        fmt::format("value {} of the meanfile {} is {}; compute the mean again",
                    i + 1, path, image.values[i]));
  }
}

}  // namespace

std::vector<float> ReadMeanImage(const Job& job, const LayerProto& layer,
                                 const Shape& sample_shape) {
  const std::string& path = layer.rgbimage_conf().meanfile();
  if (path.empty()) return {};
  try {
    Image image = ReadImage(path, sample_shape);
    CheckImage(image, path, sample_shape);
    return std::move(image.values);
  } catch (const InputError& error) {
    throw job.Error(layer.rgbimage_conf(), "meanfile", error.what());
  }
}

}  // namespace singa
