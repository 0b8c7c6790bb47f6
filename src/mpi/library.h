// The calls that singa makes on MPI. The module libsinga_mpi.so implements them
// and holds nothing else, so that only it depends on a site's MPI.

#ifndef SINGA_MPI_LIBRARY_H_
#define SINGA_MPI_LIBRARY_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace singa {

struct MpiWorld {
  int rank = 0;
  int size = 1;
  bool one_host = true;
};

// A started MPI. Only the thread that started it may use it. Failures are
// RunErrors. A transfer cannot be taken back, so its memory must last until it
// is done or the process ends.
class MpiLibrary {
 public:
  // Called by Poll when a transfer is done. It may start others.
  using Done = std::function<void()>;

  struct Incoming {
    int rank = 0;
    int tag = 0;
    size_t bytes = 0;
  };

  virtual ~MpiLibrary() = default;

  [[nodiscard]] virtual MpiWorld world() const = 0;

  virtual void Send(int rank, int tag, std::span<const std::byte> bytes,
                    Done done) = 0;
  // The next message, if one is waiting. One rank's messages come in order.
  virtual std::optional<Incoming> Probe() = 0;
  virtual void Receive(const Incoming& incoming, std::byte* into,
                       Done done) = 0;

  // Moves the transfers on without waiting, and returns how many it finished.
  virtual int Poll() = 0;
  [[nodiscard]] virtual bool is_idle() const = 0;

  // Ends MPI, once every rank has called Finalize. No call may follow.
  virtual void Finalize() = 0;
  // Has the launcher end every rank.
  virtual void Abort(int status) = 0;
};

// What the module exports as `singa_mpi_module`.
struct MpiModule {
  const char* interface;  // A digest of this file. It stays the first field.
  // The library's name, such as "Open MPI v4.1.4". Needs no launcher.
  std::string (*version)();
  // Starts MPI, and waits for every rank. A process can call it once.
  std::unique_ptr<MpiLibrary> (*start)();
};

// Loads libsinga_mpi.so from the executable's folder. The text of its
// InputError is a clause, such as "the MPI module X is missing".
const MpiModule& LoadMpi();

// For -version: the library's name, or "no MPI" and why.
std::string DescribeMpi();

}  // namespace singa

#endif  // SINGA_MPI_LIBRARY_H_
