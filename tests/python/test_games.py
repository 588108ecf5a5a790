"""Turn-based games: PettingZoo's, seats, matches and snapshots."""

import gc

import numpy as np
import pytest
from pettingzoo.classic.connect_four import connect_four
from pettingzoo.classic.tictactoe import tictactoe

import canter


class FirstLegal(canter.Policy):
    def act(self, batch, rows, deterministic):
        return batch.masks(rows).argmax(axis=1)


def test_x_wins_on_move_five():
    envs = canter.make(tictactoe.env, 1)
    rewards = {0: [], 1: []}
    for square in (0, 3, 1, 4, 2):
        rewards[envs.batch().acting[0]].append(0)
        batch = envs.step([square])
        for row, earned in rewards.items():
            if earned:
                earned[-1] += batch.rewards[row]
    assert rewards == {0: [0, 0, 1], 1: [0, -1]}
    assert batch.terminated.all()
    assert batch.acting.tolist() == [0]


def test_a_time_limit_gives_the_waiting_player_an_observation():
    envs = canter.make(connect_four.env, 1, max_steps=3)
    batch = [envs.step([column]) for column in range(3)][-1]
    assert batch.truncated.all()
    boards = batch.next_observations([0, 1])["observation"]
    assert boards.sum(axis=(1, 2)).tolist() == [[2, 1], [1, 2]]
    canter.check_env(connect_four.env, steps=100)


def test_self_play_beats_a_random_player_with_no_illegal_move():
    agent = canter.PPO(tictactoe.env, learning_rate=2e-3).learn(15_000, progress=False)
    assert agent.options["ent_coef"] == 0.2
    result = agent.evaluate(200, opponent="random")
    assert result.by_team[0].win_rate > 0.8  # a random first player wins 58%
    assert result.mean == pytest.approx((result.wins - result.losses) / 200)
    assert result.win_rate_interval[0] < result.win_rate < result.win_rate_interval[1]
    # PettingZoo ends a game at an illegal move, with -1 for one player and 0 for the other.
    assert all(episode.total == 0 for episode in result.episodes)
    env = tictactoe.env()
    env.reset()
    env.step(4)
    assert agent.act(env.last()[0]) != 4


def test_any_policy_can_take_a_seat():
    agent = canter.PPO(tictactoe.env, ent_coef=0.01, learning_rate=3e-3, n_steps=32)
    agent.assign("player_1", FirstLegal())
    gc.collect()
    assert agent.learn(5000, progress=False).history[-1]["return/player_2"] > 0.8
    for player in ("random", "frozen", agent.snapshot(), "learner"):
        agent.assign(0, player)
        agent.learn(200, progress=False)
    with pytest.raises(TypeError, match="a player is a Policy"):
        agent.assign(0, "rnadom")


def test_a_tournament_of_rung(tmp_path):
    agent = canter.PPO("rung", hidden=[8], n_steps=16, pool_size=2).learn(500, progress=False)
    snapshots = canter.Snapshots(tmp_path / "versions")
    snapshots.save("v1", agent)
    with pytest.raises(canter.FileError, match="no snapshot 'v2'.*it has v1"):
        snapshots.load("v2")
    players = {"rule": canter.RungRulePlayer(), "random": "random", "v1": snapshots.load("v1")}
    result = canter.tournament(players, "rung", games=400)
    assert max(result.elo, key=result.elo.get) == "rule"
    assert np.mean(list(result.elo.values())) == pytest.approx(0, abs=1e-6)
    assert result.records["rule"]["random"].wins == result.records["random"]["rule"].losses > 270
