#include "canter/replay/scenes.hpp"

namespace canter {
namespace {

bool move_at_once(const EnvSpec& spec) { return spec.agents_per_step() > 1; }

Scene scene_for(const EnvSpec& spec) {
  Scene scene;
  for (const auto& [name, observation, action] :
       std::span(spec.agents).first(move_at_once(spec) ? spec.agents.size() : 0))
    scene.agents.emplace_back(observation, 1, spec.masked ? action.choices() : 0);
  scene.is_present.resize(scene.agents.size());
  if (spec.state) scene.state.emplace(*spec.state, 1, 0);
  return scene;
}

template <class Visit>
void for_each_array(Scene& scene, const Visit& visit) {
  const auto visit_all = [&](Observations& one) {
    for (Tensor& array : one.arrays) visit(array.bytes());
    visit(one.masks.bytes());
  };
  visit(std::as_writable_bytes(std::span(scene.is_present)));
  for (Observations& agent : scene.agents) visit_all(agent);
  if (scene.state) visit_all(*scene.state);
}

Index bytes_in(Scene& scene) {
  Index bytes = 0;
  for_each_array(scene, [&](std::span<std::byte> array) { bytes += std::ssize(array); });
  return bytes;
}

std::vector<Index> action_starts(const EnvSpec& spec) {
  std::vector<Index> starts{0};
  for (const AgentSpec& agent : spec.agents)
    starts.push_back(starts.back() +
                     (move_at_once(spec) ? ActionLayout(agent.action).n_outputs() : 0));
  return starts;
}

Moment moment_after(Ending ending) {
  return ending == Ending::acts_again ? Moment::current : Moment::final;
}

}  // namespace

Index Scenes::action_width(const EnvSpec& spec) { return action_starts(spec).back(); }

Scenes::Scenes(const EnvSpec& spec, int capacity)
    : scene_(scene_for(spec)),
      starts_(action_starts(spec)),
      record_(starts_.back() + spec.n_agents()),
      packed_(bytes_in(scene_)),
      scenes_(std::ssize(packed_)),
      actions_(std::ssize(record_) * Index{sizeof(float)}),
      keys_(DType::int32, {0, 3}),
      open_(DType::int32, {spec.rows(), 2}),
      latest_(spec.n_envs, -1) {
  std::ranges::fill(open_.values<int>(), -1);
  require_memory(static_cast<double>(scenes_.frame_bytes() + actions_.frame_bytes()) * capacity /
                     spec.agents_per_step(),
                 fmt::format("a central critic's part of {} transitions (buffer_size)", capacity));
}

void Scenes::write_action(const ActionLayout& layout, std::span<const float> sampled,
                          std::span<float> part) {
  for (const ActionLayout::Part& one : layout.parts()) {
    const float number = sampled[one.column];
    part[one.output + (one.is_choice() ? static_cast<Index>(number) : 0)] =
        one.is_choice() ? 1 : number;
  }
}

void Scenes::unpack(std::span<const std::byte> bytes, Scene& scene) {
  for_each_array(scene, [&](std::span<std::byte> array) {
    std::ranges::copy(bytes.first(array.size()), array.begin());
    bytes = bytes.subspan(array.size());
  });
}

int Scenes::capture(const Batch& batch, int env, Moment moment) {
  for_each_array(scene_, [](std::span<std::byte> array) { std::ranges::fill(array, std::byte()); });
  for (int agent = 0; agent < std::ssize(scene_.agents); ++agent) {
    const auto seen = batch.observation_beside(batch.row(env, agent), moment);
    scene_.is_present[agent] = seen ? 1 : 0;
    if (seen) ObservationWriter(scene_.agents[agent], 0).copy(*seen);
  }
  if (scene_.state) ObservationWriter(*scene_.state, 0).copy(batch.state(env, moment));
  auto next = packed_.begin();
  for_each_array(scene_, [&](auto array) { next = std::ranges::copy(array, next).out; });

  int& latest = latest_[env];
  if (latest >= 0 && std::ranges::equal(scenes_[latest], packed_)) return latest;
  if (latest >= 0) scenes_.release(latest);
  return latest = scenes_.add(packed_);
}

void Scenes::release(std::span<int> keys) {
  for (Index i = 0; i < std::ssize(keys); ++i) {
    if (keys[i] >= 0) pool_of(i).release(std::exchange(keys[i], -1));
  }
}

void Scenes::act(const Batch& batch, std::span<const int> rows, const Actions& actions,
                 const TransitionStore& store) {
  while (!rows.empty()) {
    const int env = batch.layout()[rows[0]].env;
    const auto own =
        rows.first(std::ranges::lower_bound(rows, batch.row(env + 1, 0)) - rows.begin());
    rows = rows.subspan(own.size());

    std::ranges::fill(record_, 0.0F);
    for (int agent = 0; agent < std::ssize(scene_.agents); ++agent) {
      const int row = batch.row(env, agent);
      if (!std::ranges::binary_search(own, row)) {
        record_[starts_.back() + agent] = batch.must_act(row) ? 1 : 0;
        continue;
      }
      sampled_.resize(actions[row].size());
      store.action_scale(agent).as_sampled(actions[row], sampled_);
      write_action(actions.layout(row), sampled_, part_of(record_, agent));
    }
    const int scene = capture(batch, env, Moment::current);
    const int action = actions_.add(std::as_bytes(std::span(record_)));
    for (const int row : own) {
      const auto keys = open_.row<int>(row);
      release(keys);
      keys[scene_key] = scenes_.share(scene);
      keys[action_key] = actions_.share(action);
    }
    actions_.release(action);
  }
}

void Scenes::check(const Batch& batch, const Collector& collector) const {
  for (int row = 0; row < batch.rows(); ++row) {
    if (!scene_.agents.empty() && batch.must_act(row)) batch.check(row);
    if (scene_.state && collector.closes(batch, row) && !batch.terminated(row))
      batch.check_state(batch.layout()[row].env,
                        batch.truncated(row) ? Moment::final : Moment::current);
  }
}

void Scenes::observe(const Batch& batch, std::span<const Earning> closed,
                     const TransitionStore& store) {
  const Index known = keys_.rows();
  keys_.resize(store.size());
  std::ranges::fill(keys_.values<int>().subspan(known * keys_.width()), -1);
  std::optional<std::pair<int, Moment>> captured;
  for (const auto& [row, reward, ending] : closed) {
    const auto keys = keys_.row<int>(store.last_slot(row));
    release(keys);
    std::ranges::swap_ranges(open_.row<int>(row), keys);
    const std::pair wanted(batch.layout()[row].env, moment_after(ending));
    if (ending != Ending::terminated && std::exchange(captured, wanted) != wanted)
      capture(batch, wanted.first, wanted.second);
    keys[next_scene] =
        scenes_.share(ending == Ending::terminated ? keys[scene_key] : latest_[wanted.first]);
  }
}

/// Counts the references of loaded keys, and returns whether each is to something usable.
bool Scenes::adopt(Tensor& keys) {
  for (Index i = 0; const int frame : keys.values<int>()) {
    FramePool& pool = pool_of(i++ % keys.width());
    if (frame >= pool.size() || (frame < 0 && &keys == &keys_)) return false;
    if (frame >= 0) pool.share(frame);
  }
  return true;
}

void Scenes::persist(const Archive& archive, TransitionStore& store) {
  scenes_.persist(archive["frames"]);
  actions_.persist(archive["actions"]);
  archive.resizable("keys", keys_);
  if (archive.has_rows("open", open_.rows())) archive("open", open_);
  if (!archive.is_loading()) return;

  archive.check(keys_.rows() == store.size() && adopt(keys_) && adopt(open_), "keys");
  for (int row = 0; row < open_.rows(); ++row)
    archive.check(!store.collector().is_open(row) || std::ranges::min(open_.row<int>(row)) >= 0,
                  "open");
  for (int frame = 0; frame < scenes_.size(); ++frame) {
    unpack(scenes_[frame], scene_);
    bool is_usable = !scene_.state || scene_.state->is_usable(0);
    for (int agent = 0; agent < std::ssize(scene_.agents); ++agent)
      is_usable = is_usable && (!scene_.observation(agent) || scene_.agents[agent].is_usable(0));
    archive.check(is_usable, "frames");
  }
  scenes_.collect();
  actions_.collect();
}

}  // namespace canter
