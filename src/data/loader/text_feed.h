// The feed of a kCharRNN layer.

#ifndef SINGA_DATA_LOADER_TEXT_FEED_H_
#define SINGA_DATA_LOADER_TEXT_FEED_H_

#include <cstdint>
#include <memory>

#include "data/loader/feed.h"

namespace singa {

// As Feed::Open.
std::unique_ptr<Feed> OpenTextFeed(const Job& job, const LayerProto& layer,
                                   int64_t memory_limit);

}  // namespace singa

#endif  // SINGA_DATA_LOADER_TEXT_FEED_H_
