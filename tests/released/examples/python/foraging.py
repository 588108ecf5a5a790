"""PPO on level-based foraging, where two agents must lift each piece of food together.

It needs `pip install lbforaging`. The environment is used as it is.
"""

import argparse

import canter

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--env", default="Foraging-8x8-2p-2f-coop-v3")
parser.add_argument("--steps", type=int, default=1_000_000)
parser.add_argument("--central-critic", action="store_true", help="which makes it MAPPO")
arguments = parser.parse_args()

agent = canter.PPO(
    f"lbforaging:{arguments.env}",
    n_envs=16,
    sharing="full",
    central_critic=arguments.central_critic,
    learning_rate=canter.Schedule(2e-3, 0, arguments.steps),
    n_epochs=4,
    batch_size=256,
    gamma=0.9,
    ent_coef=0.001,
    activation="relu",
    normalize_advantage=False,  # with rewards this rare, it would mostly scale up noise
)
with agent.checkpoint_on_interrupt("interrupted.safetensors"):
    agent.learn(arguments.steps)
result = agent.evaluate(episodes=100)
print(f"The team gathers {result.mean:.0%} of the food")
for name, share in result.per_agent.items():
    print(f"  {name}: {share:.0%}")
