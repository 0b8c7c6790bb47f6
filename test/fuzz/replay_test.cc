// Runs the fuzz targets without a fuzzer.

#include <gtest/gtest.h>

#include <filesystem>

#include "fuzz/target.h"

namespace singa {
namespace {

// Seeds must be accepted, or fuzzing would start far from the code that
// matters.
TEST(ReplayTest, SeedsAreAcceptedAndNoPrefixBreaksAParser) {
  for (const FuzzTarget& target : FuzzTargets()) {
    SCOPED_TRACE(target.name);
    for (const std::string& seed : target.seeds()) {
      EXPECT_TRUE(target.run(seed)) << testing::PrintToString(seed);
      for (size_t size = 0; size < seed.size(); ++size)
        target.run(seed.substr(0, size));
    }
  }
}

TEST(ReplayTest, TheCorpusBreaksNoParserAndItsFindingsAreRefused) {
  for (const FuzzTarget& target : FuzzTargets()) {
    for (const auto& entry : std::filesystem::directory_iterator(
             "test/fuzz/corpus/" + std::string(target.name))) {
      const std::filesystem::path& file = entry.path();
      SCOPED_TRACE(file);
      const bool accepted = target.run(ContentsOf(file));
      EXPECT_FALSE(accepted && file.extension() == ".finding");
    }
  }
}

// This input is longer than any that a fuzzer tries.
TEST(ReplayTest, DeepNestingIsRefused) {
  const std::string deep =
      std::string(100'000, '[') + std::string(100'000, ']');
  for (const FuzzTarget& target : FuzzTargets()) {
    const std::string seed = target.seeds().front();
    if (!seed.starts_with('{')) continue;
    // Of two members with one name, the last counts.
    EXPECT_FALSE(target.run(seed.substr(0, seed.size() - 1) +
                            ",\"data_facts\":" + deep + "}"))
        << target.name;
  }
}

}  // namespace
}  // namespace singa
