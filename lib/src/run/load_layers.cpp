#include <set>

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

}  // namespace

int load_layers(const std::filesystem::path& path, Learner& learner,
                const std::vector<std::string>& layers) {
  auto* policy = dynamic_cast<NeuralPolicy*>(&learner.policy());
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
          if (saved == nullptr) fail<FileError>("'{}' has no '{}'", path.string(), name);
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
  // A layer that reads features is of no use without the normaliser that it was trained behind.
  const auto reads_features = [](const std::string& layer) {
    return is_in_layer("hidden.0", layer) || layer == "memory";
  };
  for (auto& [name, own] : state) {
    const auto saved = file.tensors.find("policy/" + name);
    if (name.starts_with("normalizers/") && std::ranges::any_of(layers, reads_features) &&
        saved != file.tensors.end())
      own = saved->second;
  }
  learner.replace_policy(Archive::loading(state));
  return copied;
}

}  // namespace canter
