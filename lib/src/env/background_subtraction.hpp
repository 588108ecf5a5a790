#pragma once

#include "env/observation_wrappers.hpp"

namespace canter::wrappers {

/// Shows each image as mid-grey plus its difference from the mean of the episode's frames so far.
/// Its declared range counts as 255. A frame is what an agent saw when it had to act.
class BackgroundSubtraction final : public Wrapper {
 public:
  explicit BackgroundSubtraction(const Inner& inner)
      : Wrapper(inner, map_observations(inner->spec(), full_range)),
        rows_(inner_rows()),
        frames_(rows_.size()),
        is_current_(rows_.size()) {
    bool any_image = false;
    for (const Observations& row : rows_) {
      auto& means = means_.emplace_back();
      auto& gains = gains_.emplace_back();
      for (const auto& [path, field] : row.fields) {
        means.emplace_back(is_image(field) ? field.size() : 0);
        gains.push_back(is_image(field) ? gain_for(field) : 0);
        any_image = any_image || is_image(field);
      }
    }
    if (!any_image)
      fail("subtract_background needs a uint8 image, but the observation is {}",
           rows_[0].space.describe());
  }

  void reset() override {
    Wrapper::reset();
    std::ranges::fill(frames_, 0);
    take_frames();
  }

  void step(JointAction actions, std::span<Outcome> outcomes) override {
    Wrapper::step(actions, outcomes);
    take_frames();
  }

  void observe(int agent, ObservationWriter out) const override {
    if (is_current_[agent] == 0) observe_inner(agent, rows_[agent]);
    out.copy(Observation(rows_[agent], 0));
    for (std::size_t i = 0; i < means_[agent].size(); ++i) {
      const std::vector<float>& mean = means_[agent][i];
      if (mean.empty()) continue;
      const auto image = out.array(static_cast<int>(i)).as<std::uint8_t>();
      const float gain = frames_[agent] > 0 ? gains_[agent][i] : 0;
      for (std::size_t k = 0; k < mean.size(); ++k) {
        const float difference = gain * (static_cast<float>(image[k]) - mean[k]);
        image[k] =
            static_cast<std::uint8_t>(std::clamp(mid_grey + 0.5F + difference, 0.0F, 255.0F));
      }
    }
  }

  bool persist(const Archive& archive) override {
    if (!Wrapper::persist(archive)) return false;
    archive.counts("frames", frames_);
    for (Index agent = 0; agent < std::ssize(means_); ++agent) {
      for (std::size_t i = 0; std::vector<float>& mean : means_[agent]) {
        archive["means"][agent](std::to_string(i++), mean);
        archive.check(std::ranges::all_of(mean, [](float x) { return x >= 0 && x < 256; }),
                      "means");
      }
    }
    std::ranges::fill(is_current_, 0);
    return true;
  }

 private:
  static constexpr float mid_grey = 128;
  static constexpr std::int64_t most_frames = 1000;  // beyond which the mean forgets the oldest

  static Space full_range(const Space& field) {
    return is_image(field) ? Space::box(0, 255, field.shape(), DType::uint8) : field;
  }

  static float gain_for(const Space& image) {
    const auto [low, high] = image.outer_bounds();
    return 255 / std::max(1.0F, high - low);
  }

  void take_frames() {
    for (int agent = 0; agent < spec().n_agents(); ++agent) {
      is_current_[agent] = must_act(agent) ? 1 : 0;
      if (is_current_[agent] == 0) continue;
      observe_inner(agent, rows_[agent]);
      frames_[agent] = std::min(frames_[agent] + 1, most_frames);
      const float share = 1 / static_cast<float>(frames_[agent]);
      for (std::size_t i = 0; i < means_[agent].size(); ++i) {
        std::vector<float>& mean = means_[agent][i];
        if (mean.empty()) continue;
        const auto image = rows_[agent].arrays[i].values<std::uint8_t>();
        for (std::size_t k = 0; k < mean.size(); ++k)
          mean[k] = (1 - share) * mean[k] + share * static_cast<float>(image[k]);
      }
    }
  }

  mutable std::vector<Observations> rows_;
  std::vector<std::vector<std::vector<float>>> means_;  // by agent, then by field
  std::vector<std::vector<float>> gains_;               // likewise
  std::vector<std::int64_t> frames_;
  std::vector<std::uint8_t> is_current_;  // whether its row holds what it sees now
};

}  // namespace canter::wrappers
