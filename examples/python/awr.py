"""A learner that Canter does not ship: advantage-weighted regression (Peng et al. 2019).

python awr.py, or torchrun --nproc-per-node 2 awr.py --distribute
"""

import argparse

from torch import Tensor

import canter


class AWR(canter.OnPolicy):
    """The policy imitates its own latest actions, the better ones more."""

    beta = 1.0
    max_weight = 20.0

    def policy_loss(self, rows: canter.Rows) -> Tensor:
        weights = (rows.advantages / self.beta).exp().clamp(max=self.max_weight)
        return -(weights * rows.log_probs).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="cartpole")
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--distribute", action="store_true")
    arguments = parser.parse_args()

    agent = AWR(arguments.env, learning_rate=1e-3)
    if arguments.distribute:
        agent.distribute()
    agent.learn(arguments.steps)
    if agent.is_first_rank:
        print(f"Mean return: {agent.evaluate().mean:.0f}")


if __name__ == "__main__":
    main()
