"""Times canter.compare against one run after another, and checks that the scores are the same."""

import sys
import time
from functools import partial

import canter
from distributed import Client

STEPS, SEEDS = 100_000, 5
SETTINGS = {
    f"gamma {gamma}": partial(canter.PPO, "LunarLander-v3", gamma=gamma)
    for gamma in (0.98, 0.99, 0.999)
}


def in_turn():
    agents = (make(seed=seed) for seed in range(SEEDS) for make in SETTINGS.values())
    return [agent.learn(STEPS, progress=False).evaluate(100).mean for agent in agents]


def compared(executor=None):
    result = canter.compare(SETTINGS, STEPS, SEEDS, executor, folder=None, progress=False)
    return [trial.score for trial in result.trials]


def on_dask():
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        return compared(client.get_executor())


def main():
    scores, seconds = [], []
    for way in (in_turn, compared, on_dask):
        start = time.perf_counter()
        scores.append(way())
        seconds.append(time.perf_counter() - start)
        print(f"{way.__name__}: {seconds[-1]:.0f} s, {seconds[0] / seconds[-1]:.2f} times as fast")
    return None if scores[0] == scores[1] == scores[2] else f"the scores differ: {scores}"


if __name__ == "__main__":
    sys.exit(main())
