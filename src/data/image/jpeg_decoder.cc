#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <csetjmp>
#include <cstdio>
#include <new>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "data/image/image_decoder.h"

// These need <cstdio>, and the second needs the first.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace singa {
namespace {

using namespace std::string_view_literals;

constexpr int kExifMarker = JPEG_APP0 + 1;

// Whether a warning leaves every pixel as the camera meant it. After any
// other, libjpeg would make up the rest of the image.
bool IsHarmless(int warning) {
  return warning == JWRN_ADOBE_XFORM || warning == JWRN_EXTRANEOUS_DATA ||
         warning == JWRN_JFIF_MAJOR || warning == JWRN_NOT_SEQUENTIAL;
}

// Converts CMYK to RGB in place. JPEG files store the inks inverted, so that
// 255 is none.
void InksToRgb(Pixels& pixels) {
  uint8_t* pixel = pixels.Row(0);
  for (int64_t i = 0; i < pixels.width * pixels.height; ++i, pixel += 4) {
    for (int ink = 0; ink < 3; ++ink)
      pixel[ink] = (pixel[ink] * pixel[3] + 127) / 255;
  }
}

class JpegDecoder final : public ImageDecoder {
 public:
  JpegDecoder(std::string path, std::span<const uint8_t> bytes)
      : path_(std::move(path)), bytes_(bytes) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = Fail;
    errors_.emit_message = OnMessage;
    progress_.progress_monitor = OnProgress;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() override { jpeg_destroy_decompress(&jpeg_); }

  ImageHeader ReadHeader() override {
    Guard([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_.progress = &progress_;
      jpeg_mem_src(&jpeg_, bytes_.data(), bytes_.size());
      jpeg_save_markers(&jpeg_, kExifMarker, UINT16_MAX);
      jpeg_read_header(&jpeg_, TRUE);
    });
    return {.width = jpeg_.image_width,
            .height = jpeg_.image_height,
            .grey = jpeg_.out_color_space == JCS_GRAYSCALE,
            .exif = FindExif()};
  }

  Pixels ReadPixels(int64_t most_reduction) override {
    if (jpeg_.out_color_space == JCS_UNKNOWN) {
      throw InputError(fmt::format(
          "{} has {} channels, which is not grey, colour or CMYK; save it as "
          "one of these",
          path_, jpeg_.num_components));
    }
    jpeg_.scale_num = 1;
    jpeg_.scale_denom =
        std::bit_floor(std::clamp<uint64_t>(most_reduction, 1, DCTSIZE));
    Guard([&] { jpeg_start_decompress(&jpeg_); });
    Pixels pixels(jpeg_.output_width, jpeg_.output_height,
                  jpeg_.output_components);
    pixels.reduction = static_cast<int>(jpeg_.scale_denom);
    Guard([&] {
      while (jpeg_.output_scanline < jpeg_.output_height) {
        JSAMPROW row = pixels.Row(jpeg_.output_scanline);
        jpeg_read_scanlines(&jpeg_, &row, 1);
      }
    });
    if (jpeg_.out_color_space == JCS_CMYK) InksToRgb(pixels);
    return pixels;
  }

 private:
  // libjpeg fails by jumping out of `calls`, which therefore owns nothing.
  void Guard(const auto& calls) {
    if (setjmp(on_failure_) != 0) ThrowFailure();
    calls();
  }

  [[noreturn]] void ThrowFailure() {
    if (errors_.msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
    std::array<char, JMSG_LENGTH_MAX> cause{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_),
                           cause.data());
    throw InputError(
        fmt::format("{} is {} ({}); replace or remove it", path_,
                    errors_.msg_code == JWRN_JPEG_EOF
                        ? "cut off"
                        : "damaged, or a kind of JPEG that cannot be read",
                    cause.data()));
  }

  [[nodiscard]] std::vector<uint8_t> FindExif() const {
    constexpr std::string_view kName = "Exif\0\0"sv;
    for (jpeg_saved_marker_ptr marker = jpeg_.marker_list; marker != nullptr;
         marker = marker->next) {
      const std::span data(marker->data, marker->data_length);
      if (data.size() > kName.size() &&
          std::equal(kName.begin(), kName.end(), data.begin())) {
        return {data.begin() + kName.size(), data.end()};
      }
    }
    return {};
  }

  static JpegDecoder& Of(j_common_ptr jpeg) {
    return *static_cast<JpegDecoder*>(jpeg->client_data);
  }
  static void Fail(j_common_ptr jpeg) { std::longjmp(Of(jpeg).on_failure_, 1); }
  static void OnMessage(j_common_ptr jpeg, int level) {
    if (level < 0 && !IsHarmless(jpeg->err->msg_code)) Fail(jpeg);
  }
  // A scan may take a few bytes of the file, yet a pass over the whole image.
  static void OnProgress(j_common_ptr jpeg) {
    constexpr int kMostScans = 500;  // Encoders write about ten.
    if (Of(jpeg).jpeg_.input_scan_number > kMostScans)
      ERREXIT1(jpeg, JERR_BAD_PROG_SCRIPT, kMostScans + 1);
  }

  std::string path_;
  std::span<const uint8_t> bytes_;
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf on_failure_{};
};

}  // namespace

std::unique_ptr<ImageDecoder> MakeJpegDecoder(std::string path,
                                              std::span<const uint8_t> bytes) {
  return std::make_unique<JpegDecoder>(std::move(path), bytes);
}

}  // namespace singa
