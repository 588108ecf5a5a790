#pragma once

// The game of pond.cpp. Fish hatch, eat and grow old, unless the pike gets them.

#include <canter/canter.hpp>

#include <complex>

class Pond {
 public:
  using Point = std::complex<float>;  // in the unit square

  struct Fish {
    canter::Crowd::Id id;
    Point at;
    Point velocity{};
    Point thrust{};
    int frames_to_think = 0;
    int frames_to_live = 0;
  };

  static constexpr int most_fish = 100;

  static canter::EnvSpec spec() {
    return {.agents = {{.name = "fish",
                        .observation = canter::Space::box(-2, 2, {8}),
                        .action = canter::Space::box(-1, 1, {2})}},
            .n_envs = most_fish};
  }

  Pond() {
    std::ranges::generate(food, [&] { return anywhere(); });
  }

  /// One frame, of a sixtieth of a second.
  void advance(canter::Crowd& crowd) {
    if (fish.size() < most_fish)
      fish.push_back({.id = ++hatched_, .at = anywhere(), .frames_to_live = 300 + rng_.below(300)});

    // Those whose time has come to think all look first, so that they decide in one pass.
    for (Fish& one : fish) {
      if (--one.frames_to_think <= 0) look(one, crowd);
    }
    for (Fish& one : fish) {
      if (one.frames_to_think > 0) continue;
      const canter::Action action = crowd.act(one.id);
      one.thrust = {action.values()[0], action.values()[1]};
      one.frames_to_think = 4 + rng_.below(4);
    }

    for (Fish& one : fish) swim(one, crowd);
    const Point prey =
        std::ranges::min(fish, {}, [&](const Fish& one) { return std::norm(one.at - pike); }).at;
    pike += 0.002F * direction(prey - pike);
    std::erase_if(fish, [&](const Fish& one) { return is_gone(one, crowd); });
  }

  std::vector<Fish> fish;
  std::array<Point, 60> food;
  Point pike{0.5F, 0.5F};

 private:
  static Point direction(Point way) { return way / (std::abs(way) + 1e-6F); }
  Point anywhere() { return {rng_.uniform(), rng_.uniform()}; }
  Point& nearest_food(const Fish& one) {
    return *std::ranges::min_element(food, {}, [&](Point at) { return std::norm(at - one.at); });
  }

  void look(const Fish& one, canter::Crowd& crowd) {
    const Point meal = nearest_food(one) - one.at;
    const Point danger = pike - one.at;
    crowd.observe(one.id, {direction(meal).real(), direction(meal).imag(), std::abs(meal),
                           direction(danger).real(), direction(danger).imag(), std::abs(danger),
                           one.velocity.real(), one.velocity.imag()});
  }

  void swim(Fish& one, canter::Crowd& crowd) {
    one.velocity = 0.8F * one.velocity + 0.2F * one.thrust;
    one.at += 0.004F * one.velocity;
    one.at = {std::clamp(one.at.real(), 0.0F, 1.0F), std::clamp(one.at.imag(), 0.0F, 1.0F)};
    --one.frames_to_live;
    if (Point& meal = nearest_food(one); std::abs(meal - one.at) < 0.015F) {
      crowd.reward(one.id, 1);
      meal = anywhere();
    }
  }

  bool is_gone(const Fish& one, canter::Crowd& crowd) {
    if (std::abs(one.at - pike) < 0.025F) {
      crowd.reward(one.id, -3);
      crowd.terminate(one.id);
    } else if (one.frames_to_live == 0) {  // it cannot see its age, so that is a truncation
      look(one, crowd);
      crowd.truncate(one.id);
    } else {
      return false;
    }
    crowd.leave(one.id);
    return true;
  }

  canter::Rng rng_;
  canter::Crowd::Id hatched_ = 0;
};
