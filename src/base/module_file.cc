#include "base/module_file.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <system_error>

#include "base/error.h"

namespace singa {

std::filesystem::path ModuleFile::Path() const {
  std::error_code error;
  const std::filesystem::path executable =
      std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) {
    throw InputError(
        fmt::format("the {} module cannot be found without /proc/self/exe ({})",
                    name, error.message()));
  }
  return executable.parent_path() / file;
}

const void* ModuleFile::Load(const std::filesystem::path& path) const {
  if (std::error_code error; !std::filesystem::exists(path, error)) {
    throw InputError(fmt::format(
        "the {} module {} is missing (bin/build.sh builds it where {} "
        "are found, and it must stay beside the executable)",
        name, path.string(), built_with));
  }
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw InputError(
        fmt::format("the {} module cannot be loaded ({}; it needs {}, whose "
                    "folders may be named in LD_LIBRARY_PATH)",
                    name, dlerror(), needs));
  }
  const void* const module = dlsym(library, symbol);
  if (module == nullptr ||
      *static_cast<const char* const*>(module) != interface) {
    throw InputError(fmt::format(
        "the {} module {} is from another version of singa (build both again)",
        name, path.string()));
  }
  return module;
}

}  // namespace singa
