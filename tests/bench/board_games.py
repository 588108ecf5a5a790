"""Self-play on Rung and on PettingZoo's own board games, for learning.py."""

from pettingzoo.classic.tictactoe import tictactoe

import canter
from four_players import Minimax, WinsAndBlocks
from from_examples import example
from trained import train


def tic_tac_toe(seed):
    agent = canter.PPO(tictactoe.env, seed=seed).learn(300_000, progress=False)
    first, second = agent.evaluate(4000, opponent="random").by_team
    return [1 - seat.losses / seat.games for seat in (first, second)]


def rated(opponent, games, steps):
    """A callback that logs the share of wins, on games that the result does not use."""

    def rate(run):
        run.log("win_rate", run.agent.evaluate(games, opponent=opponent, seed=1).win_rate)

    return canter.Every(steps // 20, rate)


def four_in_a_row(seed):
    game = example("connect_four")
    agent = game.make_agent(game.STEPS, seed)
    trained = train(agent, game.STEPS, callback=rated(WinsAndBlocks(seed), 200, game.STEPS))
    opponents = [("random", 2000), (WinsAndBlocks(seed), 2000), (Minimax(4, seed), 400)]
    trained.score = [agent.evaluate(games, opponent=x).win_rate for x, games in opponents]
    return trained


RUNG = {  # the settings of examples/rung.cpp
    "n_steps": 256,
    "batch_size": 4096,
    "n_epochs": 2,
    "gamma": 1,
    "gae_lambda": 0.6,
    "hidden": [128, 128],
    "activation": "relu",
}
LONG_RUNG = RUNG | {
    "n_steps": 64,
    "n_epochs": 1,
    "hidden": [256, 128],
    "central_critic": True,
    "critic_hidden": [128, 64],
}


def rung(encoding, steps, is_long, seed):
    agent = canter.PPO(
        canter.make("rung", 256, reward="shaped", encoding=encoding, all_hands=is_long),
        learning_rate=canter.Schedule(1.5e-3 if is_long else 2e-3, 0, steps),
        ent_coef=canter.Schedule(0.03 if is_long else 0.02, 0.002, steps),
        seed=seed,
        **(LONG_RUNG if is_long else RUNG),
    )
    trained = train(agent, steps, callback=rated("random", 2000, steps))
    opponents = "random", canter.RungRulePlayer()
    trained.score = [agent.evaluate(10_000, opponent=x).win_rate for x in opponents]
    return trained
