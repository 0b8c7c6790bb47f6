// All that the options of an input layer decide, for any type but kCharRNN.

#ifndef SINGA_DATA_LOADER_SAMPLE_SOURCE_H_
#define SINGA_DATA_LOADER_SAMPLE_SOURCE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/job.h"
#include "data/dataset/data_set.h"
#include "data/dataset/scaling.h"
#include "data/dataset/subset.h"
#include "data/loader/loader_request.h"

namespace singa {

struct SampleSource {
  // As DataLoader::Open.
  static SampleSource Open(const Job& job, const LayerProto& layer,
                           const LoaderRequest& request);

  std::unique_ptr<DataSet> data;
  InputMetadata metadata;
  Subset kept;  // All but the validation share.
  Scaling scaling;
  bool gives_labels;  // Whether any that `data` has are used.
  bool shuffle;
  int64_t random_skip;
  int64_t batch_size;
  std::optional<bool> prefetching;  // If the job says.

  // For messages.
  const google::protobuf::Message* conf;  // The block that has `path`.
  std::vector<std::string> paths;
  std::string_view how_to_add_labels;
  std::string_view how_to_fit_labels;
};

}  // namespace singa

#endif  // SINGA_DATA_LOADER_SAMPLE_SOURCE_H_
