// Brings pixels to another size and number of channels, with zimg.

#ifndef SINGA_DATA_IMAGE_IMAGE_RESIZE_H_
#define SINGA_DATA_IMAGE_IMAGE_RESIZE_H_

#include <cstdint>
#include <vector>

#include "base/shape.h"
#include "data/image/image_decoder.h"

namespace singa {

// Resizes the whole image to `shape`: (1 or 3 channels, height, width). The
// filter is bilinear, widened when it shrinks so that every pixel counts. It
// works in integers, so all CPUs agree, and it leaves an image of the right
// size exact. The values go from 0 to 255, and are whole unless the image is
// deep.
std::vector<float> ResizeImage(const ImageHeader& header, const Pixels& pixels,
                               const Shape& shape);

}  // namespace singa

#endif  // SINGA_DATA_IMAGE_IMAGE_RESIZE_H_
