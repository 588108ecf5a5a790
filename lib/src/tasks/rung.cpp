#include "canter/tasks/rung.hpp"

namespace canter::tasks {

void Rung::reset() {
  deal_ = rng()();
  moves_.clear();
  replay();
}

void Rung::step(JointAction actions, std::span<Outcome> outcomes) {
  const int mover = game_.to_move();
  const int action = actions[mover].choice();
  const RungGame::Collection collection = game_.move(action);
  moves_.push_back(action);

  const bool over = game_.winner() != RungGame::nobody;
  const double prize = reward_ == RungReward::shaped ? (collection.tricks + (over ? 43 : 0)) / 56.0
                       : over                        ? 1
                                                     : 0;
  for (int seat = 0; seat < 4; ++seat) {
    outcomes[seat] = {.reward = seat % 2 == collection.team ? prize : -prize, .terminated = over};
  }
  if (reward_ == RungReward::shaped && action < RungGame::hand_size) {
    const Card card = game_.history().back().card;
    outcomes[mover].reward -= (card.rank() - 1) * (card.suit() == game_.trump() ? 2 : 1) / 1300.0;
  }
}

void Rung::observe(int agent, ObservationWriter out) const {
  const auto write =
      encoding_ == RungEncoding::full ? RungObservation::write : RungCompactObservation::write;
  write(game_, agent, out.as<float>());
  out.set_mask(game_.legal(agent));
}

void Rung::observe_state(ObservationWriter out) const {
  const auto cards = out.as<float>();
  std::ranges::fill(cards, 0.0F);
  const int trump = game_.trump() == RungGame::nobody ? 0 : game_.trump();
  for (int later = 0; later < 4; ++later) {
    for (const Card card : game_.hand((game_.to_move() + later) % 4)) {
      if (card.exists())
        cards[52 * later + 13 * ((card.suit() + 4 - trump) % 4) + card.rank() - 2] = 1;
    }
  }
}

bool Rung::persist(const Archive& archive) {
  archive("deal", deal_);
  archive.resizable("moves", moves_);
  replay();
  return true;
}

EnvSpec Rung::make_spec(const Options& options) {
  const Index size =
      options.encoding == RungEncoding::full ? RungObservation::size : RungCompactObservation::size;
  EnvSpec spec{.agents = {}, .masked = true, .turn_based = true, .teams = {0, 1, 0, 1}};
  for (const char* name : {"south", "west", "north", "east"}) {
    spec.agents.push_back({.name = name,
                           .observation = Space::box(0, 1, {size}),
                           .action = Space::discrete(RungGame::n_actions)});
  }
  if (options.all_hands) spec.state = Space::box(0, 1, {Index{4} * 52});
  return spec;
}

void Rung::replay() {
  Rng dealer(deal_);
  game_ = RungGame::shuffled(dealer);
  for (const int action : moves_) game_.move(action);
}

}  // namespace canter::tasks
