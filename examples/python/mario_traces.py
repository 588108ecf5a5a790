"""Finds ways through a level of Super Mario Bros. by backtracking search, and varies them."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import gym_super_mario_bros
import gymnasium
import numpy as np
from nes_py.wrappers import JoypadSpace

FRAMES = 4  # that each action is held for
Guide = Callable[[int, int], int]  # from the step and Mario's place in the level to an action


class RandomStart(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Waits for up to 30 frames with no button held, which neither of the two actions can do."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        seen, info = self.env.reset(seed=seed)
        for _ in range(self.np_random.integers(31)):
            seen, _, _, _, info = self.env.step(0)
        return seen, info


def make_level(level: str = "1-1") -> gymnasium.Env[Any, Any]:
    """Its actions are to run right, and to run right and jump."""
    game = RandomStart(gym_super_mario_bros.make(f"SuperMarioBros-{level}-v0"))
    env: gymnasium.Env[Any, Any] = JoypadSpace(game, [["right", "B"], ["right", "B", "A"]])
    return env


@dataclass
class Way:
    seed: int
    actions: list[int] = field(default_factory=list)
    places: list[int] = field(default_factory=list)  # before each action
    wins: bool = False

    def guide(self, step: int, place: int) -> int:
        """What it did at this step if it was here then, or else when it was nearest to here."""
        if self.places[step : step + 1] == [place]:
            return self.actions[step]
        after = min(bisect_left(self.places, place), len(self.places) - 1)
        nearest = min(max(after - 1, 0), after, key=lambda i: abs(self.places[i] - place))
        return self.actions[nearest]


class Searcher:
    def __init__(self, level: str, seed: int, budget: int = 20_000) -> None:
        self.env = make_level(level)
        self.random = np.random.default_rng(seed)
        self.budget = budget  # steps for one search

    def search(self, guide: Guide, mutation: float = 0) -> Way:
        """Follows the guide. After a failure it backs up, further each time, and improvises."""
        way = Way(seed=int(self.random.integers(2**31)))
        game: Any = self.env.unwrapped
        place = self.env.reset(seed=way.seed)[1]["x_pos"]
        states: list[Any] = []
        improvised: list[int] = []
        furthest = failures = 0
        for _ in range(self.budget):
            if not improvised and len(way.places) > 4 and place <= way.places[-2] + 1:
                improvised = [1] * 8 + [0]  # against a wall: let go of the button, and jump high
            mutates = self.random.random() < mutation
            action = improvised.pop() if improvised else guide(len(states), place) ^ mutates
            states.append(game.dump_state())
            way.actions.append(int(action))
            way.places.append(place)
            place, is_over, way.wins = self._hold(action)
            if way.wins:
                break
            if not is_over and (len(way.places) < 24 or place > way.places[-24] + 8):
                continue
            failures = 1 if place > furthest + 32 else failures + 1
            furthest = max(furthest, place)
            back = max(0, len(states) - int(self.random.integers(3, 12 + failures)))
            improvised = self._improvise(len(states) - back + 4)
            game.load_state(states[back])
            place = way.places[back]
            del states[back:], way.actions[back:], way.places[back:]
        return way

    def vary(self, first: Way, count: int) -> list[Way]:
        """Crosses and mutates winners. Of each brood it keeps the furthest, newest and fastest."""
        kept = [first]
        while len(kept) < count:
            mother, father = (kept[i] for i in self.random.integers(len(kept), size=2))
            guide = crossed(mother, father, self.random.choice(mother.places))
            brood = [self.search(guide, mutation=0.02) for _ in range(2)]
            kept.append(max(brood, key=lambda child: fitness(child, kept)))
        return kept

    def sturdiest(self, ways: list[Way], trials: int) -> Way:
        """The one that gets furthest from other starts, and when one action in 100 slips."""

        def reach(way: Way) -> int:
            place = self.env.reset(seed=int(self.random.integers(2**31)))[1]["x_pos"]
            for step in range(len(way.actions) + 20):
                slips = self.random.random() < 0.01
                place, is_over, _ = self._hold(way.guide(step, place) ^ slips)
                if is_over:
                    break
            return int(place)

        return max(ways, key=lambda way: sum(reach(way) for _ in range(trials)))

    def _hold(self, action: int) -> tuple[int, bool, bool]:
        for _ in range(FRAMES):
            _, _, terminated, truncated, info = self.env.step(action)
            if terminated or truncated:
                break
        return int(info["x_pos"]), terminated or truncated, bool(info["flag_get"])

    def _improvise(self, steps: int) -> list[int]:
        """A run-up and a jump, each of any length, and so on. The first action is last."""
        actions: list[int] = []
        while len(actions) < steps:
            actions += [0] * self.random.integers(1, 8) + [1] * self.random.integers(1, 9)
        return actions[:steps][::-1]


def crossed(mother: Way, father: Way, where: int) -> Guide:
    return lambda step, place: (mother if place < where else father).guide(step, place)


def fitness(way: Way, others: list[Way]) -> float:
    moves = set(zip(way.places, way.actions, strict=True))
    novelty = min(len(moves - set(zip(x.places, x.actions, strict=True))) for x in others)
    return 1000 * way.wins + way.places[-1] / 10 + novelty / 10 - len(way.actions)
