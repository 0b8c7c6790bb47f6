// The state of the outer step of local steps, as slots of a parameter.

#ifndef SINGA_OPTIM_OUTER_SLOTS_H_
#define SINGA_OPTIM_OUTER_SLOTS_H_

namespace singa {

// The slot of the outer weights, after the weights, h and v. The next one has
// their momentum.
inline constexpr int kOuterSlot = 3;

}  // namespace singa

#endif  // SINGA_OPTIM_OUTER_SLOTS_H_
