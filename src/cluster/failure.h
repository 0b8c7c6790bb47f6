// Errors that pass from one process to another.

#ifndef SINGA_CLUSTER_FAILURE_H_
#define SINGA_CLUSTER_FAILURE_H_

#include <exception>

#include "proto/launch.pb.h"

namespace singa {

// `error` must be a std::runtime_error or a std::bad_alloc.
wire::Failure FailureOf(const std::exception_ptr& error);
std::exception_ptr ErrorOf(const wire::Failure& failure);

}  // namespace singa

#endif  // SINGA_CLUSTER_FAILURE_H_
