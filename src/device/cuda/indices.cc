// The operations that read or give indices.

#include "device/cuda/index_kernels.h"
#include "device/cuda/operations.h"

namespace singa::cuda {

Kernel Prepare(const OneHot& op, Context& context) {
  return {.run = [op, &context](const Frame& frame) {
    context.ForEach(op.rows * op.vocabulary,
                    OneHotKernel{Extent(op.vocabulary), frame.Get(op.indices),
                                 frame.Get(op.out)});
  }};
}

Kernel Prepare(const Lookup& op, Context& context) {
  return {.run = [op, &context](const Frame& frame) {
    context.ForPacks(
        op.rows * op.table.columns, op.table.columns,
        LookupKernel{op.table, Extent(op.table.columns), frame.Get(op.indices),
                     frame.Get(op.weights), FinishedOf(op, frame)});
  }};
}

Kernel Prepare(const LookupGradient& op, Context& context) {
  return {
      op.rows * int64_t{sizeof(RowLink)}, [op, &context](const Frame& frame) {
        const float* indices = frame.Get(op.indices);
        auto* const links = reinterpret_cast<RowLink*>(frame.scratch);
        float* const out = frame.Get(op.out);

        context.ForEach(op.rows,
                        LinkRowsKernel{Narrow(op.rows), indices, links});
        CopyValues(nullptr, op.table.count(), out, context);
        context.ForEach(op.rows * op.table.columns,
                        LookupGradientKernel{op.table, Narrow(op.rows),
                                             Extent(op.table.columns), indices,
                                             links, frame.Get(op.dy), out});
      }};
}

Kernel Prepare(const ArgSort& op, Context& context) {
  return {.run = [op, &context](const Frame& frame) {
    context.ForTeams(TeamGrid::OfRows(op.rows, op.columns),
                     ArgSortKernel{Narrow(op.columns), Narrow(op.top),
                                   frame.Get(op.x), frame.Get(op.out)});
  }};
}

}  // namespace singa::cuda
