// The release of singa.

#ifndef SINGA_VERSION_H_
#define SINGA_VERSION_H_

#include <string_view>

namespace singa {

inline constexpr std::string_view kVersion = "0.4.0";

}  // namespace singa

#endif  // SINGA_VERSION_H_
