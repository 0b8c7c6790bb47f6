// Puts an image that has transparent parts on a background.

#ifndef SINGA_DATA_IMAGE_TRANSPARENCY_H_
#define SINGA_DATA_IMAGE_TRANSPARENCY_H_

#include "data/image/image_decoder.h"

namespace singa {

// The background is white, or black if most of what is visible is light.
void Flatten(Pixels& pixels);

}  // namespace singa

#endif  // SINGA_DATA_IMAGE_TRANSPARENCY_H_
