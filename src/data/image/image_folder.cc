#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <filesystem>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "data/image/image_file.h"
#include "data/image/image_listing.h"

namespace singa {
namespace {

namespace fs = std::filesystem;

bool IsAnyOf(const std::string& name,
             std::initializer_list<const char*> names) {
  return std::any_of(names.begin(), names.end(), [&](const char* each) {
    return strcasecmp(name.c_str(), each) == 0;
  });
}

// Whether `name` is one that systems and archivers leave in any folder.
bool IsSystemFile(const std::string& name) {
  return name.starts_with('.') ||
         IsAnyOf(name, {"__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini"});
}

// The folder's entries, sorted so that no order depends on the file system.
std::vector<fs::directory_entry> EntriesOf(const fs::path& folder) try {
  std::vector<fs::directory_entry> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!IsSystemFile(entry.path().filename())) entries.push_back(entry);
  }
  std::sort(entries.begin(), entries.end(), [](const auto& a, const auto& b) {
    return a.path().native() < b.path().native();
  });
  return entries;
} catch (const fs::filesystem_error& error) {
  throw InputError(fmt::format(
      "cannot list the folder \"{}\": {}; make it readable, or move it away",
      folder.string(), error.code().message()));
}

class FolderScan {
 public:
  // A subfolder's name becomes the label, unless there is a `label` already.
  void Visit(const fs::path& folder, const std::string& label) {
    Enter(folder);
    for (const fs::directory_entry& entry : EntriesOf(folder)) {
      const fs::path& path = entry.path();
      std::error_code unknown;  // A broken link then counts as a file.
      if (entry.is_directory(unknown)) {
        const size_t before = images.size();
        Visit(path, label.empty() ? path.filename().string() : label);
        if (label.empty() && images.size() == before) skipped.push_back(path);
      } else if (HasImageSuffix(path.native()) || HoldsImage(path)) {
        images.push_back({path, label});
      } else {
        skipped.push_back(path);
      }
    }
    ancestors_.pop_back();
  }

  std::vector<ListedImage> images;
  std::vector<std::string> skipped;

 private:
  void Enter(const fs::path& folder) {
    for (const fs::path& ancestor : ancestors_) {
      std::error_code unknown;
      if (!fs::equivalent(ancestor, folder, unknown)) continue;
      throw InputError(fmt::format(
          "{} leads back to {}, which contains it; remove that link",
          folder.string(), ancestor.string()));
    }
    ancestors_.push_back(folder);
  }

  std::vector<fs::path> ancestors_;
};

void CheckClasses(const std::string& folder,
                  const std::vector<ListedImage>& images) {
  const auto find = [&](std::initializer_list<const char*> labels) {
    return std::find_if(images.begin(), images.end(), [&](const auto& image) {
      return IsAnyOf(image.label, labels);
    });
  };
  const auto train = find({"train", "training"});
  const auto test = find({"test", "testing", "val", "valid", "validation"});
  if (train != images.end() && test != images.end()) {
    throw InputError(fmt::format(
        "the subfolders of {} would be the classes, but \"{}\" and \"{}\" look "
        "like parts of a data set; name one of them, such as \"{}\"",
        folder, train->label, test->label,
        (fs::path(folder) / train->label).string()));
  }
  const auto loose = find({""});
  if (loose != images.end() &&
      std::any_of(images.begin(), images.end(),
                  [](const auto& image) { return !image.label.empty(); })) {
    throw InputError(fmt::format(
        "{} has no class, unlike the images in the subfolders beside it; move "
        "it into one of them, or out of {}",
        loose->path, folder));
  }
}

}  // namespace

ImageListing ListImageFolder(const ReadOptions& options) {
  const std::string& folder = options.path;
  FolderScan scan;
  scan.Visit(folder, "");
  if (scan.images.empty()) {
    throw InputError(fmt::format(
        "the folder {} holds no image{}; put JPEG, PNG, BMP, GIF, TIFF or WebP "
        "files in it, in a subfolder for each class, or name a data file",
        folder,
        scan.skipped.empty() ? "" : ", only such as " + scan.skipped.front()));
  }
  if (options.has_label && !options.skips_labels) {
    CheckClasses(folder, scan.images);
  } else {
    for (ListedImage& image : scan.images) image.label.clear();
  }
  ImageListing listing{std::move(scan.images)};
  if (const size_t count = scan.skipped.size(); count > 0) {
    listing.warnings.push_back(
        fmt::format("skipped {}{}: only images are read", scan.skipped.front(),
                    count > 1 ? fmt::format(" and {} more", count - 1) : ""));
  }
  return listing;
}

}  // namespace singa
