// Parameters that only this worker has are updated inside the step, on its
// device, each as soon as backward has finished with it. No gradient outlives
// its layer.

#include "net/param_layout.h"
#include "net/passes.h"
#include "net/scaled_update.h"

namespace singa {

void UpdateLocally(const UpdateRule& rule, const ParamTable& table,
                   Program& program) {
  std::vector<Tensor> values(table.size());
  for (int id = 0; id < std::ssize(program.tensors); ++id) {
    if (program.tensors[id].param >= 0 && program.tensors[id].slot == 0)
      values[program.tensors[id].param] = {id};
  }
  for (Instruction& instruction : program.instructions) {
    const auto* ready = std::get_if<GradientReady>(&instruction.work);
    if (ready == nullptr || program.tensors[ready->gradient.id].storage ==
                                TensorPlan::Storage::kParam)
      continue;
    const StoredParam& param = table[ready->param];
    const ParamProto& conf = param.options();
    const Tensor weights = values[ready->param];
    const auto state = [&](int slot) {
      TensorPlan tensor = program.tensors[weights.id];
      tensor.slot = slot;
      return slot <= rule.StateCount() ? program.Add(tensor) : Tensor{};
    };
    const int64_t count = program.tensors[weights.id].bytes / kFloatBytes;
    instruction.work =
        Update{count, ready->gradient,
               ScaledUpdate(rule, conf.lr_scale(), conf.wd_scale(),
                            {weights, state(1), state(2)})};
  }
}

}  // namespace singa
