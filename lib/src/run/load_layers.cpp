#include <set>

#include "canter/core/paths.hpp"
#include "canter/policy/neural_policy.hpp"
#include "canter/run/checkpoint.hpp"

namespace canter {
namespace {

bool is_in_layer(std::string_view name, std::string_view layer) {
  return name.starts_with(layer) && (name.size() == layer.size() || name[layer.size()] == '.');
}

/// From the same group and role if the file has them, and else from the first, and one that acts.
const Tensor* counterpart(const NamedTensors& saved, int group, std::string_view role,
                          std::string_view name) {
  for (const int its_group : {group, 0}) {
    for (const std::string_view its_role : {role, {"actor_critic"}, {"actor"}, {"q"}}) {
      const auto found =
          saved.find(fmt::format("policy/networks/{}/{}/{}", its_group, its_role, name));
      if (found != saved.end()) return &found->second;
    }
  }
  return nullptr;
}

/// Replaces a part of a policy's state with the file's, in which it may be absent.
void take_part(const std::string& prefix, const NamedTensors& saved, NamedTensors& state) {
  std::erase_if(state, [&](const auto& entry) { return entry.first.starts_with(prefix); });
  for (const auto& [name, tensor] : saved) {
    if (name.starts_with("policy/" + prefix)) state[name.substr(name.find('/') + 1)] = tensor;
  }
}

/// A layer at either end of a network is of no use without the units that it was trained in.
void take_units(const NeuralPolicy& policy, const std::vector<std::string>& layers,
                const NamedTensors& saved, NamedTensors& state) {
  const auto takes = [&](std::string_view name) {
    return std::ranges::any_of(layers, [&](const std::string& layer) {
      return is_in_layer(name, layer) || is_in_layer(layer, name);
    });
  };
  const auto take_normalizer = [&](const std::string& prefix) {
    // One by moments cannot be absent.
    if (state.contains(prefix + "mean") == saved.contains("policy/" + prefix + "mean"))
      take_part(prefix, saved, state);
  };
  const bool takes_features = takes("hidden.0") || takes("memory");
  const Layout layout(policy.spec());
  for (int block = 0; const std::vector<int>& agents : layout.blocks()) {
    const Json recipe = policy.recipe(agents[0]);
    for (int i = 0; const Json& field : recipe["fields"]) {
      if (field.contains("layout") ? takes("conv") : takes_features)
        take_normalizer(fmt::format("normalizers/{}/{}/", block, i));
      ++i;
    }
    ++block;
  }
  for (int i = 0; takes_features && policy.spec().state && i < policy.spec().state->n_fields(); ++i)
    take_normalizer(fmt::format("normalizers/state/{}/", i));
  if (takes("policy")) take_part("actions/", saved, state);
  if (takes("q") || takes("advantage")) take_part("reward_scale/", saved, state);
}

}  // namespace

int load_layers(const std::filesystem::path& path, Learner& learner,
                const std::vector<std::string>& layers) {
  auto* policy = learner.policy().as_neural();
  if (policy == nullptr) fail("only a built-in policy has layers to load");
  if (layers.empty()) fail("no layer was named");
  const SavedFile file = read_safetensors(path);
  NamedTensors state;
  policy->persist(Archive::saving(state));

  int copied = 0;
  for (const std::string& layer : layers) {
    std::set<std::string> known;
    const int before = copied;
    for (int group = 0; group < policy->n_groups(); ++group) {
      for (const auto& network : policy->networks(group).networks) {
        const std::string& role = network->spec().role;
        for (const auto& [name, own] : network->parameters()) {
          known.insert(name.substr(0, name.find('.')));
          if (!is_in_layer(name, layer)) continue;
          const Tensor* saved = counterpart(file.tensors, group, role, name);
          if (saved == nullptr) fail<FileError>("'{}' has no '{}'", to_utf8(path), name);
          if (saved->shape() != own.shape() || saved->dtype() != own.dtype()) {
            fail<FileError>("the saved '{}' has the shape {}, not {}", name, saved->shape(),
                            own.shape());
          }
          state.at(fmt::format("networks/{}/{}/{}", group, role, name)) = *saved;
          ++copied;
        }
      }
    }
    if (copied == before)
      fail_unknown("layer", layer, std::vector<std::string_view>(known.begin(), known.end()));
  }
  take_units(*policy, layers, file.tensors, state);
  learner.replace_policy(Archive::loading(state));
  return copied;
}

}  // namespace canter
