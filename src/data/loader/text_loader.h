// The data loader of a kCharRNN layer.

#ifndef SINGA_DATA_LOADER_TEXT_LOADER_H_
#define SINGA_DATA_LOADER_TEXT_LOADER_H_

#include <cstdint>
#include <memory>

#include "data/loader/data_loader.h"

namespace singa {

// Opens the layer's text, as DataLoader::Open describes.
std::unique_ptr<DataLoader> OpenTextLoader(const Job& job,
                                           const LayerProto& layer,
                                           const LoaderRequest& request);

}  // namespace singa

#endif  // SINGA_DATA_LOADER_TEXT_LOADER_H_
