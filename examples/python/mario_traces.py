"""Finds ways through a level of Super Mario Bros. by backtracking search, and varies them.

Traces that contradict each other cannot be imitated. So little is left to choose: on the move,
to run or to jump in full; at a wall, to hop or to jump in full. The searches share what they have
found out about those choices.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from tqdm import trange

from mario_level import JUMP, RUN, Mario, holds, make_level

Guide = Callable[[Mario], int]


class Choice(NamedTuple):
    step: int
    mario: Mario
    action: int


@dataclass
class Way:
    seed: int
    actions: list[int] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)  # made on the ground
    slips: list[int] = field(default_factory=list)  # steps whose action was not the one meant
    wins: bool = False

    def guide(self, mario: Mario) -> int:
        """It jumps where this way did, or a little after. At a wall it hops, to climb stairs."""
        if mario.is_blocked:
            return RUN
        takeoffs = (then for _, then, jumps in self.choices if jumps and not then.is_blocked)
        beyond = (mario.place - then.place for then in takeoffs if then.height == mario.height)
        return int(any(-6 <= distance < 18 for distance in beyond))

    def is_stuck(self) -> bool:
        places = [choice.mario.place for choice in self.choices[-6:]]
        return len(self.choices) > 20 and places[-1] <= places[0] + 1

    def back_up(self, choice: int) -> None:
        step = self.choices[choice].step
        del self.actions[step:], self.choices[choice:]
        self.slips = [slip for slip in self.slips if slip < step]


class Risks:
    """How likely each choice is to end in death soon, as a moving average over all searches."""

    def __init__(self) -> None:
        self.rough: dict[Hashable, list[float]] = defaultdict(lambda: [0.0, 0.0])
        self.fine: dict[Hashable, list[float]] = {}

    def near(self, mario: Mario) -> list[float]:
        return self.rough[(mario.place + 4) // 12, mario.height, mario.is_blocked]

    def at(self, mario: Mario) -> list[float]:
        key = mario.place // 8, mario.height, (mario.speed + 8) // 16, mario.to_enemy // 34
        return self.fine.setdefault(key, self.near(mario).copy())

    def choose(self, mario: Mario, proposed: int) -> int:
        risks = self.at(mario)
        return 1 - proposed if risks[proposed] > risks[1 - proposed] + 0.04 else proposed

    def learn(self, choices: list[Choice], risk: float) -> None:
        """Back from an outcome. A pupil may choose wrongly, so the worse choice counts a little."""
        for _, mario, action in reversed(choices):
            risks = self.at(mario)
            for average in (risks, self.near(mario)):
                average[action] += 0.5 * (risk - average[action])
            better = risks[self.choose(mario, int(risks[JUMP] < risks[RUN]))]
            risk = 0.75 * better + 0.2 * max(risks)


class Searcher:
    def __init__(self, level: str, seed: int, budget: int = 20_000) -> None:
        self.env = make_level(level)
        self.game: Any = self.env.unwrapped
        self.random = np.random.default_rng(seed)
        self.budget = budget  # steps for one search
        self.risks = Risks()

    def search(self, guide: Guide, mutation: float = 0) -> Way:
        """Follows the guide where that is safe. After a death it backs up, further each time."""
        way = Way(seed=int(self.random.integers(2**31)))
        self.env.reset(seed=way.seed)
        frames = holds(way.seed, self.budget)
        saved: list[Any] = []  # the console before each choice
        failures = danger = 0
        for _ in range(self.budget):
            mario = Mario.read(self.game.ram)
            if mario.place > danger + 64:
                failures = 0
            is_hopping = any(x.mario.is_blocked and x.action == RUN for x in way.choices[-1:])
            action = JUMP if mario.is_rising and not is_hopping else RUN
            if mario.is_standing and way.actions[-1:] != [JUMP]:  # the button must come up first
                improvises = self.random.random() < min(0.3, 0.01 * (failures - 5))
                action = self.risks.choose(mario, guide(mario)) ^ improvises
                way.choices.append(Choice(len(way.actions), mario, action))
                saved.append(self.game.dump_state())
                action |= mario.is_blocked  # a hop holds the button for one step
            if self.random.random() < mutation:
                way.slips.append(len(way.actions))
                action ^= 1
            is_over, way.wins = self._hold(action, frames[len(way.actions)])
            way.actions.append(action)
            if way.wins:
                self.risks.learn(way.choices, 0)
                break
            if is_over or way.is_stuck():
                failures, danger = failures + 1, mario.place
                if not way.slips or way.slips[-1] < way.choices[-1].step:
                    self.risks.learn(way.choices[-12:], 1)
                back = max(0, len(saved) - int(self.random.integers(2, 8 + failures)))
                self.game.load_state(saved[back])
                way.back_up(back)
                del saved[back:]
        return way

    def vary(self, first: Way, count: int, mutation: float) -> list[Way]:
        """Each is a cross of two before it: the furthest, newest and fastest of the latest."""
        ways = [first]
        for _ in trange(count - 1, desc="Varying", disable=None):
            latest = sorted(ways[-6:], key=lambda way: fitness(way, ways), reverse=True)
            mother, father = (latest[i] for i in self.random.integers(min(3, len(latest)), size=2))
            where = self.random.integers(mother.choices[-1].mario.place)
            ways.append(self.search(crossed(mother, father, int(where)), mutation))
        return ways

    def _hold(self, action: int, frames: int) -> tuple[bool, bool]:
        for _ in range(frames):
            _, _, terminated, truncated, info = self.env.step(action)
            if terminated or truncated:
                break
        return terminated or truncated, bool(info["flag_get"])


def crossed(mother: Way, father: Way, where: int) -> Guide:
    return lambda mario: (mother if mario.place < where else father).guide(mario)


def fitness(way: Way, all_ways: list[Way]) -> float:
    seen = {choice.mario for other in all_ways if other is not way for choice in other.choices}
    novelty = sum(choice.mario not in seen for choice in way.choices)
    return 1000 * way.wins + way.choices[-1].mario.place / 10 + novelty / 10 - len(way.actions)
