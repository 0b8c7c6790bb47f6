#include "base/output_file.h"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <fstream>
#include <iterator>

#include "base/error.h"
#include "support/scratch_dir.h"

namespace singa {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string Contents(const std::string& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit before_{};
  void (*handler_)(int) = std::signal(SIGXFSZ, SIG_IGN);
};

TEST(AtomicFile, ReplacesOnlyAtCommit) {
  ScratchDir dir;
  const std::string path = dir.Write("model", "old");
  AtomicFile file(path);
  file.draft().Append("?ew");
  file.draft().Overwrite(0, "n");
  EXPECT_EQ(Contents(path), "old");
  file.Commit();
  EXPECT_EQ(Contents(path), "new");
}

TEST(AtomicFile, FailureKeepsTheOldFileAndNoDraft) {
  ScratchDir dir;
  const std::string path = dir.Write("model", "old");
  const auto write = [&] {
    const FileSizeLimit limit(4);
    AtomicFile(path).draft().Append("too long");
  };
  EXPECT_THAT(write, ThrowsMessage<RunError>(
                         AllOf(HasSubstr("model"), HasSubstr("ulimit -f"))));
  EXPECT_EQ(Contents(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(dir.Path()), {}), 1);
}

TEST(OutputFile, KeepsAPrefixAndNoPartOfAFailedAppend) {
  ScratchDir dir;
  const std::string path = dir.Write("lines", "one\ntorn");
  OutputFile file(path, 4);
  file.Append("two\n");
  const auto append = [&] {
    const FileSizeLimit limit(10);
    file.Append("three\n");
  };
  EXPECT_THROW(append(), RunError);
  EXPECT_EQ(Contents(path), "one\ntwo\n");
}

TEST(OutputFile, DoesNotWaitForAFifo) {
  const ScratchDir dir;
  ASSERT_EQ(mkfifo(dir.Path("fifo").c_str(), 0600), 0);
  EXPECT_THROW(OutputFile(dir.Path("fifo"), 0), RunError);
}

}  // namespace
}  // namespace singa
