#pragma once

#include <functional>

#include "canter/env/wrappers.hpp"
#include "canter/math/pixels.hpp"

namespace canter::wrappers {

inline bool is_image(const Space& field) {
  return field.dtype() == DType::uint8 && (field.shape().size() == 2 || field.shape().size() == 3);
}

inline Space map_arrays(const Space& space, const std::function<Space(const Space&)>& change) {
  if (space.is_array()) return change(space);
  std::vector<Space::Entry> entries;
  std::vector<Space> members;
  for (const auto& [key, entry] : space.entries()) {
    members.push_back(entries.emplace_back(key, map_arrays(entry, change)).second);
  }
  return space.kind() == Space::Kind::dict ? Space::dict(entries) : Space::tuple(members);
}

inline void check_no_symmetries(const EnvSpec& inner) {
  if (inner.symmetries.empty()) return;
  fail(
      "symmetries do not pass through a wrapper that changes the observation: declare them for the "
      "one that it gives");
}

inline EnvSpec map_observations(EnvSpec spec, const std::function<Space(const Space&)>& change) {
  check_no_symmetries(spec);
  for (AgentSpec& agent : spec.agents) agent.observation = map_arrays(agent.observation, change);
  return spec;
}

/// Turns every image grey, or resizes it, or both.
class Pictures final : public Wrapper {
 public:
  Pictures(const Inner& inner, const WrapOptions& options)
      : Wrapper(inner,
                map_observations(inner->spec(),
                                 [&](const Space& field) { return changed(field, options); })),
        rows_(inner_rows()) {
    bool any_image = false;
    for (const Observations& row : rows_) {
      std::vector<Step>& steps = steps_.emplace_back(row.fields.size());
      for (std::size_t i = 0; i < steps.size(); ++i) {
        if (!is_image(row.fields[i].second)) continue;
        any_image = true;
        ImageLayout layout = *ImageLayout::of(row.fields[i].second.shape());
        if (options.grey && layout.channels == 3) {
          steps[i].rgb = std::exchange(layout, {.height = layout.height, .width = layout.width});
        }
        if (!options.resize.empty())
          steps[i].resize.emplace(layout, options.resize[0], options.resize[1]);
      }
    }
    if (!any_image)
      fail("grey and resize need a uint8 image, but the observation is {}",
           rows_[0].space.describe());
  }

  void observe(int agent, ObservationWriter out) const override {
    const Observation seen = observe_inner(agent, rows_[agent]);
    std::ranges::copy(seen.mask(), out.mask().begin());
    for (std::size_t i = 0; i < steps_[agent].size(); ++i) {
      auto& [rgb, resize] = steps_[agent][i];
      const auto source = seen.table().arrays[i].row_bytes(0);
      const auto target = out.table().arrays[i].row_bytes(out.row());
      const auto* from = reinterpret_cast<const std::uint8_t*>(source.data());
      auto* to = reinterpret_cast<std::uint8_t*>(target.data());
      if (rgb) {
        grey_.resize(rgb->pixels());
        to_grey(*rgb, std::exchange(from, grey_.data()), resize ? grey_.data() : to);
      }
      if (resize) (*resize)(from, to);
      if (!rgb && !resize) std::ranges::copy(source, target.begin());
    }
  }

 private:
  struct Step {
    std::optional<ImageLayout> rgb;
    std::optional<AreaResizer> resize;
  };

  static Space changed(const Space& field, const WrapOptions& options) {
    if (!is_image(field)) return field;
    const ImageLayout layout = *ImageLayout::of(field.shape());
    if (options.grey && layout.channels != 3 && layout.channels != 1) {
      fail("grey needs 3 colours, but the image {} has {}", field.describe(), layout.channels);
    }
    Shape shape{layout.height, layout.width};
    if (!options.resize.empty()) shape.assign(options.resize.begin(), options.resize.end());
    if (!options.grey && field.shape().size() == 3) {
      shape.insert(layout.channels_first ? shape.begin() : shape.end(), layout.channels);
    }
    const auto [low, high] = field.outer_bounds();
    return Space::box(low, high, shape, DType::uint8);
  }

