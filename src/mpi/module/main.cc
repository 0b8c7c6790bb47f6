// libsinga_mpi.so: the one file that is compiled against MPI.

#include <mpi.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "mpi/library.h"

namespace singa {
namespace {

void Check(int code) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw RunError("MPI has failed (" + std::string(text.data(), length) +
                 "). Check that every rank is running and that the network is "
                 "up. -resume continues from the newest checkpoint");
}

class Library final : public MpiLibrary {
 public:
  Library() {
    int level = MPI_THREAD_SINGLE;
    Check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &level));
    if (level < MPI_THREAD_FUNNELED) {
      throw RunError(
          "this MPI allows no threads (MPI_THREAD_FUNNELED is needed); build "
          "singa against one that does");
    }
    Check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    Check(MPI_Comm_rank(MPI_COMM_WORLD, &world_.rank));
    Check(MPI_Comm_size(MPI_COMM_WORLD, &world_.size));
    world_.one_host = RanksOnThisHost() == world_.size;
  }

  [[nodiscard]] MpiWorld world() const override { return world_; }

  void Send(int rank, int tag, std::span<const std::byte> bytes,
            Done done) override {
    Check(MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE,
                    rank, tag, MPI_COMM_WORLD, Track(std::move(done))));
  }

  std::optional<Incoming> Probe() override {
    int found = 0;
    MPI_Status status{};
    Check(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found,
                     &status));
    if (found == 0) return std::nullopt;
    int bytes = 0;
    Check(MPI_Get_count(&status, MPI_BYTE, &bytes));
    return Incoming{status.MPI_SOURCE, status.MPI_TAG,
                    static_cast<size_t>(bytes)};
  }

  void Receive(const Incoming& incoming, std::byte* into, Done done) override {
    Check(MPI_Irecv(into, static_cast<int>(incoming.bytes), MPI_BYTE,
                    incoming.rank, incoming.tag, MPI_COMM_WORLD,
                    Track(std::move(done))));
  }

  int Poll() override {
    if (is_idle()) return 0;
    int count = 0;
    finished_.resize(requests_.size());
    Check(MPI_Testsome(static_cast<int>(requests_.size()), requests_.data(),
                       &count, finished_.data(), MPI_STATUSES_IGNORE));
    if (count == 0) return 0;
    for (int i = 0; i < count; ++i)
      std::exchange(dones_[finished_[i]], nullptr)();
    std::erase(requests_, MPI_REQUEST_NULL);
    std::erase(dones_, nullptr);
    return count;
  }

  [[nodiscard]] bool is_idle() const override { return requests_.empty(); }

  void Finalize() override { Check(MPI_Finalize()); }
  void Abort(int status) override { MPI_Abort(MPI_COMM_WORLD, status); }

 private:
  static int RanksOnThisHost() {
    MPI_Comm host = MPI_COMM_NULL;
    Check(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0,
                              MPI_INFO_NULL, &host));
    int ranks = 0;
    Check(MPI_Comm_size(host, &ranks));
    Check(MPI_Comm_free(&host));
    return ranks;
  }

  MPI_Request* Track(Done done) {
    dones_.push_back(std::move(done));
    return &requests_.emplace_back(MPI_REQUEST_NULL);
  }

  MpiWorld world_;
  std::vector<MPI_Request> requests_;
  std::vector<Done> dones_;  // By request.
  std::vector<int> finished_;
};

std::string Version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  Check(MPI_Get_library_version(text.data(), &length));
  const std::string_view all(text.data());
  std::string name(all.substr(0, all.find_first_of(",\n")));
  std::ranges::replace(name, '\t', ' ');
  return name;
}

std::unique_ptr<MpiLibrary> Start() { return std::make_unique<Library>(); }

}  // namespace
}  // namespace singa

extern "C" const singa::MpiModule singa_mpi_module{
    SINGA_MPI_INTERFACE, singa::Version, singa::Start};
