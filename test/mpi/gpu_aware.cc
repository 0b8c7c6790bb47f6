// Makes the real MPI library CUDA-aware for the simulated GPUs, through its
// profiling interface. These two collectives then take nothing but a GPU's
// memory, which MPI itself could not touch.

#include <mpi.h>

#include "accelerator/platform.h"

namespace {

void* BytesBehind(const void* address) {
  const auto place = singa::simulated::LoadedMachine().memory.Find(address, 1);
  if (place.owner == singa::simulated::kPinned)
    throw singa::RunError("pinned memory went to a CUDA-aware MPI");
  return place.bytes.get();
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int MPIX_Query_cuda_support() { return 1; }

int MPI_Ialltoallv(const void* sent, const int sent_counts[],
                   const int sent_firsts[], MPI_Datatype sent_type,
                   void* received, const int counts[], const int firsts[],
                   MPI_Datatype type, MPI_Comm ranks, MPI_Request* request) {
  return PMPI_Ialltoallv(BytesBehind(sent), sent_counts, sent_firsts, sent_type,
                         BytesBehind(received), counts, firsts, type, ranks,
                         request);
}

int MPI_Iallgatherv(const void* in_place, int sent_count,
                    MPI_Datatype sent_type, void* values, const int counts[],
                    const int firsts[], MPI_Datatype type, MPI_Comm ranks,
                    MPI_Request* request) {
  return PMPI_Iallgatherv(in_place, sent_count, sent_type, BytesBehind(values),
                          counts, firsts, type, ranks, request);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