  mutable std::vector<Observations> rows_;
  mutable std::vector<std::vector<Step>> steps_;  // by agent, then by field
  mutable std::vector<std::uint8_t> grey_;
};

/// A frame is what an agent saw when it had to act, or when it ended.
class FrameStack final : public Wrapper {
 public:
  FrameStack(const Inner& inner, int frames)
      : Wrapper(inner,
                map_observations(inner->spec(),
                                 [&](const Space& field) { return stacked(field, frames); })),
        rows_(inner_rows()),
        is_current_(rows_.size()),
        has_ended_(rows_.size()) {
    for (std::size_t agent = 0; agent < rows_.size(); ++agent) {
      stacks_.emplace_back(spec().agents[agent].observation, 1, rows_[agent].masks.width());
    }
  }

  void reset() override {
    Wrapper::reset();
    std::ranges::fill(has_ended_, 0);
    for (int agent = 0; agent < spec().n_agents(); ++agent) {
      clear(stacks_[agent]);
      take_frame(agent, must_act(agent));
    }
  }

  void step(JointAction actions, std::span<Outcome> outcomes) override {
    Wrapper::step(actions, outcomes);
    for (int agent = 0; agent < spec().n_agents(); ++agent) {
      if (has_ended_[agent] != 0) continue;
      has_ended_[agent] = outcomes[agent].ended() ? 1 : 0;
      take_frame(agent, must_act(agent));
    }
  }

  /// One who did not have to act is asked only as it ends, so its last frame is taken then.
  void observe(int agent, ObservationWriter out) const override {
    out.copy(Observation(stacks_[agent], 0));
    if (is_current_[agent] == 0) push(agent, out);
  }

  bool persist(const Archive& archive) override {
    if (!Wrapper::persist(archive)) return false;
    for (std::size_t i = 0; i < stacks_.size(); ++i) archive(std::to_string(i), stacks_[i]);
    archive("is_current", is_current_);
    archive("has_ended", has_ended_);
    return true;
  }

 private:
  static Space stacked(const Space& field, int frames) {
    Shape shape = field.kind() == Space::Kind::discrete ? Shape{} : field.shape();
    shape.insert(shape.begin(), frames);
    if (field.size() > Space::max_size / frames)
      fail("a stack of {} of {} is too large", frames, field.describe());
    const auto repeated = [&](auto element) {
      std::vector<decltype(element(0))> all(frames * field.size());
      for (Index i = 0; i < std::ssize(all); ++i) all[i] = element(i % field.size());
      return all;
    };
    if (field.kind() == Space::Kind::multi_binary) return Space::multi_binary(shape);
    if (field.is_discrete()) {
      return Space::multi_discrete(repeated([&](Index i) { return field.counts()[i]; }),
                                   repeated([&](Index i) { return field.starts()[i]; }), shape);
    }
    // The bounds must let in the zeros of an episode's first stacks.
    return Space::of_bounds(repeated([&](Index i) { return std::min(0.0F, field.low(i)); }),
                            repeated([&](Index i) { return std::max(0.0F, field.high(i)); }), shape,
                            field.dtype())
        .as_stack();
  }

  static void clear(Observations& stack) {
    for (std::size_t i = 0; i < stack.arrays.size(); ++i) {
      std::ranges::fill(stack.arrays[i].bytes(), std::byte{0});
      const Space& field = stack.fields[i].second;
      if (field.is_discrete())
        std::ranges::copy(field.starts(), stack.arrays[i].values<int>().begin());
    }
  }

  void take_frame(int agent, bool is_due) {
    is_current_[agent] = is_due ? 1 : 0;
    if (is_due) push(agent, {stacks_[agent], 0});
  }

  void push(int agent, ObservationWriter stack) const {
    const Observation seen = observe_inner(agent, rows_[agent]);
    std::ranges::copy(seen.mask(), stack.mask().begin());
    for (std::size_t i = 0; i < seen.table().arrays.size(); ++i) {
      const auto frame = seen.table().arrays[i].row_bytes(0);
      const auto all = stack.table().arrays[i].row_bytes(stack.row());
      std::ranges::copy(frame, std::shift_left(all.begin(), all.end(), std::ssize(frame)));
    }
  }

  mutable std::vector<Observations> rows_;
  std::vector<Observations> stacks_;
  std::vector<std::uint8_t> is_current_;
  std::vector<std::uint8_t> has_ended_;
};

}  // namespace canter::wrappers
