// Quoting for commands that people paste into a shell.

#ifndef SINGA_BASE_SHELL_WORD_H_
#define SINGA_BASE_SHELL_WORD_H_

#include <string>
#include <string_view>

namespace singa {

// `text` as one word of a POSIX shell.
std::string ShellWord(std::string_view text);

}  // namespace singa

#endif  // SINGA_BASE_SHELL_WORD_H_
