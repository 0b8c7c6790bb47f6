// How a net that does not update its own parameters meets whoever does.

#ifndef SINGA_NET_PARAM_TRAFFIC_H_
#define SINGA_NET_PARAM_TRAFFIC_H_

namespace singa {

class ParamTraffic {
 public:
  virtual ~ParamTraffic() = default;

  // If not, WaitForWeights is never called, and the device can run longer
  // stretches of the step at once.
  [[nodiscard]] virtual bool awaits_values() const { return true; }

  // Returns when the store holds the value of `param` for this step.
  virtual void WaitForWeights(int param) = 0;
  // The store holds its gradient, and the step reads neither array again.
  virtual void PushGradient(int param) = 0;
};

}  // namespace singa

#endif  // SINGA_NET_PARAM_TRAFFIC_H_
