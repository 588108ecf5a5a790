"""Turn-based games: PettingZoo's, seats, matches and snapshots."""

import gc

import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.classic.connect_four import connect_four
from pettingzoo.classic.tictactoe import tictactoe

import canter
from tiny import same_weights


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


def test_one_agent_gathers_and_another_learns():
    env = canter.make("rung", encoding="compact")
    learner = canter.PPO(env, hidden=[8], n_epochs=1, batch_size=10_000)
    worker = canter.PPO(env, hidden=[8], seed=1).learn(2048, progress=False)
    assert same_weights(learner.copy_from(worker), worker)

    games = canter.record(worker, env, 5)
    assert len(games) == 20
    losses = learner.update_from(games)
    assert losses["approx_kl"] < 1e-6 < losses["entropy"]
    assert not same_weights(learner, worker)
    with pytest.raises(ValueError, match="hidden"):
        learner.copy_from(canter.PPO(env))


def test_a_batch_can_be_a_list_of_observations_as_the_game_gave_them():
    game = tictactoe.env()
    game.reset()
    seen = game.last()[0]
    agent = canter.PPO(tictactoe.env)

    def update(action, reward=1.0):
        return agent.update_from(
            [canter.Trajectory([seen], [action], [reward], True, agent="player_1")]
        )

    assert update(4)["value_loss"] > 0
    seen["action_mask"][4] = 0
    for arguments, message in [((4,), "forbids"), ((1.5,), "step 0"), ((1, float("nan")), "NaN")]:
        with pytest.raises(ValueError, match=message):
            update(*arguments)


def test_the_rung_preset_updates_after_128_games():
    agent = canter.PPO("rung", preset="rung", hidden=[4], returns="monte_carlo")
    agent.learn(20_000, progress=False, callback=lambda run: run.stop())
    assert 128 <= agent.history[-1]["episodes"] < 136


def test_a_stale_workers_games_carry_its_probabilities_and_are_new_each_time():
    worker, learner = canter.PPO("pendulum"), canter.PPO("pendulum", n_epochs=1, log_std_init=0)
    first, second = (canter.record(worker, "pendulum", 1) for _ in range(2))
    assert not np.array_equal(first[0].observations[0], second[0].observations[0])
    losses = learner.update_from(first)
    assert losses["clip_fraction"] > 0.5
    assert losses["value_loss"] < 10  # in units of its returns


def test_a_loaded_seat_can_go_back_to_the_learner(tmp_path):
    agent = canter.PPO(canter.make("rung", 1), hidden=[2])
    agent.assign("west", "random")
    agent.learn(9, progress=False).checkpoint(tmp_path / "run")
    loaded = canter.load(tmp_path / "run")
    loaded.assign("west", "learner")
    assert loaded.learn(20, progress=False).steps == 29


def test_a_match_of_one_game_over_and_over_says_so():
    with pytest.warns(UserWarning, match="every game went alike"):
        canter.match(FirstLegal(), FirstLegal(), tictactoe.env, 20)


class Podium(ParallelEnv):
    """Three players, whose returns are fixed. The second is above the mean, but does not win."""

    metadata = {}
    possible_agents = ["first", "second", "third"]

    def observation_space(self, agent):
        return spaces.Discrete(2)

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return dict.fromkeys(self.agents, 0), {agent: {} for agent in self.agents}

    def step(self, actions):
        agents, self.agents = self.agents, []
        rewards = dict(zip(agents, [1, 0.9, -5], strict=True))
        seen, ended, cut = (dict.fromkeys(agents, x) for x in (1, True, False))
        return seen, rewards, ended, cut, {agent: {} for agent in agents}


@pytest.mark.parametrize(("share", "expected"), [(1, pytest.approx(1 / 3, abs=0.08)), (0, None)])
def test_the_pools_score_counts_only_games_that_were_played_and_won(share, expected):
    options = {"pool_size": 5, "pool_interval": 200, "pool_share": share, "diagnose": False}
    agent = canter.A2C(Podium, **options).learn(2000, progress=False)
    assert agent.history[-1].get("pool_score") == expected
