// What the job and a model decide about the encodings of an input's table.

#ifndef SINGA_DATA_LOADER_TABLE_INPUT_H_
#define SINGA_DATA_LOADER_TABLE_INPUT_H_

#include <memory>
#include <vector>

#include "config/job.h"
#include "data/dataset/data_set.h"
#include "data/dataset/subset.h"

namespace singa {

// `own` with the features of `known` and their encodings, or with no features
// if it has others. A feature of `known` may have passed for an id.
TableSchema WithFeaturesOf(const TableSchema& known, TableSchema own);

// Whether `conf` leaves the features, ids and ignored columns of `known` as
// they are.
bool KeepsRoles(const StoreProto& conf, const TableSchema& known);

// Throws InputError if a `column` of the layer contradicts the model's
// `schema`.
void CheckWrittenColumns(const Job& job, const LayerProto& layer,
                         const TableSchema& schema);

// A job may tell a trained model of more marks for a gap.
void AddMissingMarks(const StoreProto& conf, TableSchema& schema);

// The encodings of a new model, or none if the net takes the numbers as they
// are. Throws InputError if a checkpoint could not hold them.
std::vector<ColumnEncoding> FitTable(const Job& job, const LayerProto& layer,
                                     const DataSet& cells, const Subset& kept);

// `cells`, in any format, encoded as `model` says. Without encodings there, the
// reader's own say what fills a gap. `is_other_data` is as for Encode.
std::unique_ptr<DataSet> EncodeTable(const Job& job, const LayerProto& layer,
                                     std::unique_ptr<DataSet> cells,
                                     const TableSchema& model,
                                     bool is_other_data);

}  // namespace singa

#endif  // SINGA_DATA_LOADER_TABLE_INPUT_H_
