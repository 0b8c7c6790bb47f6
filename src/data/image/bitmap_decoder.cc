#include <fmt/core.h>
#include <stb/stb_image.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "data/image/image_decoder.h"

namespace singa {
namespace {

class BitmapDecoder final : public ImageDecoder {
 public:
  BitmapDecoder(std::string path, std::span<const uint8_t> bytes)
      : path_(std::move(path)), bytes_(bytes) {}

  ImageHeader ReadHeader() override {
    int width = 0;
    int height = 0;
    int channels = 0;
    if (stbi_info_from_memory(bytes_.data(), static_cast<int>(bytes_.size()),
                              &width, &height, &channels) == 0)
      throw Failure();
    // A BMP that is stored from the top down has a negative height.
    return {.width = width, .height = std::abs(int64_t{height})};
  }

  Pixels ReadPixels(int64_t /*most_reduction*/) override {
    constexpr stbi_io_callbacks kCallbacks{Read, Skip, IsAtEnd};
    int width = 0;
    int height = 0;
    int channels = 0;
    const std::unique_ptr<stbi_uc, void (*)(void*)> values(
        stbi_load_from_callbacks(&kCallbacks, this, &width, &height, &channels,
                                 STBI_rgb_alpha),
        stbi_image_free);
    if (!values || is_cut_off_) throw Failure();
    Pixels pixels(width, height, STBI_rgb_alpha);
    pixels.has_alpha = true;
    std::copy_n(values.get(), height * pixels.row_bytes(), pixels.Row(0));
    return pixels;
  }

 private:
  [[nodiscard]] InputError Failure() const {
    return InputError{fmt::format(
        "{} is {}; save it as PNG, or remove it", path_,
        is_cut_off_ ? "cut off"
                    : "damaged, or a kind of BMP or GIF that cannot be read")};
  }

  // stb_image takes the end of a file for zeros, so that is noted here.
  static int Read(void* decoder, char* to, int size) {
    auto& self = *static_cast<BitmapDecoder*>(decoder);
    const auto count =
        static_cast<int>(std::min<size_t>(size, self.bytes_.size()));
    std::copy_n(self.bytes_.begin(), count, to);
    Skip(decoder, count);
    self.is_cut_off_ |= count == 0;
    return count;
  }

  static void Skip(void* decoder, int count) {
    auto& bytes = static_cast<BitmapDecoder*>(decoder)->bytes_;
    bytes = bytes.subspan(std::min<size_t>(count, bytes.size()));
  }

  static int IsAtEnd(void* decoder) {
    return static_cast<BitmapDecoder*>(decoder)->bytes_.empty() ? 1 : 0;
  }

  std::string path_;
  std::span<const uint8_t> bytes_;  // What ReadPixels has yet to read.
  bool is_cut_off_ = false;
};

}  // namespace

std::unique_ptr<ImageDecoder> MakeBitmapDecoder(
    std::string path, std::span<const uint8_t> bytes) {
  return std::make_unique<BitmapDecoder>(std::move(path), bytes);
}

}  // namespace singa
