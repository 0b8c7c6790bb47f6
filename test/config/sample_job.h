// A small valid job, for tests that change one thing in it.

#ifndef SINGA_TEST_CONFIG_SAMPLE_JOB_H_
#define SINGA_TEST_CONFIG_SAMPLE_JOB_H_

#include <string>
#include <string_view>

#include "config/job.h"
#include "proto/job.pb.h"
#include "support/input_error.h"

namespace singa {

inline constexpr std::string_view kSampleJob = R"(train_steps: 10  # Line 1.
gpu: 0 gpu: 1
updater {
  type: kSGD momentum: 0.9
  learning_rate { type: kFixed base_lr: 0.1 }
}
neuralnet {
  layer { name: "data" type: kRecordInput include: kTrain
          store_conf { path: "train.bin" batchsize: 8 shape: [2, 3] } }
  layer { name: "data" type: kRecordInput exclude: kTrain  # Line 10.
          store_conf { path: "test.bin" batchsize: 4 shape: 2
                       shape: 3 } }
  layer { name: "dense" type: kInnerProduct srclayers: "data"
          innerproduct_conf { num_output: 5 }
          param { name: "weight" init { type: kGaussian std: 0.5 } }
          param { name: "bias" } }
}
)";

inline Job SampleJob(std::string_view override_text = "") {
  return Job::Parse(kSampleJob, "job.conf", override_text);
}

inline std::string ErrorOfJob(std::string_view text) {
  return InputErrorOf([&] { return Job::Parse(text, "job.conf"); });
}

}  // namespace singa

#endif  // SINGA_TEST_CONFIG_SAMPLE_JOB_H_
