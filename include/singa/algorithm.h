// A training algorithm of your own. docs/api.md is the manual.

#ifndef SINGA_ALGORITHM_H_
#define SINGA_ALGORITHM_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "proto/job.pb.h"

namespace singa {

// The whole training net, with the batch of one step. Arrays are copies, in the
// order of checkpoints. A wrong name or size throws.
class TrainingStep {
 public:
  virtual ~TrainingStep() = default;

  [[nodiscard]] virtual int64_t step() const = 0;
  // The parameters that get a gradient.
  [[nodiscard]] virtual const std::vector<std::string>& params() const = 0;

  // Runs forward and backward, replacing all gradients, and returns the loss.
  // The first call of a step gives the metrics that are reported.
  virtual double ComputeGradients() = 0;

  [[nodiscard]] virtual std::vector<float> Values(
      const std::string& param) const = 0;
  // Sets a parameter for this step's passes only: the updater gets the values
  // as they were.
  virtual void SetValues(const std::string& param,
                         std::span<const float> values) = 0;

  [[nodiscard]] virtual std::vector<float> Gradient(
      const std::string& param) const = 0;
  virtual void SetGradient(const std::string& param,
                           std::span<const float> gradient) = 0;
};

// A function that leaves the gradients that the updater is to apply. It must
// call ComputeGradients before it touches one. Each worker group calls it on a
// thread of its own. Throw any std::exception to end the job with its text.
using UserAlgorithm =
    std::function<void(const AlgProto& conf, TrainingStep& step)>;

}  // namespace singa

#endif  // SINGA_ALGORITHM_H_
