#pragma once

#include "canter/env/wrappers.hpp"
#include "env/observation_wrappers.hpp"

namespace canter::wrappers {

/// Takes several inner steps at a time, and so applies the inner time limit itself.
class Repeater : public Wrapper {
 public:
  void reset() override {
    Wrapper::reset();
    length_ = 0;
    std::ranges::fill(has_ended_, 0);
  }

  void lift_time_limit() override {
    Wrapper::lift_time_limit();
    limit_ = 0;
  }

  bool persist(const Archive& archive) override {
    if (!Wrapper::persist(archive)) return false;
    archive.count("length", length_);
    archive("has_ended", has_ended_);
    return true;
  }

 protected:
  Repeater(const Inner& inner, std::string_view option)
      : Wrapper(inner, without_limit(inner->spec())),
        rows(inner_rows()),
        last_(rows.size()),
        has_ended_(rows.size()) {
    if (spec().turn_based) fail("option '{}' has no meaning where agents take turns", option);
  }

  /// One inner step, added to `outcomes`. Returns whether an agent ended.
  bool advance(JointAction actions, std::span<Outcome> outcomes) {
    std::ranges::fill(last_, Outcome{});
    Wrapper::step(actions, last_);
    const bool out_of_time = ++length_ == limit_;
    bool any_ended = false;
    for (std::size_t agent = 0; agent < last_.size(); ++agent) {
      if (has_ended_[agent] != 0) continue;
      outcomes[agent] = {.reward = outcomes[agent].reward + last_[agent].reward,
                         .terminated = last_[agent].terminated,
                         .truncated = last_[agent].truncated || out_of_time};
      if (outcomes[agent].ended()) has_ended_[agent] = any_ended = true;
    }
    return any_ended;
  }

  bool acts(int agent) const { return has_ended_[agent] == 0 && must_act(agent); }

  bool are_legal(JointAction actions) const {
    for (int agent = 0; spec().masked && agent < spec().n_agents(); ++agent) {
      if (!acts(agent)) continue;
      const auto mask = observe_inner(agent, rows[agent]).mask();
      if (forbidden_choice(layout_.actions(agent), actions[agent], mask)) return false;
    }
    return true;
  }

  mutable std::vector<Observations> rows;

 private:
  static EnvSpec without_limit(EnvSpec spec) {
    spec.max_steps = 0;
    return spec;
  }

  Layout layout_{spec()};
  std::vector<Outcome> last_;
  std::vector<std::uint8_t> has_ended_;
  int limit_ = inner().spec().max_steps;
  std::int64_t length_ = 0;
};

/// It stops early when an agent ends or arrives, or an action is no longer legal.
class FrameSkip final : public Repeater {
 public:
  FrameSkip(const Inner& inner, const WrapOptions& options)
      : Repeater(inner, "frame_skip"),
        count_(options.frame_skip),
        pools_(options.max_pool),
        acted_(rows.size()) {
    const auto has_image = [](const Observations& row) {
      return std::ranges::any_of(row.fields | std::views::values, is_image);
    };
    if (pools_ && std::ranges::none_of(rows, has_image))
      fail("option 'max_pool' needs a uint8 image");
  }

  void reset() override {
    Repeater::reset();
    has_previous_ = false;
  }

  void step(JointAction actions, std::span<Outcome> outcomes) override {
    const auto agents = std::views::iota(0, spec().n_agents());
    for (const int agent : agents) acted_[agent] = acts(agent);
    has_previous_ = false;
    for (int left = count_.draw(rng()); !advance(actions, outcomes) && --left > 0;) {
      if (!std::ranges::all_of(agents, [&](int agent) { return acted_[agent] == acts(agent); }))
        return;
      if (!are_legal(actions)) return;
      has_previous_ = pools_ && left == 1;
      for (const int agent : agents) {
        if (has_previous_ && acted_[agent]) observe_inner(agent, rows[agent]);
      }
    }
  }

  void observe(int agent, ObservationWriter out) const override {
    Repeater::observe(agent, out);
    for (int i = 0; has_previous_ && acted_[agent] && i < std::ssize(rows[agent].fields); ++i) {
      if (!is_image(rows[agent].fields[i].second)) continue;
      const auto pixels = out.array(i).as<std::uint8_t>();
      std::ranges::transform(pixels, rows[agent].arrays[i].values<std::uint8_t>(), pixels.begin(),
                             [](std::uint8_t a, std::uint8_t b) { return std::max(a, b); });
    }
  }

 private:
  Count count_;
  bool pools_;
  std::vector<bool> acted_;
  bool has_previous_ = false;  // `rows` hold the step before the last
};

/// It stops early if doing nothing is not legal, and starts again if an agent ends.
class NoOpStart final : public Repeater {
 public:
  NoOpStart(const Inner& inner, const WrapOptions& options)
      : Repeater(inner, "noop_start"),
        count_(options.noop_start),
        nothing_(spec()),
        outcomes_(rows.size()) {
    for (int agent = 0; agent < spec().n_agents(); ++agent) {
      const ActionLayout& layout = nothing_.layout(agent);
      if (layout.n_choices() > 0 && options.noop_action != std::trunc(options.noop_action))
        fail("option 'noop_action' must be a whole number for {}", layout.space().describe());
      for (Index i = 0; i < layout.size(); ++i) nothing_.set_number(agent, i, options.noop_action);
      check_action(layout, nothing_[agent], {}, [] { return "option 'noop_action'"; });
    }
  }

  void reset() override {
    constexpr int tries = 100;
    for (int attempt = 0; attempt < tries; ++attempt) {
      Repeater::reset();
      if (survives(count_.draw(rng()))) return;
    }
    fail("{} episodes in a row ended during their no-op start: lower option 'noop_start'", tries);
  }

  void step(JointAction actions, std::span<Outcome> outcomes) override {
    advance(actions, outcomes);
  }

 private:
  bool survives(int steps) {
    const JointAction actions(nothing_, 0);
    for (; steps > 0 && are_legal(actions); --steps) {
      if (advance(actions, outcomes_)) return false;
    }
    return true;
  }

  Count count_;
  Actions nothing_;
  std::vector<Outcome> outcomes_;
};

}  // namespace canter::wrappers
