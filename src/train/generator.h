// Writes text with a trained character model.

#ifndef SINGA_TRAIN_GENERATOR_H_
#define SINGA_TRAIN_GENERATOR_H_

#include <cstdint>
#include <string>
#include <vector>

#include "data/vocabulary.h"
#include "net/net.h"
#include "train/driver.h"
#include "train/run_plan.h"

namespace singa {

// The training net, cut to one sample and one time step, with its state carried
// from byte to byte.
class Generator {
 public:
  // Reads no text, unless that is what gives the vocabulary. Throws InputError.
  // `job` must outlive this.
  Generator(const Job& job, const GenerateRequest& request);

  // Its only net is `test`, which has no feed.
  [[nodiscard]] const RunPlan& plan() const { return plan_; }

  // Prints the prompt, then each byte as it is drawn. `params` are those of
  // plan(). Throws RunError.
  void Run(ParamStore& params, Device& device) const;

 private:
  [[nodiscard]] int32_t Choose(std::vector<float> scores, int64_t draw) const;

  const LayerProto& text_;
  GenerateRequest request_;
  RandomKey key_;
  Vocabulary vocabulary_;
  std::vector<int32_t> prompt_;
  RunPlan plan_;
  Tensor scores_;
  int64_t choices_ = 0;  // The indices that can be both printed and read.
};

}  // namespace singa

#endif  // SINGA_TRAIN_GENERATOR_H_
