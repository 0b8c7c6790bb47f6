#include "mpi/library.h"

#include <fmt/core.h>

#include <stdexcept>

#include "base/module_file.h"

namespace singa {

const MpiModule& LoadMpi() {
  constexpr ModuleFile kMpi{
      .name = "MPI",
      .file = "libsinga_mpi.so",
      .symbol = "singa_mpi_module",
      .interface = SINGA_MPI_INTERFACE,
      .built_with = "MPI's headers and library, such as libopenmpi-dev,",
      .needs = "the MPI libraries that it was built with"};
  return *static_cast<const MpiModule*>(kMpi.Load(kMpi.Path()));
}

std::string DescribeMpi() try {
  return fmt::format("MPI ({})", LoadMpi().version());
} catch (const std::runtime_error& error) {
  return fmt::format("no MPI ({})", error.what());
}

}  // namespace singa
