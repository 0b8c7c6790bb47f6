#include "train/workspace/workspace.h"

#include <gmock/gmock.h>

#include "support/input_error.h"
#include "support/scratch_dir.h"

namespace singa {
namespace {

namespace fs = std::filesystem;

class WorkspaceTest : public testing::Test {
 protected:
  void SetUp() override { workspace_.Create(); }
  std::string Add(const std::string& name) {
    return dir_.Write("checkpoint/" + name, "x");
  }

  ScratchDir dir_;
  Job job_ =
      Job::Parse("cluster { workspace: '" + dir_.Path() + "' }", "job.conf");
  Workspace workspace_{job_};
};

TEST_F(WorkspaceTest, ListsCheckpointsByNumberAndIgnoresOtherFiles) {
  for (const char* name :
       {"step9.safetensors", "step10-worker1", "step10-worker0",
        "step10.safetensors", "step11.safetensors.damaged", "steps.txt",
        "step-3.safetensors", "step99999999999999999999.safetensors"}) {
    Add(name);
  }
  std::vector<std::string> names;
  for (const SavedStep& saved : workspace_.Checkpoints()) {
    for (const fs::path& file : saved.files) names.push_back(file.filename());
  }
  EXPECT_THAT(names,
              testing::ElementsAre("step10.safetensors", "step10-worker0",
                                   "step10-worker1", "step9.safetensors"));
}

TEST_F(WorkspaceTest, SettingAsideLeavesTheUsersOwnFiles) {
  const std::string own = Add("pretrained.safetensors");
  EXPECT_EQ(workspace_.SetAsideEarlierRun(), std::nullopt);
  for (const char* folder : {"earlier/1", "earlier/2"}) {
    Add("step5.safetensors");
    EXPECT_EQ(workspace_.SetAsideEarlierRun(), dir_.Path(folder));
    EXPECT_TRUE(
        fs::exists(dir_.Path(folder) + "/checkpoint/step5.safetensors"));
  }
  EXPECT_TRUE(fs::exists(own));
}

TEST_F(WorkspaceTest, HasOneWriter) {
  EXPECT_THAT(InputErrorOf([&] { Workspace(job_).Lock(); }),
              testing::HasSubstr("in use"));
}

TEST_F(WorkspaceTest, IsLockedAgainAfterItWasRemoved) {
  fs::remove_all(dir_.Path());
  workspace_.Reclaim();
  EXPECT_THAT(InputErrorOf([&] { Workspace(job_).Lock(); }),
              testing::HasSubstr("in use"));
}

TEST_F(WorkspaceTest, OneThatWasMissingGoesToTheFirstRunThatMakesIt) {
  const Job job = Job::Parse(
      "cluster { workspace: '" + dir_.Path("new") + "' }", "job.conf");
  Workspace late(job);
  late.Lock();
  const auto create_late = [&] { late.Create(); };
  {
    Workspace early(job);
    early.Lock();
    early.Create();
    EXPECT_THAT(InputErrorOf(create_late), testing::HasSubstr("in use"));
    dir_.Write("new/checkpoint/step5.safetensors", "x");
  }
  // `late` looked for checkpoints too soon to resume from the new one.
  EXPECT_THAT(InputErrorOf(create_late), testing::HasSubstr("in use"));
}

TEST_F(WorkspaceTest, AMissingOldStyleNameStandsForOurs) {
  const std::string old_name = dir_.Path("checkpoint/step6-worker0");
  EXPECT_EQ(ResolveCheckpointName(old_name), old_name);
  const std::string ours = Add("step6.safetensors");
  EXPECT_EQ(ResolveCheckpointName(old_name), ours);
  Add("step6-worker0");
  EXPECT_EQ(ResolveCheckpointName(old_name), old_name);
}

TEST_F(WorkspaceTest, ContainsGoesByFolderNotBySpelling) {
  EXPECT_TRUE(workspace_.Contains(dir_.Path("./checkpoint/step1-worker0")));
  EXPECT_FALSE(workspace_.Contains(dir_.Path("../model.safetensors")));
}

TEST(Workspace, DefaultIsNamedAfterTheJob) {
  const Job job = Job::Parse("name: '../my net'", "job.conf");
  EXPECT_EQ(Workspace(job).path(), "workspace/___my_net");
}

}  // namespace
}  // namespace singa
