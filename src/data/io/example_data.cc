#include "data/io/example_data.h"

#include <filesystem>

namespace singa {

std::string_view WhereToGet(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::exists(path, ignored)) return "";
  if (path.starts_with("/usr/share/datasets/fashion-mnist/")) {
    return "; install the package dataset-fashion-mnist, or download it from "
           "https://github.com/zalandoresearch/fashion-mnist and change `path` "
           "and `label_path`";
  }
  if (path.starts_with("examples/alexnet/data/"))
    return "; examples/alexnet/README.md says how to make it";
  if (path.starts_with("examples/char-rnn/data/"))
    return "; examples/char-rnn/prepare.py writes it";
  if (path.starts_with("examples/cifar10/data/"))
    return "; examples/cifar10/download.sh fetches it";
  if (path.starts_with("examples/speech/data/"))
    return "; examples/speech/make_synthetic_data.py writes it";
  return "";
}

}  // namespace singa
