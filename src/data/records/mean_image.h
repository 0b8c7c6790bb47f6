// The mean that kRGBImage subtracts.

#ifndef SINGA_DATA_RECORDS_MEAN_IMAGE_H_
#define SINGA_DATA_RECORDS_MEAN_IMAGE_H_

#include <vector>

#include "base/shape.h"
#include "config/job.h"

namespace singa {

// Reads the layer's rgbimage_conf.meanfile, or nothing if it names none: a
// value for each of `sample_shape`, which is (channels, height, width) before
// any crop. Throws InputError.
std::vector<float> ReadMeanImage(const Job& job, const LayerProto& layer,
                                 const Shape& sample_shape);

}  // namespace singa

#endif  // SINGA_DATA_RECORDS_MEAN_IMAGE_H_
