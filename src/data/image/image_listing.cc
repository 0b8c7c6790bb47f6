#include "data/image/image_listing.h"

#include <fmt/core.h>

#include <filesystem>

#include "data/io/byte_stream.h"
#include "data/io/file_kind.h"

namespace singa {

std::string ListedImage::Place(std::string_view list_path) const {
  return line > 0 ? fmt::format("{}, line {}", list_path, line) : path;
}

ImageListing ListImages(const ReadOptions& options) {
  if (std::error_code ignored;
      std::filesystem::is_directory(options.path, ignored)) {
    return ListImageFolder(options);
  }
  const FileKind kind = GuessFileKind(
      ByteStream(options.path, "name an image, a folder or a list of them")
          .head());
  if (IsImage(kind)) return {.images = {{options.path}}};
  return ReadImageList(options);
}

}  // namespace singa
