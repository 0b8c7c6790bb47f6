// Optional parts of singa, which are shared objects loaded on demand.

#ifndef SINGA_BASE_MODULE_FILE_H_
#define SINGA_BASE_MODULE_FILE_H_

#include <filesystem>
#include <string_view>

namespace singa {

// Finds and loads one module. Its InputErrors are clauses, such as "the MPI
// module X is missing".
struct ModuleFile {
  // Where `file` is, beside the executable.
  [[nodiscard]] std::filesystem::path Path() const;
  // Gives `symbol` in the module at `path`: a struct whose first field is a C
  // string, which must equal `interface`. The module is never closed, since
  // its libraries' threads and exit handlers run to the end.
  [[nodiscard]] const void* Load(const std::filesystem::path& path) const;

  std::string_view name;  // Such as "CUDA".
  const char* file;
  const char* symbol;
  std::string_view interface;
  // For messages: what a build must find, and what the module links to.
  std::string_view built_with, needs;
};

}  // namespace singa

#endif  // SINGA_BASE_MODULE_FILE_H_
