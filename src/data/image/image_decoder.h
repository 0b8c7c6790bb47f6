// JPEG and PNG, decoded by their libraries.

#ifndef SINGA_DATA_IMAGE_IMAGE_DECODER_H_
#define SINGA_DATA_IMAGE_IMAGE_DECODER_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace singa {

// An image as it is stored, before it is turned upright.
struct ImageHeader {
  int64_t width = 0;
  int64_t height = 0;
  bool grey = false;
  std::vector<uint8_t> exif{};  // From its TIFF header on; may be empty.
};

struct Pixels {
  // Leaves the values untouched, so that a header that promises more than its
  // file holds costs no memory.
  Pixels(int64_t columns, int64_t rows, int64_t channel_count)
      : width(columns),
        height(rows),
        channels(channel_count),
        values(std::make_unique_for_overwrite<uint8_t[]>(columns * rows *
                                                         channel_count)) {}

  [[nodiscard]] uint8_t* Row(int64_t y) const {
    return &values[y * width * channels];
  }

  int64_t width;
  int64_t height;
  int64_t channels;  // 1 is grey; otherwise the first three are RGB.
  // The stored pixels that each decoded pixel stands for, in either direction.
  // The last row and column may stand for fewer.
  int reduction = 1;
  std::unique_ptr<uint8_t[]> values;  // (height, width, channels).
};

// ReadHeader and ReadPixels are called once each, in that order. Both throw
// InputError, with the path, if the file is damaged or cut off.
class ImageDecoder {
 public:
  virtual ~ImageDecoder() = default;

  virtual ImageHeader ReadHeader() = 0;
  // May save time by shrinking the image, by `most_reduction` at most.
  virtual Pixels ReadPixels(int64_t most_reduction) = 0;
};

// `path` is for messages. `bytes` must outlive the decoder.
std::unique_ptr<ImageDecoder> MakeJpegDecoder(std::string path,
                                              std::span<const uint8_t> bytes);
std::unique_ptr<ImageDecoder> MakePngDecoder(std::string path,
                                             std::span<const uint8_t> bytes);

}  // namespace singa

#endif  // SINGA_DATA_IMAGE_IMAGE_DECODER_H_
