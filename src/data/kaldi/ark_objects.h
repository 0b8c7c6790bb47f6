// The objects of a Kaldi archive, in their binary and text forms. Each function
// reads the one after the current key, and throws InputError if it is another
// kind of object or is damaged.

#ifndef SINGA_DATA_KALDI_ARK_OBJECTS_H_
#define SINGA_DATA_KALDI_ARK_OBJECTS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "data/kaldi/ark_file.h"

namespace singa {

struct FeatureMatrix {
  int64_t frames = 0;  // May be 0.
  int64_t dimension = 0;
  std::vector<float> values;  // (frames, dimension), all finite.
  // The offset of `values` in the contents, if they are stored as plain floats.
  std::optional<int64_t> offset;
};

FeatureMatrix ReadFeatureMatrix(ArkFile& file);

// Reads a label for each frame.
std::vector<int32_t> ReadAlignment(ArkFile& file);

}  // namespace singa

#endif  // SINGA_DATA_KALDI_ARK_OBJECTS_H_
