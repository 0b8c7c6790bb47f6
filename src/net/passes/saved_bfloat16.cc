// An activation is copied to bfloat16 after its last use in forward, and back
// before its first use in backward.

#include <utility>
#include <vector>

#include "net/passes/passes.h"
#include "ops/operand_use.h"

namespace singa {
namespace {

class SavedActivations {
 public:
  explicit SavedActivations(Plan& plan)
      : plan_(plan), program_(plan.program), saved_(program_.tensors.size()) {}

  void Run() && {
    for (Instruction& instruction : program_.ungrouped) Survey(instruction);
    for (Instruction& instruction : program_.instructions) {
      instruction.Operands([&](Tensor tensor, Access) {
        Saved& saved = saved_[tensor.id];
        ++(instruction.pass == Pass::kForward ? saved.forward_uses
                                              : saved.backward_uses);
      });
    }
    for (Saved& saved : saved_)
      saved.is_exact |= saved.forward_uses == 0 || saved.backward_uses == 0;
    for (Instruction& instruction : program_.instructions) Rewrite(instruction);
    program_.instructions = std::move(work_);
  }

 private:
  struct Saved {
    bool is_exact = false;
    int forward_uses = 0;  // Those that are still to come.
    int backward_uses = 0;
    Tensor narrow;
    Tensor in_forward;  // The rounded values, if forward reads those.
    Tensor in_backward;
  };

  void Survey(Instruction& instruction) {
    // Predictions and targets keep their digits.
    const bool is_loss = plan_.layers[instruction.layer].traits.is_loss;
    instruction.Operands([&](Tensor& tensor, Access access) {
      OperandUse use = OperandUse::kFloat32;
      if (auto* operation = std::get_if<Operation>(&instruction.work))
        use =
            std::visit([&](auto& op) { return UseOf(op, tensor); }, *operation);
      saved_[tensor.id].is_exact |=
          is_loss || program_.tensors[tensor.id].bytes == 0 ||
          program_.tensors[tensor.id].storage !=
              TensorPlan::Storage::kTransient ||
          (instruction.pass != Pass::kForward &&
           (use == OperandUse::kFloat32 || Writes(access)));
    });
  }

  void Rewrite(Instruction& instruction) {
    // Backward computes attention's scores again, and sets them against the
    // sums of forward's. So both must have the same factors.
    const auto* attention = instruction.As<Attention>();
    std::vector<Tensor> finished;
    instruction.Operands([&](Tensor& operand, Access) {
      const Tensor tensor = operand;
      Saved& saved = saved_[tensor.id];
      if (saved.is_exact) return;
      if (instruction.pass != Pass::kForward) {
        operand = Widened(tensor, saved.in_backward, instruction);
        return;
      }
      if (attention != nullptr &&
          (&operand == &attention->q || &operand == &attention->k))
        operand = Widened(tensor, saved.in_forward, instruction);
      if (--saved.forward_uses == 0) finished.push_back(tensor);
    });
    work_.push_back(instruction);
    for (const Tensor tensor : finished) Narrowed(tensor, instruction);
  }

  Tensor Narrowed(Tensor tensor, const Instruction& user) {
    Tensor& narrow = saved_[tensor.id].narrow;
    if (narrow) return narrow;
    TensorPlan plan{program_.tensors[tensor.id].bytes};
    plan.MakeBfloat16();
    return narrow = Copy(tensor, plan, user);
  }

  Tensor Widened(Tensor tensor, Tensor& wide, const Instruction& user) {
    if (wide) return wide;
    const TensorPlan plan{program_.tensors[tensor.id].bytes};
    return wide = Copy(Narrowed(tensor, user), plan, user);
  }

  Tensor Copy(Tensor from, const TensorPlan& plan, const Instruction& user) {
    const Tensor to = program_.Add(plan);
    work_.push_back(
        {Elementwise{plan.values(), from, to}, user.layer, user.pass});
    return to;
  }

  const Plan& plan_;
  Program& program_;
  std::vector<Saved> saved_;  // By Tensor::id.
  std::vector<Instruction> work_;
};

int64_t ArenaBytes(Program program) {
  PlanMemory(program);
  return program.arena_bytes;
}

}  // namespace

void SaveInBfloat16(Plan& plan) {
  Program plain = plan.program;
  SavedActivations(plan).Run();
  if (ArenaBytes(plan.program) >= ArenaBytes(plain))
    plan.program = std::move(plain);
}

}  // namespace singa
