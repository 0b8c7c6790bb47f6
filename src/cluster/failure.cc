#include "cluster/failure.h"

#include <new>

#include "base/lost_peer.h"

namespace singa {

wire::Failure FailureOf(const std::exception_ptr& error) {
  wire::Failure failure;
  try {
    std::rethrow_exception(error);
  } catch (const std::bad_alloc&) {
    failure.set_kind(wire::Failure::MEMORY);
  } catch (const std::runtime_error& thrown) {
    failure.set_text(thrown.what());
    if (dynamic_cast<const InputError*>(&thrown) != nullptr)
      failure.set_kind(wire::Failure::INPUT);
    if (dynamic_cast<const LostPeerError*>(&thrown) != nullptr)
      failure.set_kind(wire::Failure::LOST_PEER);
  }
  return failure;
}

std::exception_ptr ErrorOf(const wire::Failure& failure) {
  switch (failure.kind()) {
    case wire::Failure::MEMORY:
      return std::make_exception_ptr(std::bad_alloc());
    case wire::Failure::INPUT:
      return std::make_exception_ptr(InputError(failure.text()));
    case wire::Failure::LOST_PEER:
      return std::make_exception_ptr(LostPeerError(failure.text()));
    default:
      return std::make_exception_ptr(RunError(failure.text()));
  }
}

}  // namespace singa
