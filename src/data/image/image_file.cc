#include "data/image/image_file.h"

#include <fmt/core.h>
#include <libexif/exif-data.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <new>

#include "base/error.h"
#include "base/input_file.h"
#include "base/text.h"
#include "data/image/image_resize.h"
#include "data/image/transparency.h"
#include "data/io/file_kind.h"

namespace singa {
namespace {

constexpr int64_t kMostFileBytes = int64_t{1} << 30;

FileKind KindOfFile(const InputFile& file) {
  std::string head(std::min<int64_t>(file.size(), 64), '\0');
  file.ReadAt(0, std::as_writable_bytes(std::span(head)));
  return GuessFileKind(head);
}

FileKind KindOfImage(const InputFile& file) {
  const FileKind kind = KindOfFile(file);
  if (IsImage(kind) && kind != FileKind::kOtherImage) return kind;
  throw InputError(
      fmt::format("{} is {}; save it as JPEG or PNG, or remove it", file.path(),
                  file.size() == 0                ? "empty"
                  : kind == FileKind::kOtherImage ? "an image in another format"
                  : kind == FileKind::kText
                      ? "text, not an image"
                      : "no JPEG, PNG, BMP, GIF, TIFF or WebP image"));
}

std::unique_ptr<ImageDecoder> MakeDecoder(FileKind kind,
                                          const std::string& path,
                                          std::span<const uint8_t> bytes) {
  if (kind == FileKind::kJpeg) return MakeJpegDecoder(path, bytes);
  if (kind == FileKind::kPng) return MakePngDecoder(path, bytes);
  if (kind == FileKind::kWebp) return MakeWebpDecoder(path, bytes);
  if (kind == FileKind::kTiff) return MakeTiffDecoder(path);
  return MakeBitmapDecoder(path, bytes);
}

// The EXIF orientation: 1, which is upright, unless the image says otherwise.
int ExifOrientation(std::span<const uint8_t> exif) {
  std::vector<uint8_t> named{'E', 'x', 'i', 'f', 0, 0};
  named.resize(named.size() + exif.size());
  std::copy_backward(exif.begin(), exif.end(), named.end());
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(named.data(), named.size()), exif_data_unref);
  if (!data) throw std::bad_alloc();
  const ExifEntry* entry =
      exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2)
    return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

}  // namespace

bool HasImageSuffix(std::string_view name) {
  constexpr std::array<std::string_view, 10> kSuffixes{
      ".jpg", ".jpeg", ".jpe", ".jfif", ".png",
      ".bmp", ".gif",  ".tif", ".tiff", ".webp"};
  return std::any_of(kSuffixes.begin(), kSuffixes.end(), [&](auto suffix) {
    return name.size() > suffix.size() &&
           strncasecmp(&name[name.size() - suffix.size()], suffix.data(),
                       suffix.size()) == 0;
  });
}

bool HoldsImage(const std::string& path) try {
  return IsImage(KindOfFile(InputFile(path)));
} catch (const InputError&) {
  return false;
}

ImageFile::ImageFile(const std::string& path) {
  const InputFile file(path);
  const FileKind kind = KindOfImage(file);
  if (file.size() > kMostFileBytes) {
    throw InputError(fmt::format(
        "{} takes {}, but an image may take {} at most; shrink or remove it",
        path, BytesText(file.size()), BytesText(kMostFileBytes)));
  }
  bytes_.resize(file.size());
  file.ReadAt(0, std::as_writable_bytes(std::span(bytes_)));
  decoder_ = MakeDecoder(kind, path, bytes_);
  header_ = decoder_->ReadHeader();
  if (std::min(header_.width, header_.height) < 1)
    throw InputError(fmt::format("{} has no pixels; remove it", path));
  if (std::max(header_.width, header_.height) > kLongestSide ||
      header_.width * header_.height > kMostPixels) {
    throw InputError(fmt::format(
        "{} has {} by {} pixels, but an image may have {} at most, and {} on a "
        "side; shrink or remove it",
        path, header_.width, header_.height, kMostPixels, kLongestSide));
  }
  orientation_ = ParseOrientation(header_);
}

Shape ImageFile::shape() const {
  const int64_t channels = header_.grey ? 1 : 3;
  return orientation_.transposes
             ? Shape{channels, header_.width, header_.height}
             : Shape{channels, header_.height, header_.width};
}

bool ImageFile::Read(const Shape& shape, bool drops_alpha,
                     std::span<float> values) && {
  // The image is resized as it is stored, and turned once it is small.
  const int64_t height = shape[orientation_.transposes ? 2 : 1];
  const int64_t width = shape[orientation_.transposes ? 1 : 2];
  // The decoder's own shrinking is coarse, which does not show as long as it
  // leaves this factor to the filter.
  constexpr int64_t kLeftToFilter = 3;
  Pixels pixels = decoder_->ReadPixels(
      std::min(header_.height / height, header_.width / width) / kLeftToFilter);
  if (!drops_alpha) Flatten(pixels);
  const std::vector<float> stored =
      ResizeImage(header_, pixels, {shape[0], height, width});

  const int64_t row_step = orientation_.transposes ? 1 : width;
  const int64_t column_step = orientation_.transposes ? height : 1;
  const float* from = stored.data();
  for (int64_t channel = 0; channel < shape[0]; ++channel) {
    for (int64_t y = 0; y < height; ++y) {
      float* row =
          &values[channel * height * width +
                  (orientation_.flips_rows ? height - 1 - y : y) * row_step];
      for (int64_t x = 0; x < width; ++x)
        row[(orientation_.flips_columns ? width - 1 - x : x) * column_step] =
            *from++;
    }
  }
  return pixels.deep;
}

ImageFile::Orientation ImageFile::ParseOrientation(const ImageHeader& header) {
  const int number =
      header.exif.empty() ? header.orientation : ExifOrientation(header.exif);
  if (number > 8) return {};
  return {
      .flips_rows = number == 3 || number == 4 || number == 6 || number == 7,
      .flips_columns = number == 2 || number == 3 || number == 7 || number == 8,
      .transposes = number >= 5};
}

}  // namespace singa
