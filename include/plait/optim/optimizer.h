#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "plait/core/named_arrays.h"
#include "plait/io/state.h"

namespace plait::optim {

/// Groups of parameters, each with its settings. The settings and the state are arrays that are
/// written in place, so a step can be part of a compiled function, which sees a new setting without
/// a new trace. Copies are the same optimiser.
class PLAIT_API Optimizer {
 public:
  /// Updates the parameters from the gradients that `backward` left. One that has none is skipped.
  void step() const;
  /// The same from a gradient for each of `parameters()`. A null one skips its parameter.
  void step(const std::vector<Array>& gradients) const;
  void zero_grad() const;

  /// Those of one group, or of all in order.
  std::vector<Array> parameters(std::optional<std::size_t> group = {}) const;
  std::size_t group_count() const;

  /// A setting, by the name that it has in the options, as a float64 array of no axes.
  Array setting(std::string_view name, std::size_t group = 0) const;
  /// Changes it for one group, or for all.
  void set(std::string_view name, double value, std::optional<std::size_t> group = {}) const;
  double lr() const { return setting("lr").item<double>(); }
  void set_lr(double lr) const { set("lr", lr); }

  /// The arrays themselves, and not copies.
  NamedArrays state_dict() const;
  void load_state_dict(const NamedArrays& state) const { load_state(state_dict(), state); }

 protected:
  /// Updates one parameter and its state. The gradient is in the state's dtype.
  using Rule = void (*)(const Array& parameter, const Array& gradient, const NamedArrays& state,
                        const NamedArrays& settings);
  using Settings = std::vector<std::pair<std::string, double>>;
  using MakeState = std::function<NamedArrays(const Array& zeros)>;

  explicit Optimizer(std::string name);
  /// `make_state` gets zeros like each parameter, in a dtype that is wide enough to add up in.
  void add_group(const std::vector<Array>& parameters, const Settings& settings, Rule rule,
                 const MakeState& make_state) const;
  /// State that belongs to no one parameter.
  void add_state(const NamedArrays& arrays) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

struct SgdOptions {
  double lr = 1e-3;
  /// It can be changed later only if it is not 0.
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

/// The optimisers do what PyTorch's do.
class PLAIT_API SGD : public Optimizer {
 public:
  explicit SGD(const std::vector<Array>& parameters, const SgdOptions& options = {});
  void add_param_group(const std::vector<Array>& parameters, const SgdOptions& options) const;
};

struct AdamOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  /// Otherwise 0, or for `AdamW` 0.01.
  std::optional<double> weight_decay{};
  bool amsgrad = false;
};

/// Its weight decay is added to the gradient.
class PLAIT_API Adam : public Optimizer {
 public:
  explicit Adam(const std::vector<Array>& parameters, const AdamOptions& options = {})
      : Adam(parameters, options, false) {}
  void add_param_group(const std::vector<Array>& parameters, const AdamOptions& options) const;

 protected:
  Adam(const std::vector<Array>& parameters, const AdamOptions& options, bool is_decoupled);

 private:
  bool is_decoupled_;
};

/// Its weight decay shrinks the parameters directly.
class AdamW : public Adam {
 public:
  explicit AdamW(const std::vector<Array>& parameters, const AdamOptions& options = {})
      : Adam(parameters, options, true) {}
};

}  // namespace plait::optim
