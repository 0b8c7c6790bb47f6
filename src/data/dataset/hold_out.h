// Chooses the samples that training leaves out, by a keyed hash of their
// values or of their group, or by their time. Adding, sorting or repeating
// samples then moves none across the line.

#ifndef SINGA_DATA_DATASET_HOLD_OUT_H_
#define SINGA_DATA_DATASET_HOLD_OUT_H_

#include <span>

#include "data/dataset/data_set.h"
#include "data/dataset/subset.h"

namespace singa {

// The hold-out of `sets`, which are equally long and read in step. `rule` is
// that of the model so far. It is narrowed if `share` is another or it goes by
// time, and with `keeps_classes` it exempts a sample of each class that
// training would lack. The result may be empty, or everything.
Subset HoldOut(std::span<const DataSet* const> sets, float share,
               bool keeps_classes, HoldOutRule& rule);

}  // namespace singa

#endif  // SINGA_DATA_DATASET_HOLD_OUT_H_
