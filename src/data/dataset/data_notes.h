// What a reader has to tell people about its data.

#ifndef SINGA_DATA_DATASET_DATA_NOTES_H_
#define SINGA_DATA_DATASET_DATA_NOTES_H_

#include <string>
#include <vector>

namespace singa {

struct DataNotes {
  // Warnings, such as about files that were skipped.
  std::vector<std::string> warnings;
  // For prediction input (LoaderRequest::path) that has a file per sample: the
  // files' paths, in the order of a pass. They need not be UTF-8.
  std::vector<std::string> sample_names;
};

}  // namespace singa

#endif  // SINGA_DATA_DATASET_DATA_NOTES_H_
