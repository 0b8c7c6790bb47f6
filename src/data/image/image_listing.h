// Finds the images that a `path` stands for, without decoding any.

#ifndef SINGA_DATA_IMAGE_IMAGE_LISTING_H_
#define SINGA_DATA_IMAGE_IMAGE_LISTING_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "data/dataset/data_set.h"

namespace singa {

struct ListedImage {
  // Such as "list.txt, line 12", or its path if it is in no list.
  [[nodiscard]] std::string Place(std::string_view list_path) const;

  std::string path;
  std::string label{};  // The label as written; empty if there is none.
  int64_t line = 0;     // The line in a list file, from 1.
};

// Either all the listed images have a label or none has. There is at least one.
struct ImageListing {
  std::vector<ListedImage> images;
  std::vector<std::string> warnings{};
};

// Lists the images of a folder, a list or a single image. Throws InputError,
// and gives no labels unless `options` asks for them. ListImageFolder and
// ReadImageList do the same.
ImageListing ListImages(const ReadOptions& options);

// Lists a folder's images in name order. The images lie either in the folder
// itself, or at any depth in subfolders, whose names are the labels.
ImageListing ListImageFolder(const ReadOptions& options);

// Reads a text file with an image's path on each line, and perhaps its label.
ImageListing ReadImageList(const ReadOptions& options);

// Whether a text that starts with `head` names images.
bool MentionsImages(std::string_view head);

}  // namespace singa

#endif  // SINGA_DATA_IMAGE_IMAGE_LISTING_H_
