// What the labels of listed images stand for.

#ifndef SINGA_DATA_IMAGE_IMAGE_LABELS_H_
#define SINGA_DATA_IMAGE_IMAGE_LABELS_H_

#include <vector>

#include "data/dataset/sample_table.h"
#include "data/image/image_listing.h"

namespace singa {

// The images' labels: class numbers, class names or real values, as `options`
// or else the labels themselves say. Throws InputError.
LabelColumn LabelsOfImages(const std::vector<ListedImage>& images,
                           const ReadOptions& options);

}  // namespace singa

#endif  // SINGA_DATA_IMAGE_IMAGE_LABELS_H_
