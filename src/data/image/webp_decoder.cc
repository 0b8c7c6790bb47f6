#include <fmt/core.h>
#include <webp/demux.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "data/image/image_decoder.h"

namespace singa {
namespace {

class WebpDecoder final : public ImageDecoder {
 public:
  WebpDecoder(std::string path, std::span<const uint8_t> bytes)
      : path_(std::move(path)), data_{bytes.data(), bytes.size()} {}

  ImageHeader ReadHeader() override {
    const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> file(
        WebPDemux(&data_), WebPDemuxDelete);
    if (!file) throw Failure();
    header_ = {.width = WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_WIDTH),
               .height = WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_HEIGHT)};
    WebPChunkIterator exif{};
    if (WebPDemuxGetChunk(file.get(), "EXIF", 1, &exif) != 0)
      header_.exif.assign(exif.chunk.bytes, exif.chunk.bytes + exif.chunk.size);
    WebPDemuxReleaseChunkIterator(&exif);
    return header_;
  }

  // A still image is an animation of one frame.
  Pixels ReadPixels(int64_t /*most_reduction*/) override {
    const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> frames(
        WebPAnimDecoderNew(&data_, nullptr), WebPAnimDecoderDelete);
    uint8_t* rgba = nullptr;
    int time = 0;
    if (!frames || WebPAnimDecoderGetNext(frames.get(), &rgba, &time) == 0)
      throw Failure();
    Pixels pixels(header_.width, header_.height, 4);
    pixels.has_alpha = true;
    std::copy_n(rgba, pixels.height * pixels.row_bytes(), pixels.Row(0));
    return pixels;
  }

 private:
  [[nodiscard]] InputError Failure() const {
    return InputError{
        fmt::format("{} is damaged or cut off; replace or remove it", path_)};
  }

  std::string path_;
  WebPData data_;
  ImageHeader header_;
};

}  // namespace

std::unique_ptr<ImageDecoder> MakeWebpDecoder(std::string path,
                                              std::span<const uint8_t> bytes) {
  return std::make_unique<WebpDecoder>(std::move(path), bytes);
}

}  // namespace singa
