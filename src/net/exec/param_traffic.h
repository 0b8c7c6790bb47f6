// The interface between a net and whatever updates its parameters for it.

#ifndef SINGA_NET_EXEC_PARAM_TRAFFIC_H_
#define SINGA_NET_EXEC_PARAM_TRAFFIC_H_

namespace singa {

class ParamTraffic {
 public:
  virtual ~ParamTraffic() = default;

  // Returns when the store holds the value of `param` for this step.
  virtual void WaitForWeights(int param) = 0;
  // Called once the store holds the gradient of `param`, and the step will read
  // neither the weights nor the gradient again.
  virtual void PushGradient(int param) = 0;
};

}  // namespace singa

#endif  // SINGA_NET_EXEC_PARAM_TRAFFIC_H_
