#include <fmt/core.h>
#include <tiffio.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "data/image/image_decoder.h"

namespace singa {
namespace {

// libtiff prints its errors and warnings, unless the whole process says not to.
TIFF* OpenQuietly(const std::string& path) {
  [[maybe_unused]] static const std::pair kFormerHandlers{
      TIFFSetErrorHandler(nullptr), TIFFSetWarningHandler(nullptr)};
  return TIFFOpen(path.c_str(), "rm");
}

class TiffDecoder final : public ImageDecoder {
 public:
  explicit TiffDecoder(std::string path)
      : path_(std::move(path)), tiff_(OpenQuietly(path_), TIFFClose) {}

  ImageHeader ReadHeader() override {
    if (!tiff_) throw Damaged();
    const auto colours = Tag<uint16_t>(TIFFTAG_PHOTOMETRIC);
    header_ = {.width = Tag<uint32_t>(TIFFTAG_IMAGEWIDTH),
               .height = Tag<uint32_t>(TIFFTAG_IMAGELENGTH),
               .grey = colours == PHOTOMETRIC_MINISBLACK ||
                       colours == PHOTOMETRIC_MINISWHITE,
               .orientation = Tag<uint16_t>(TIFFTAG_ORIENTATION)};
    return header_;
  }

  Pixels ReadPixels(int64_t /*most_reduction*/) override {
    const auto bits = Tag<uint16_t>(TIFFTAG_BITSPERSAMPLE);
    if (Tag<uint16_t>(TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_UINT ||
        (bits > 8 && bits != 16))
      throw Unsupported();
    return bits == 16 ? ReadDeep() : ReadRgba();
  }

 private:
  template <typename T>
  [[nodiscard]] T Tag(uint32_t tag) const {
    T value = 0;
    TIFFGetFieldDefaulted(tiff_.get(), tag, &value);
    return value;
  }

  [[nodiscard]] Pixels ReadRgba() const {
    Pixels pixels(header_.width, header_.height, 4);
    // Asking for the stored orientation leaves the image as it is.
    if (TIFFReadRGBAImageOriented(tiff_.get(), pixels.width, pixels.height,
                                  pixels.Row<uint32_t>(0), header_.orientation,
                                  /*stop=*/1) == 0)
      throw Damaged();
    pixels.has_alpha = true;
    if (header_.grey) return pixels;
    // libtiff has multiplied the colours by their opacity.
    for (uint8_t* pixel = pixels.Row(0); pixel != pixels.Row(pixels.height);
         pixel += 4) {
      for (int c = 0; c < 3 && pixel[3] != 0; ++c)
        pixel[c] = std::min((pixel[c] * 255 + pixel[3] / 2) / pixel[3], 255);
    }
    return pixels;
  }

  // libtiff's own conversion keeps only 8 bits. A strip is a tile of full
  // width.
  [[nodiscard]] Pixels ReadDeep() const {
    constexpr int64_t kMostTileBytes = int64_t{2} << 30;
    const int channels = Tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
    const auto colours = Tag<uint16_t>(TIFFTAG_PHOTOMETRIC);
    if (channels > 4 ||
        colours != (channels < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB) ||
        (channels > 1 &&
         Tag<uint16_t>(TIFFTAG_PLANARCONFIG) != PLANARCONFIG_CONTIG))
      throw Unsupported();
    Pixels pixels(header_.width, header_.height, channels, true);
    pixels.has_alpha = channels > pixels.colours();
    const bool tiled = TIFFIsTiled(tiff_.get()) != 0;
    const int64_t width =
        tiled ? Tag<uint32_t>(TIFFTAG_TILEWIDTH) : pixels.width;
    const int64_t height =
        tiled ? Tag<uint32_t>(TIFFTAG_TILELENGTH)
              : std::min<int64_t>(Tag<uint32_t>(TIFFTAG_ROWSPERSTRIP),
                                  pixels.height);
    if (width < 1 || height < 1 ||
        height > kMostTileBytes / 2 / channels / width)
      throw Damaged();
    Pixels tile(width, height, channels, true);
    uint32_t index = 0;
    for (int64_t top = 0; top < pixels.height; top += height) {
      const int64_t rows = std::min(height, pixels.height - top);
      for (int64_t left = 0; left < pixels.width; left += width) {
        const int64_t bytes = rows * tile.row_bytes();
        if ((tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(
                tiff_.get(), index++, tile.Row(0), bytes) != bytes)
          throw Damaged();
        for (int64_t y = 0; y < rows; ++y)
          std::copy_n(tile.Row<uint16_t>(y),
                      std::min(width, pixels.width - left) * channels,
                      pixels.Row<uint16_t>(top + y) + left * channels);
      }
    }
    return pixels;
  }

  [[nodiscard]] InputError Damaged() const {
    return InputError{
        fmt::format("{} is damaged, cut off, or a kind of TIFF that cannot be "
                    "read; save it as PNG, or remove it",
                    path_)};
  }

  [[nodiscard]] InputError Unsupported() const {
    return InputError{
        fmt::format("{} is a TIFF of other values than unsigned grey or RGB of "
                    "up to 16 bits; save it as PNG, or the set as a .npy array",
                    path_)};
  }

  std::string path_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_;
  ImageHeader header_;
};

}  // namespace

std::unique_ptr<ImageDecoder> MakeTiffDecoder(std::string path) {
  return std::make_unique<TiffDecoder>(std::move(path));
}

}  // namespace singa
