#include "net/reshard.h"

#include <algorithm>
#include <vector>

namespace singa {
namespace {

// A tensor that has one block of a value.
struct BlockTensor {
  Block block;
  Tensor tensor;
};

// Copies blocks of one value between tensors. In either layout, a block is a
// rectangle of a matrix.
class BlockCopier {
 public:
  BlockCopier(Emitter& emitter, const Shape& shape, Layout layout)
      : emitter_(emitter), shape_(shape) {
    const int64_t pixels = CountValues(shape) / shape[0] / shape[1];
    const bool channels_last =
        layout == Layout::kChannelsLast && shape.size() == 4;
    (channels_last ? per_row_ : per_feature_) = pixels;
  }

  BlockTensor New(const Block& block) {
    return {block, emitter_.New(block.CountIn(shape_))};
  }

  void Copy(const Block& block, const BlockTensor& from,
            const BlockTensor& to) {
    emitter_.Emit(CopyColumns{block.rows * per_row_,
                              block.features * per_feature_, from.tensor,
                              Width(from), Offset(block, from), to.tensor,
                              Width(to), Offset(block, to)});
  }

  // A tensor that has only `block`.
  Tensor Cut(const Block& block, const BlockTensor& from) {
    if (block == from.block) return from.tensor;
    const BlockTensor cut = New(block);
    Copy(block, from, cut);
    return cut.tensor;
  }

 private:
  [[nodiscard]] int64_t Width(const BlockTensor& held) const {
    return held.block.features * per_feature_;
  }
  [[nodiscard]] int64_t Offset(const Block& block,
                               const BlockTensor& held) const {
    return (block.first_row - held.block.first_row) * per_row_ * Width(held) +
           (block.first_feature - held.block.first_feature) * per_feature_;
  }

  Emitter& emitter_;
  const Shape& shape_;
  int64_t per_row_ = 1;      // The matrix's rows for each of the value's.
  int64_t per_feature_ = 1;  // The matrix's columns for each feature.
};

}  // namespace

// Each kind of step is done for all peers at once, so that a GPU is waited for
// once on the way out.
Tensor Resharder::Transfer(GroupEmitter& emitter, Layout layout, Tensor x,
                           bool back) const {
  const Shape& shape = reshard_.shape;
  const auto handed = [&](int sender, int receiver) {
    return back ? reshard_.BlockSent(receiver, sender)
                : reshard_.BlockSent(sender, receiver);
  };
  const BlockTensor source{
      (back ? reshard_.to : reshard_.from).BlockOf(shape, worker_), x};
  const Block target =
      (back ? reshard_.from : reshard_.to).BlockOf(shape, worker_);
  const int workers = std::max(reshard_.from.holders(), reshard_.to.holders());
  BlockCopier copier(emitter, shape, layout);

  // Each worker starts with its neighbour, so that they do not all send to the
  // same peer at once.
  std::vector<Send> sends;
  for (int distance = 1; worker_ < workers && distance < workers; ++distance) {
    const int peer = (worker_ + distance) % workers;
    if (const Block block = handed(worker_, peer); !block.empty())
      sends.push_back({peer, block.CountIn(shape), copier.Cut(block, source),
                       reshard_.exact});
  }
  for (const Send& send : sends) emitter.EmitSend(send);

  std::vector<BlockTensor> parts;
  for (int peer = 0; peer < workers; ++peer) {
    const Block block = handed(peer, worker_);
    if (block.empty()) continue;
    parts.push_back(peer == worker_ ? source : copier.New(block));
    if (peer != worker_)
      emitter.EmitReceive({peer, block.CountIn(shape), parts.back().tensor});
  }

  if (parts.size() == 1) return copier.Cut(target, parts[0]);
  if (!parts.empty() && back && reshard_.to.kind() == Sharding::Kind::kCopies) {
    const int64_t count = target.CountIn(shape);
    Tensor sum = copier.Cut(target, parts[0]);
    for (size_t i = 1; i < parts.size(); ++i)
      sum = emitter.Compute(
          count,
          Elementwise{.count = count,
                      .x = sum,
                      .epilogue = {.addend = copier.Cut(target, parts[i])}});
    return sum;
  }
  const BlockTensor whole = copier.New(target);
  for (const BlockTensor& part : parts)
    copier.Copy(part.block.Overlap(target), part, whole);
  return whole.tensor;
}

}  // namespace singa
