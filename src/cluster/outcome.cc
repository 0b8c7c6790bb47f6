#include "cluster/outcome.h"

#include <sys/mman.h>

#include <new>
#include <string_view>

#include "base/lost_peer.h"

namespace singa {

void Outcome::Fail(const std::exception_ptr& failure) noexcept {
  const auto keep = [this](Error kind, std::string_view message) {
    if (failed.exchange(true)) return;
    message.copy(text.data(), text.size() - 1);
    error = kind;
  };
  try {
    std::rethrow_exception(failure);
  } catch (const InputError& thrown) {
    keep(Error::kInput, thrown.what());
  } catch (const LostPeerError& thrown) {
    keep(Error::kLostPeer, thrown.what());
  } catch (const std::runtime_error& thrown) {
    keep(Error::kRun, thrown.what());
  } catch (const std::bad_alloc&) {
    keep(Error::kMemory, "");
  }
}

void Outcome::ThrowError() const {
  if (error == Error::kInput) throw InputError(text.data());
  if (error == Error::kRun) throw RunError(text.data());
  if (error == Error::kLostPeer) throw LostPeerError(text.data());
  if (error == Error::kMemory) throw std::bad_alloc();
}

SharedOutcome MakeSharedOutcome() {
  void* memory = mmap(nullptr, sizeof(Outcome), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return {new (memory) Outcome,
          [](Outcome* outcome) { munmap(outcome, sizeof(Outcome)); }};
}

}  // namespace singa
