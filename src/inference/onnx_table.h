// The ONNX inputs of a table, and the nodes that encode them as its schema
// says.

#ifndef SINGA_INFERENCE_ONNX_TABLE_H_
#define SINGA_INFERENCE_ONNX_TABLE_H_

#include "data/dataset/dataset_metadata.h"
#include "inference/onnx_graph.h"

namespace singa {

// Whether the model has an input for each feature, rather than one for all.
bool HasInputPerColumn(const TableSchema& schema);

// Declares the graph's inputs, and returns the samples as they are before their
// scaling. Data that is no table is taken as it is.
OnnxValue AddRawInputs(const InputMetadata& metadata, OnnxGraph& graph);

}  // namespace singa

#endif  // SINGA_INFERENCE_ONNX_TABLE_H_
