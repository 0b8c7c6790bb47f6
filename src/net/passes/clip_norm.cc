// The norm is that of the group's summed gradient. A ShardedExchange has that
// in parts, and needs no pass. Otherwise no worker has it, so each first sums
// one part of it, as in a reduce-scatter, and the group adds the parts'
// squares. Each worker then scales its own terms, and the exchange goes on as
// ever.

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "net/params/param_layout.h"
#include "net/passes/passes.h"

namespace singa {
namespace {

class NormClipper {
 public:
  NormClipper(const PlanRequest& request, int layer, Program& program)
      : request_(request),
        layer_(layer),
        program_(program),
        squares_(program.Add({sizeof(double)})) {
    // Two float32 zeros are a float64 zero.
    Add(Elementwise{.count = 2, .out = squares_});
  }

  // Counts a gradient that only this worker has.
  void AddSquares(Tensor gradient) {
    constexpr int64_t kMostColumns = 4096;
    constexpr int64_t kFewestColumns = 64;
    const int64_t count = CountOf(gradient);
    int64_t columns = std::gcd(count, kMostColumns);
    if (columns < kFewestColumns) columns = count;
    Add(SumSquares{count / columns, columns, gradient, squares_});
  }

  // Counts the sums over the group of `gradients`, which are seen end to end.
  void AddSquaresOfSums(const std::vector<Tensor>& gradients) {
    constexpr int64_t kMostPartValues = 1 << 22;
    const int workers = request_.workers;
    int64_t all = 0;
    for (const Tensor gradient : gradients) all += CountOf(gradient);
    for (int64_t first = 0; first < all; first += workers * kMostPartValues) {
      const int64_t count = std::min(all - first, workers * kMostPartValues);
      const auto part = [&](int worker) {
        return BatchPart::Of(count, worker, workers);
      };
      std::vector<Send> sends;
      for (int distance = 1; distance < workers; ++distance) {
        const int peer = (request_.worker + distance) % workers;
        if (const BatchPart sent = part(peer); sent.rows > 0)
          sends.push_back({peer, sent.rows,
                           Gather(gradients, first + sent.first, sent.rows)});
      }
      const BatchPart own = part(request_.worker);
      const Tensor term = own.rows > 0
                              ? Gather(gradients, first + own.first, own.rows)
                              : Tensor();
      // No kernel may come between the sends and the receives of one trade.
      for (const Send& send : sends) Add(send);
      if (term) AddSquares(SumOverWorkers(term));
    }
  }

  std::vector<Instruction> Scale(const std::vector<Tensor>& gradients,
                                 float limit) && {
    if (request_.workers > 1) Add(GroupSum{1, squares_});
    for (const Tensor gradient : gradients)
      Add(ClipByNorm{CountOf(gradient), limit, gradient, squares_, gradient});
    return std::move(work_);
  }

 private:
  [[nodiscard]] int64_t CountOf(Tensor tensor) const {
    return program_.tensors[tensor.id].bytes / kFloatBytes;
  }
  Tensor New(int64_t count) { return program_.Add({count * kFloatBytes}); }
  void Add(const auto& work) { work_.push_back({work, layer_, Pass::kUpdate}); }

  // `count` values of `gradients` from place `first` on.
  Tensor Gather(const std::vector<Tensor>& gradients, int64_t first,
                int64_t count) {
    const Tensor part = New(count);
    int64_t start = 0;
    for (const Tensor gradient : gradients) {
      const int64_t begin = std::max(first, start);
      const int64_t end = std::min(first + count, start + CountOf(gradient));
      if (begin < end)
        Add(CopyColumns::Range(end - begin, gradient, begin - start, part,
                               begin - first));
      start += CountOf(gradient);
    }
    return part;
  }

  Tensor SumOverWorkers(Tensor own) {
    const int64_t count = CountOf(own);
    std::vector<Tensor> terms(request_.workers, own);
    for (int peer = 0; peer < request_.workers; ++peer) {
      if (peer == request_.worker) continue;
      terms[peer] = New(count);
      Add(Receive{peer, count, terms[peer]});
    }
    Tensor sum;
    for (const Tensor term : terms) {
      const Tensor next = sum ? New(count) : term;
      if (sum) Add(Elementwise{count, sum, next, {.addend = term}});
      sum = next;
    }
    return sum;
  }

  const PlanRequest& request_;
  int layer_;
  Program& program_;
  Tensor squares_;
  std::vector<Instruction> work_;
};

}  // namespace

void ClipGradients(float limit, const PlanRequest& request,
                   const ParamTable& table, Plan& plan) {
  std::vector<Instruction>& work = plan.program.instructions;
  const auto marks = std::stable_partition(
      work.begin(), work.end(), [](const Instruction& each) {
        return !std::holds_alternative<GradientReady>(each.work);
      });
  NormClipper clipper(request, static_cast<int>(plan.layers.size()) - 1,
                      plan.program);
  std::vector<Tensor> all;
  std::vector<Tensor> summed;
  for (auto mark = marks; mark != work.end(); ++mark) {
    const auto& ready = std::get<GradientReady>(mark->work);
    all.push_back(ready.gradient);
    if (request.workers > 1 && !table[ready.param].in_shards()) {
      summed.push_back(ready.gradient);
    } else {
      clipper.AddSquares(ready.gradient);
    }
  }
  clipper.AddSquaresOfSums(summed);
  const std::vector<Instruction> added = std::move(clipper).Scale(all, limit);
  work.insert(marks, added.begin(), added.end());
  plan.exchanges_values |= request.workers > 1;
}

void ClipInUpdates(Program& program) {
  std::map<int, Update*> updates;  // By their gradients.
  for (Instruction& instruction : program.instructions) {
    if (auto* update = instruction.As<Update>())
      updates[update->gradient.id] = update;
  }
  std::vector<Instruction> kept;
  for (Instruction& instruction : program.instructions) {
    const auto* clip = instruction.As<ClipByNorm>();
    if (clip == nullptr || !updates.contains(clip->out.id)) {
      kept.push_back(instruction);
      continue;
    }
    updates[clip->out.id]->squares = clip->squares;
    updates[clip->out.id]->limit = clip->limit;
  }
  program.instructions = std::move(kept);
}

}  // namespace singa
