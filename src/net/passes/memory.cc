#include <algorithm>
#include <map>
#include <utility>

#include "net/passes/passes.h"

namespace singa {
namespace {

using Storage = TensorPlan::Storage;

// Hands out ranges of an arena that grows when no free one is large enough.
class Arena {
 public:
  [[nodiscard]] int64_t bytes() const { return end_; }

  // Takes from the smallest free range that fits.
  int64_t Take(int64_t bytes) {
    auto best = free_.end();
    for (auto range = free_.begin(); range != free_.end(); ++range) {
      if (range->second >= bytes &&
          (best == free_.end() || range->second < best->second))
        best = range;
    }
    if (best == free_.end()) {
      Release(end_, bytes);
      best = std::prev(free_.end());
      best->second = bytes;
      end_ = best->first + bytes;
    }
    const auto [offset, size] = *best;
    free_.erase(best);
    if (size > bytes) free_[offset + bytes] = size - bytes;
    return offset;
  }

  void Release(int64_t offset, int64_t bytes) {
    if (const auto after = free_.find(offset + bytes); after != free_.end()) {
      bytes += after->second;
      free_.erase(after);
    }
    const auto next = free_.lower_bound(offset);
    if (next != free_.begin() &&
        std::prev(next)->first + std::prev(next)->second == offset) {
      std::prev(next)->second += bytes;
    } else {
      free_[offset] = bytes;
    }
  }

 private:
  std::map<int64_t, int64_t> free_;  // Sizes by offset; neighbours are merged.
  int64_t end_ = 0;
};

Tensor OutOf(const Instruction& instruction) {
  const auto* operation = std::get_if<Operation>(&instruction.work);
  if (operation == nullptr) return {};
  return std::visit(
      [](const auto& op) -> Tensor {
        if constexpr (requires { op.out; }) return op.out;
        return {};
      },
      *operation);
}

bool IsInTrade(const Instruction& instruction) {
  return std::holds_alternative<Send>(instruction.work) ||
         std::holds_alternative<Receive>(instruction.work);
}

}  // namespace

void PlanMemory(Program& program) {
  std::vector<TensorPlan>& tensors = program.tensors;
  Arena arena;
  for (TensorPlan& tensor : tensors) {
    tensor.offset = tensor.storage == Storage::kKept
                        ? arena.Take(PaddedBytes(tensor.bytes))
                        : -1;
  }
  std::vector<int> uses_left(tensors.size());
  for (Instruction& instruction : program.instructions) {
    instruction.Operands(
        [&](Tensor tensor, Access) { ++uses_left[tensor.id]; });
  }
  const auto transient = [&](Tensor tensor) {
    return tensor && tensors[tensor.id].storage == Storage::kTransient;
  };

  std::vector<Tensor> finished;
  bool trades = false;
  for (Instruction& instruction : program.instructions) {
    // Consecutive sends and receives run at once, so they share no memory.
    if (!trades || !IsInTrade(instruction)) {
      for (const Tensor tensor : std::exchange(finished, {}))
        arena.Release(tensors[tensor.id].offset,
                      PaddedBytes(tensors[tensor.id].bytes));
    }
    trades = IsInTrade(instruction);
    // The result replaces an operand that has this one use left.
    const Tensor out = OutOf(instruction);
    Tensor replaced;
    instruction.Operands([&](Tensor tensor, Access access) {
      if (replaced || access != Access::kReadOrReplace ||
          uses_left[tensor.id] != 1 || !transient(tensor) || !transient(out) ||
          tensor.is_bfloat16() != out.is_bfloat16())
        return;
      replaced = tensor;
      tensors[out.id].offset = tensors[tensor.id].offset;
    });
    instruction.Operands([&](Tensor tensor, Access) {
      TensorPlan& plan = tensors[tensor.id];
      if (transient(tensor) && plan.offset < 0)
        plan.offset = arena.Take(PaddedBytes(plan.bytes));
    });
    instruction.Operands([&](Tensor tensor, Access) {
      if (--uses_left[tensor.id] == 0 && transient(tensor) &&
          tensor != replaced)
        finished.push_back(tensor);
    });
  }
  program.arena_bytes = arena.bytes();
}

}  // namespace singa
