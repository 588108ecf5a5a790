"""Trains the kart as learning.py does, and draws one lap as docs/images/kart.png."""

from pathlib import Path

import numpy as np
from matplotlib import pyplot

import canter
import pixels


def main():
    wrappers = {"noop_start": 100}
    agent = canter.A2C(canter.make("kart", 16, wrappers=wrappers), **pixels.KART).learn(100_000)
    env = canter.wrap("kart", **wrappers)
    view, info = env.reset(seed=0)
    path, pictures, is_over = [], [], False
    while not is_over:
        path.append((info["x"], info["y"]))
        pictures.append(env.render())
        view, _, terminated, truncated, info = env.step(agent.act(view))
        is_over = terminated or truncated

    figure, axes = pyplot.subplot_mosaic("PP123;PP456", figsize=(10, 3.4))
    axes["P"].plot(*np.transpose(path), color="0.25")
    axes["P"].set(aspect="equal", title=f"{info['progress']:.0%} of the lap in {len(path)} steps")
    for number, name in enumerate("123456"):
        step = number * len(path) // 6
        axes["P"].annotate(name, path[step], ha="center", bbox={"boxstyle": "circle", "fc": "w"})
        axes[name].imshow(pictures[step])
        axes[name].text(8, 40, name, size=12)
    for each in axes.values():
        each.axis("off")
    figure.tight_layout()
    figure.savefig(Path(__file__).parents[2] / "docs/images/kart.png", dpi=90)


if __name__ == "__main__":
    main()
