// Images are decoded once, when their set is opened, into a table of bytes, or
// of floats if any has 16 bits a value.

#include "data/image/image_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <filesystem>
#include <map>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/thread_pool.h"
#include "data/dataset/sample_table.h"
#include "data/image/image_file.h"
#include "data/image/image_labels.h"
#include "data/image/image_listing.h"

namespace singa {
namespace {

// Works on the images of a listing in parallel. The errors do not depend on the
// threads, and are reported together, so that one run names them all.
class ImageWork {
 public:
  ImageWork(const ReadOptions& options, const std::vector<ListedImage>& images)
      : list_path_(options.path),
        images_(images),
        pool_(static_cast<int>(std::min<int64_t>(options.threads, size()))) {}

  [[nodiscard]] int64_t size() const { return std::ssize(images_); }
  [[nodiscard]] int threads() const { return pool_.threads(); }
  [[nodiscard]] bool failed() const { return failures_ > 0; }

  // Calls use(i, file) with image first + i, for each i below `count`.
  void Run(int64_t first, int64_t count, const auto& use) {
    std::vector<std::exception_ptr> errors(count);
    pool_.Run(count, [&](int64_t i, int /*thread*/) {
      try {
        use(i, ImageFile(images_[first + i].path));
      } catch (...) {
        errors[i] = std::current_exception();
      }
    });
    for (int64_t i = 0; i < count; ++i) {
      if (errors[i]) RecordFailure(images_[first + i], errors[i]);
    }
  }

  void ThrowIfFailed() const {
    if (failures_ == 0) return;
    if (failures_ == 1) throw InputError(messages_.front());
    std::string text =
        fmt::format("{} of the {} images cannot be read:", failures_, size());
    for (const std::string& failure : messages_) text += "\n  " + failure;
    if (failures_ > kMostReported)
      text += fmt::format("\n  and {} more", failures_ - kMostReported);
    throw InputError(text);
  }

 private:
  static constexpr int64_t kMostReported = 20;

  void RecordFailure(const ListedImage& image,
                     const std::exception_ptr& failure) try {
    std::rethrow_exception(failure);
  } catch (const InputError& error) {
    if (++failures_ > kMostReported) return;
    messages_.push_back(
        image.line == 0
            ? error.what()
            : fmt::format("{}: {}", image.Place(list_path_), error.what()));
  }

  const std::string& list_path_;
  const std::vector<ListedImage>& images_;
  ThreadPool pool_;
  int64_t failures_ = 0;
  std::vector<std::string> messages_;
};

// The commonest size, in colour if any image is. Reads only headers.
Shape ShapeOfData(ImageWork& work) {
  std::vector<Shape> shapes(work.size());
  work.Run(0, work.size(),
           [&](int64_t i, const ImageFile& file) { shapes[i] = file.shape(); });
  work.ThrowIfFailed();
  int64_t channels = 1;
  std::map<std::pair<int64_t, int64_t>, int64_t> counts;
  for (const Shape& shape : shapes) {
    channels = std::max(channels, shape[0]);
    ++counts[{shape[1], shape[2]}];
  }
  const auto commonest = std::max_element(
      counts.begin(), counts.end(),
      [](const auto& a, const auto& b) { return a.second < b.second; });
  return {channels, commonest->first.first, commonest->first.second};
}

// What images are resized to, given the job's `shape`, which may be empty.
Shape ImageShapeFor(const Shape& shape, const std::string& path,
                    ImageWork& work) {
  constexpr std::string_view kRemedy =
      "write the channels (1 or 3), height and width to resize them to, such "
      "as shape: [3, 64, 64]";
  if (shape.size() > 1) {
    Shape whole = shape;
    if (shape.size() == 2) whole.insert(whole.begin(), 1);
    if (whole.size() == 3 && (whole[0] == 1 || whole[0] == 3) &&
        std::max(whole[1], whole[2]) <= ImageFile::kLongestSide) {
      return whole;
    }
    throw InputError(fmt::format("the images of {} cannot have shape {}; {}",
                                 path, ShapeText(shape), kRemedy));
  }
  // Photographs are far larger than a net takes, and would first fill a disk.
  constexpr int64_t kMostDefaultPixels = 1024 * 1024;
  Shape own = ShapeOfData(work);
  if (shape.empty() && own[1] * own[2] <= kMostDefaultPixels) return own;
  for (const int64_t channels : {1, 3}) {
    if (!shape.empty() && shape[0] == channels * own[1] * own[2])
      return {channels, own[1], own[2]};
  }
  throw InputError(fmt::format(
      "the images of {} have shape {}, which {}; {}", path, ShapeText(own),
      shape.empty() ? "is too large to use unless the job asks for it"
                    : "does not fit shape " + ShapeText(shape),
      kRemedy));
}

// Gives nothing if an image is too deep for a `Value`.
template <typename Value>
std::optional<ByteStore> DecodeAll(ImageWork& work, const Shape& shape,
                                   const ReadOptions& options) {
  constexpr int64_t kBlockValues = int64_t{8} << 20;
  const int64_t size = CountValues(shape);
  const int64_t block_images =
      std::max<int64_t>(kBlockValues / size, work.threads());
  const bool drops_alpha =
      options.known != nullptr && options.known->from_version_1;
  ByteStore store(options.memory_limit);
  std::vector<Value> block;
  std::atomic<bool> deep = false;
  for (int64_t first = 0; first < work.size(); first += block_images) {
    const int64_t count = std::min(block_images, work.size() - first);
    block.resize(count * size);
    work.Run(first, count, [&](int64_t i, ImageFile&& file) {
      std::vector<float> values(size);
      if (std::move(file).Read(shape, drops_alpha, values)) deep = true;
      if (options.blue_first && shape[0] == 3)
        std::swap_ranges(values.begin(), values.begin() + size / 3,
                         values.end() - size / 3);
      std::copy(values.begin(), values.end(), block.begin() + i * size);
    });
    if (work.failed()) continue;
    if (deep && std::is_integral_v<Value>) return std::nullopt;
    store.Append(std::as_bytes(std::span(block)));
  }
  work.ThrowIfFailed();
  store.Finish();
  return store;
}

}  // namespace

std::unique_ptr<DataSet> ReadImages(const ReadOptions& options) {
  ImageListing listing = ListImages(options);
  LabelColumn labels = LabelsOfImages(listing.images, options);

  ImageWork work(options, listing.images);
  const Shape& wanted = options.shape.empty() && options.known != nullptr
                            ? options.known->shape
                            : options.shape;
  const Shape shape = ImageShapeFor(wanted, options.path, work);
  std::optional<ByteStore> values = DecodeAll<uint8_t>(work, shape, options);
  const Element type = values ? Element::kUint8 : Element::kFloat;
  if (!values) values.emplace(DecodeAll<float>(work, shape, options).value());
  TableLayout layout{.type = type,
                     .samples = work.size(),
                     .shape = wanted.empty() ? shape : wanted,
                     .stride = CountValues(shape) * ElementBytes(type)};
  layout.notes.warnings = std::move(listing.warnings);
  if (options.names_samples) {
    layout.notes.id_columns = {"file"};
    for (ListedImage& image : listing.images)
      layout.notes.ids.push_back(std::move(image.path));
  }
  return MakeSampleTable(layout, std::move(values).value(), std::move(labels),
                         options.path,
                         listing.images[0].line > 0 ? "line" : "image");
}

}  // namespace singa
