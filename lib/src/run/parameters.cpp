#include "canter/run/parameters.hpp"

#include "canter/policy/neural_policy.hpp"
#include "canter/run/checkpoint.hpp"

namespace canter {
namespace {

/// Overwrites `own`, and keeps its type.
void assign_parameter(std::string_view name, const Tensor& given, Tensor& own) {
  if (given.shape() != own.shape())
    fail("the parameter '{}' has the shape {}, not {}", name, own.shape(), given.shape());
  visit_dtype(own.dtype(), [&]<class T>(T /*zero*/) {
    for (Index i = 0; T& element : own.values<T>()) {
      const double value = given.number(i / own.width(), i % own.width());
      ++i;
      // A module's buffer may hold an infinity of its own, as an attention mask does.
      if (!is_finite(static_cast<float>(value)) && value != static_cast<double>(element))
        fail<NumericError>("the parameter '{}' holds a NaN or an infinity", name);
      element = static_cast<T>(value);
    }
  });
}

}  // namespace

void set_parameters(Learner& learner, const NamedTensors& weights) {
  auto* policy = learner.policy().as_neural();
  if (policy == nullptr) fail("only a built-in policy has parameters");
  NamedTensors all = policy->parameters();
  for (const auto& [name, given] : weights) {
    if (all.contains(name)) continue;
    const auto names = all | std::views::keys;
    fail_unknown("parameter", name, std::vector<std::string_view>(names.begin(), names.end()));
  }
  for (auto& [name, own] : all) {
    if (!weights.contains(name))
      fail("the parameter '{}' is missing: start from all of parameters()", name);
    assign_parameter(name, weights.at(name), own);
  }
  policy->set_parameters(all);
  copy_policy(*policy, learner);  // so that the learner drops what belonged to the old weights
}

}  // namespace canter
