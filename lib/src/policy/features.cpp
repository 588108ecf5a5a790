#include "canter/policy/features.hpp"

namespace canter {

Features::Features(const EnvSpec& spec, const NetworkOptions& options, bool with_context)
    : agents_(spec.agents.size()), has_context_(with_context) {
  const Layout layout(spec);
  for (const std::vector<int>& agents : layout.blocks()) {
    for (Index place = 0; const int agent : agents) {
      agents_[agent] = {.block = blocks_.size(), .place = place++};
    }
    const AgentSpec& first = spec.agents[agents[0]];
    Block& block =
        blocks_.emplace_back(Block{.encoder = Encoder(first.observation, encoding(options))});
    if (layout.blocks().size() > 1)
      block.name = fmt::format("the observation of '{}'{}", first.name,
                               agents.size() > 1 ? " or its like" : "");
    block.form = {.inputs = block.encoder.inputs(),
                  .mask = spec.masked ? first.action.choices() : 0,
                  .action = first.action.size()};
    if (agents.size() == 1 || !options.sharing || options.sharing->mode != Sharing::full_with_id)
      continue;

    auto& inputs = block.form.inputs;
    if (inputs[0].image || inputs[0].frames > 0) {
      block.id_input = inputs.size();
      inputs.push_back({.name = "id", .is_extra = true});
    }
    inputs[block.id_input].size += inputs[block.id_input].ids = block.ids = std::ssize(agents);
  }
  if (with_context) add_context(spec, options);
}

void Features::add_context(const EnvSpec& spec, const NetworkOptions& options) {
  const auto is_plain = [](const Block& block) {
    return std::ranges::none_of(block.encoder.inputs(), [](const NetworkSpec::Input& input) {
      return input.image || input.frames > 0;
    });
  };
  Index width = 0;
  if (spec.state) {
    const Encoding plain{.normalize = options.normalize_observations,
                         .fit_ranges = encoding(options).fit_ranges};
    width = state_encoder_.emplace(*spec.state, plain).width();
  } else if (spec.turn_based) {
    fail(
        "central_critic has nothing to read: the environment has no global state, and players "
        "who wait for their turn have no observation");
  } else if (spec.n_agents() == 1) {
    fail("central_critic has nothing to read: the environment has no global state and one agent");
  } else if (!std::ranges::all_of(blocks_, is_plain)) {
    fail("central_critic needs a global state where agents see images or frames");
  } else {
    for (int agent = 0; agent < spec.n_agents(); ++agent) width += encoder(agent).width();
  }
  for (Block& block : blocks_) {
    block.form.inputs.push_back({.name = "context", .size = width, .is_extra = true});
  }
}

Encoding Features::encoding(const NetworkOptions& options) {
  return {.normalize = options.normalize_observations,
          .fit_ranges = options.normalize_observations && options.fit_ranges,
          .images = options.images,
          .center_images = options.center_images,
          .frames = options.memory_over == MemoryOver::frames};
}

Json Features::recipe(int agent) const {
  const Block& block = blocks_[agents_[agent].block];
  const Json id{{"input", block.id_input}, {"size", block.ids}, {"place", agents_[agent].place}};
  return {{"fields", block.encoder.recipe()}, {"id", block.ids > 0 ? id : Json()}};
}

void Features::pool(AllGather& ranks) {
  for (Block& block : blocks_) block.encoder.pool(ranks);
  if (state_encoder_) state_encoder_->pool(ranks);
}

std::optional<WildReading> Features::take_wild(bool is_ending) {
  for (Block& block : blocks_) {
    if (auto wild = block.encoder.take_wild(block.name, is_ending)) return wild;
  }
  return state_encoder_ ? state_encoder_->take_wild("the global state", is_ending) : std::nullopt;
}

void Features::encode_context(const Batch& batch, int row, Moment moment, Samples& out,
                              int slot) const {
  if (!has_context_) return;
  const int env = batch.layout()[row].env;
  const std::span<float> context = context_in(out, batch.layout()[row].agent, slot);
  if (state_encoder_) {
    if (moment == Moment::final) batch.check_state(env, moment);
    return encode_state(batch.state(env, moment), context);
  }
  encode_everyone(
      [&](int agent) { return batch.observation_beside(batch.row(env, agent), moment); }, context);
}

void Features::persist(const Archive& archive) {
  for (std::size_t i = 0; i < blocks_.size(); ++i) archive(std::to_string(i), blocks_[i].encoder);
  if (state_encoder_) archive("state", *state_encoder_);
}

void Features::check(const Batch& batch, std::span<const int> rows) const {
  for (const int row : rows) batch.check(row);
  for_each_state(batch, rows, [&](int env) { batch.check_state(env); });
}

void Features::track(const Batch& batch, std::span<const int> rows, const Occasion& occasion) {
  for (const int row : rows) track(batch.layout()[row].agent, batch.observation(row));
  for_each_state(batch, rows, [&](int env) { state_encoder_->track(batch.state(env)); });
  refresh(occasion);
}

void Features::track(int agent, Observation observation) {
  blocks_[agents_[agent].block].encoder.track(observation);
}

void Features::track(const Trajectory& episode) {
  for (Index step = 0; step < episode.steps(); ++step) {
    track(episode.agent, episode.observation(step));
    refresh({.step = static_cast<double>(step)});
  }
}

void Features::refresh(const Occasion& occasion) {
  for (Block& block : blocks_) block.encoder.refresh(occasion);
  if (state_encoder_) state_encoder_->refresh(occasion);
}

void Features::encode(const Batch& batch, int row, Moment moment, Samples& out, int slot) const {
  encode(batch.layout()[row].agent, batch.observation(row, moment), out, slot);
}

void Features::encode(int agent, Observation observation, Samples& out, int slot) const {
  const Block& block = blocks_[agents_[agent].block];
  if (out.encoded.width() == 0) block.encoder.encode(observation, out.inputs, slot);
  if (out.observations) ObservationWriter(*out.observations, slot).copy(observation);
  if (block.ids > 0) out.ids.row<int>(slot)[0] = static_cast<int>(agents_[agent].place);
  if (out.masks.width() == 0) return;
  const auto mask = out.masks.row<std::uint8_t>(slot);
  if (observation.mask().empty()) {
    std::ranges::fill(mask, 1);
  } else {
    std::ranges::copy(observation.mask(), mask.begin());
  }
}

}  // namespace canter
