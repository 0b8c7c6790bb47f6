// Parts of messages for people.

#ifndef SINGA_BASE_TEXT_H_
#define SINGA_BASE_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace singa {

// ` Did you mean "NEAREST"?`, or "" if no candidate is close to `word`.
std::string Suggest(std::string_view word,
                    const std::vector<std::string>& candidates);

// A size as text, such as "512 B", "3.4 MiB" or "1.2 TiB".
std::string BytesText(int64_t bytes);

}  // namespace singa

#endif  // SINGA_BASE_TEXT_H_
