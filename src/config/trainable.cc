#include "config/trainable.h"

#include <fmt/format.h>

#include "proto/job.pb.h"

namespace singa {

void CheckTrainable(const Job& job) {
  const JobProto& proto = job.proto();
  if (!proto.has_train_steps() && !proto.has_updater() &&
      proto.has_test_steps()) {
    throw job.Error(proto, "",
                    "the job lacks train_steps and an updater. Run it with "
                    "-test, or add those two to train it");
  }
  if (!proto.has_train_steps()) {
    throw job.Error(proto, "",
                    "the job lacks train_steps. Add the number of batches to "
                    "train on, as in train_steps: 1000, or of passes over the "
                    "data, as in epochs: 10");
  }
  if (!proto.has_epochs() && proto.step() > proto.train_steps()) {
    throw job.Error(proto, "step",
                    fmt::format("step is {}, but the first step must not be "
                                "above train_steps, which is {}.",
                                proto.step(), proto.train_steps()));
  }
  if (!proto.has_updater()) {
    throw job.Error(
        proto, "",
        "the job lacks an updater. Add, for example, updater { "
        "type: kSGD learning_rate { type: kFixed base_lr: 0.01 } }");
  }
  if (!proto.updater().has_learning_rate()) {
    throw job.Error(proto.updater(), "",
                    "updater lacks a learning_rate. Add, for example, "
                    "learning_rate { type: kFixed base_lr: 0.01 }");
  }
}

}  // namespace singa
