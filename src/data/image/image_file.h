// An image file as a sample.

#ifndef SINGA_DATA_IMAGE_IMAGE_FILE_H_
#define SINGA_DATA_IMAGE_IMAGE_FILE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.h"
#include "data/image/image_decoder.h"

namespace singa {

// Whether `name` ends as those of the formats that are read do, in either case.
bool HasImageSuffix(std::string_view name);

// Whether `path` is a file that starts as an image does, whatever its name.
bool HoldsImage(const std::string& path);

// Detects the format from the contents. Every call throws InputError with the
// path and the remedy.
class ImageFile {
 public:
  static constexpr int64_t kMostPixels = 150'000'000;
  static constexpr int64_t kLongestSide = 65'500;  // libjpeg's limit.

  // Reads the file and checks its header.
  explicit ImageFile(const std::string& path);

  // The upright image's (1 or 3 channels, height, width).
  [[nodiscard]] Shape shape() const;

  // Decodes the image, turns it upright, and stretches it to `shape`, which is
  // (1 or 3 channels, height, width). Returns whether it has 16 bits a value.
  bool Read(const Shape& shape, bool drops_alpha, std::span<float> values) &&;

 private:
  // The steps that set the stored image upright, in their order.
  struct Orientation {
    bool flips_rows = false;
    bool flips_columns = false;
    bool transposes = false;
  };

  static Orientation ParseOrientation(const ImageHeader& header);

  std::vector<uint8_t> bytes_;
  std::unique_ptr<ImageDecoder> decoder_;
  ImageHeader header_;
  Orientation orientation_;
};

}  // namespace singa

#endif  // SINGA_DATA_IMAGE_IMAGE_FILE_H_
