// Rewrites SINGA 0.3's layer types as today's, once, right after parsing.

#ifndef SINGA_CONFIG_UPGRADE_H_
#define SINGA_CONFIG_UPGRADE_H_

#include <map>

#include "config/schema_fwd.h"

namespace singa {

// The type that the job file gives each layer whose type was rewritten.
using WrittenTypes = std::map<const LayerProto*, LayerType>;

// Replaces each type that is only another name for a type, or for a type with
// one option set. No code after this pass meets those names.
WrittenTypes UpgradeLayerTypes(JobProto& job);

}  // namespace singa

#endif  // SINGA_CONFIG_UPGRADE_H_
