// A temporary folder for one test.

#ifndef SINGA_TEST_SUPPORT_SCRATCH_DIR_H_
#define SINGA_TEST_SUPPORT_SCRATCH_DIR_H_

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace singa {

class ScratchDir {
 public:
  ScratchDir() {
    std::string pattern =
        std::filesystem::temp_directory_path() / "singa-test-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr)
      throw std::runtime_error("cannot create " + pattern);
    path_ = pattern;
  }
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;
  ~ScratchDir() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] std::string Path(std::string_view name = "") const {
    return path_ / name;
  }

  // Returns the file's path.
  std::string Write(std::string_view name, std::string_view content) {
    std::ofstream(Path(name), std::ios::binary) << content;
    return Path(name);
  }

 private:
  std::filesystem::path path_;
};

}  // namespace singa

#endif  // SINGA_TEST_SUPPORT_SCRATCH_DIR_H_
