// Loads the MPI module on demand, so that singa starts without MPI.

#ifndef SINGA_MPI_LOADER_H_
#define SINGA_MPI_LOADER_H_

#include "mpi/library.h"

namespace singa {

// Loads libsinga_mpi.so from the executable's folder. The text of its
// InputError is a clause, such as "the MPI module X is missing".
const MpiModule& LoadMpi();

// For -version: the library's name, or "no MPI" and why.
std::string DescribeMpi();

}  // namespace singa

#endif  // SINGA_MPI_LOADER_H_
