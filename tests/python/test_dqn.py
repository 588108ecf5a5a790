"""DQN, DQfD, demonstrations and buffers, from Python."""

from pathlib import Path

import gymnasium
import minari
import numpy as np
import pytest
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer
from pettingzoo.classic.tictactoe import tictactoe
from safetensors.numpy import load_file
from torch import nn

import canter
from canter import Demonstrations, Trace, Trajectory
from tiny import Counter, Match, same_weights

QUICK = {"learning_rate": 5e-3, "learning_starts": 0, "batch_size": 16}


def push(observation):
    return 2 if observation[1] >= 0 else 0


def stripes(cue):
    image = np.zeros((9, 9), np.uint8)
    image[3 * cue] = 255
    return image


class Recent(canter.ReplayBuffer):
    def clear(self):
        self.slots, self.calls = [], 0

    def add(self, added):
        self.slots = [*self.slots, *added.slots.tolist()][-20:]

    def sample(self, draw):
        return draw.random.choice(self.slots, draw.count)

    def update_priorities(self, slots, errors):
        self.calls += len(errors) == len(slots)


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"engine": "libtorch", "dueling": True},
        {"network": lambda: nn.Linear(3, 3)},
        {"encoder": nn.Identity},
    ],
)
def test_dqn_learns_on_every_engine_and_reopens(keywords, tmp_path):
    agent = canter.DQN(lambda: Match(spaces.Discrete(3), int), **QUICK, **keywords)
    agent.learn(800, progress=False).save(tmp_path / "policy")
    loaded = canter.load(
        tmp_path / "policy", network=keywords.get("network") or keywords.get("encoder")
    )
    assert [loaded.act(cue) for cue in range(3)] == [0, 1, 2]
    assert loaded.act(0, mask=[0, 1, 0]) == 1
    assert loaded.value(1) == pytest.approx(1, abs=0.2)


def test_pixels_are_imitated_and_their_convolutions_handed_on(tmp_path):
    def env():
        return Match(spaces.Box(0, 255, (9, 9), np.uint8), stripes)

    shown = Demonstrations.record(env, lambda image: image[:, 0].argmax() // 3)
    agent = canter.DQfD(env, demonstrations=shown, pretrain_updates=50).learn(0, progress=False)
    assert agent.evaluate().mean == 1
    agent.checkpoint(tmp_path / "run")

    fresh = canter.DQN(env, seed=1).load_layers(tmp_path / "run", "conv")
    same = {name for name, x in fresh.parameters().items() if (x == agent.parameters()[name]).all()}
    assert same == {"q.conv.0.0.weight", "q.conv.0.0.bias"}
    assert fresh.learn(1200, progress=False).history[-1]["epsilon"] > 0.8


def test_evaluation_uses_the_lowest_epsilon_and_leaves_the_schedule():
    agent = canter.DQN(Counter, epsilon=canter.Schedule(1, 0.2, 10**6), **QUICK)
    greedy = agent.act([0])
    share = np.mean([agent.act([0], deterministic=False) != greedy for _ in range(2000)])
    assert share == pytest.approx(0.1, abs=0.03)
    assert agent.learn(40, progress=False).history[-1]["epsilon"] > 0.999


def test_every_source_of_demonstrations_gives_the_same(tmp_path, monkeypatch):
    env = gymnasium.make("MountainCar-v0")
    seen, actions, terminated = [env.reset(seed=3)[0]], [], False
    while not terminated:
        actions.append(push(seen[-1]))
        observation, _, terminated, _, _ = env.step(actions[-1])
        seen.append(observation)
    rewards, flags = [-1.0] * len(actions), np.arange(len(actions)) == len(actions) - 1

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    episode = EpisodeBuffer(
        observations=np.array(seen),
        actions=actions,
        rewards=rewards,
        terminations=flags,
        truncations=~flags & flags,
    )
    with pytest.warns(UserWarning):  # of all the metadata that it has not been given
        minari.create_dataset_from_buffers("car/push-v0", [episode], env)
    Demonstrations(env, [Trajectory(seen, actions, rewards, True)]).save(tmp_path / "saved")
    assert load_file(tmp_path / "saved")["episodes/0/actions"].ravel().tolist() == actions

    for shown in (
        Demonstrations.load(tmp_path / "saved"),
        Demonstrations.from_traces("MountainCar-v0", [Trace(3, actions)]),
        Demonstrations.from_arrays(env, seen[:-1], actions, rewards, seen[1:], flags),
        Demonstrations.from_minari("car/push-v0"),
    ):
        (only,) = shown
        assert np.array_equal(only.observations[: len(actions)], seen[:-1])
        assert (only.actions.tolist(), only.terminated, shown.returns) == (
            actions,
            True,
            [sum(rewards)],
        )
        assert (
            canter.DQfD(env, demonstrations=shown, pretrain_updates=3)
            .learn(0, progress=False)
            .history[-1]["updates"]
            == 3
        )


def test_released_demonstrations_open():
    shown = Demonstrations.load(Path(__file__).parents[1] / "files/demonstrations-1.safetensors")
    assert [episode.actions.tolist() for episode in shown] == [[0, 2, 2], [1]]
    assert shown.returns == [-3, -1]


def test_a_function_can_take_the_mask_and_play_every_seat():
    shown = Demonstrations.record(tictactoe.env, lambda seen, mask: mask.argmax(), 1)
    assert sorted(episode.actions.tolist() for episode in shown) == [[0, 2, 4, 6], [1, 3, 5]]
    agent = canter.DQfD(tictactoe.env, demonstrations=shown, pretrain_updates=300)
    assert agent.learn(0, progress=False).evaluate(1).mean_length == 7


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Demonstrations(Counter, []), "no episodes"),
        (
            lambda: Demonstrations(Counter, [Trajectory([[0]], [], [], False)]),
            "episode 0 has no steps",
        ),
        (
            lambda: Demonstrations(Counter, [Trajectory([[0], [1]], [0, 2], [1, 1], True)]),
            r"holds 2.*episode 0, step 1",
        ),
        (
            lambda: Demonstrations(Counter, [Trajectory([[0, 0]], [0], [1], True)]),
            "episode 0.*shape",
        ),
        (
            lambda: Demonstrations.record("cartpole", lambda seen: 0, 1),
            r"episode 0 observes Box\(\[4\].*step 0",
        ),
        (lambda: Demonstrations.from_traces(Counter, [Trace(0, [0] * 4)]), "ended at step 3 of 4"),
        (
            lambda: Demonstrations.from_arrays(
                Counter, [[0], [0]], [0, 0], [1, 1], [[1], [1]], [0, 0]
            ),
            "episode 0, step 0",
        ),
    ],
)
def test_wrong_demonstrations_are_refused_with_their_place(make, message):
    with pytest.raises(ValueError, match=message):
        canter.DQfD(Counter, demonstrations=make())


def test_a_buffer_too_big_for_memory_is_refused_at_once():
    with pytest.raises(ValueError, match=r"replay buffer .* needs [\d.,]+ GB"):
        canter.DQN("kart", buffer_size=10**9)


def test_a_buffer_of_ones_own_is_used_and_resumed(tmp_path):
    buffer = Recent()
    agent = canter.DQN("cartpole", buffer=buffer, buffer_size=30, **QUICK)
    agent.learn(200, progress=False, callback=canter.Checkpoints(tmp_path / "{steps}", 104))
    assert buffer.calls == agent.history[-1]["updates"] > 0
    with pytest.raises(ValueError, match="buffer="):
        canter.load(tmp_path / "104")
    assert same_weights(
        canter.load(tmp_path / "104", buffer=Recent()).learn(96, progress=False), agent
    )

    buffer.sample = lambda draw: [0.5] * draw.count
    with pytest.raises(ValueError, match="16 whole slots"):
        agent.learn(8, progress=False)


def test_rewards_are_shaped_from_the_info():
    def returns(**wrappers):
        env = canter.make(Counter, 1, wrappers=wrappers)
        (episode,) = canter.evaluate(canter.RandomPolicy(), env, 1).episodes
        return episode.total, episode.info["raw_return"]

    assert returns(info_rewards={"count": 5}) == (13, 3)
    assert returns(info_rewards={"count": 5}, reward_cap=4, frame_skip=2, reward_scale=0.5) == (
        4.5,
        3,
    )
    with pytest.raises(ValueError, match="did you mean 'count'"):
        returns(info_rewards={"counts": 5})


def test_a_number_that_reset_leaves_out_starts_from_its_first_value():
    def total(**wrappers):
        env = canter.make(Counter, 1, wrappers=wrappers)
        return canter.evaluate(canter.RandomPolicy(), env, 1).mean

    assert total(info_changes={"count": -2}) == 3 - 2 * 2


def test_pretraining_is_logged_saved_judged_and_can_be_stopped(tmp_path):
    def agent():
        shown = Demonstrations.record("mountain_car", push, 2)
        return canter.DQfD(
            "mountain_car", demonstrations=shown[:1] + shown[1:], pretrain_updates=300, batch_size=8
        )

    best = canter.KeepBest(tmp_path / "best", 1000, episodes=1)
    whole = agent().learn(
        8, progress=False, callback=[best, canter.TextLog("updates", tmp_path / "log")]
    )
    assert list(best.scores) == [0, 8]
    assert (tmp_path / "log").read_text().count("step 0: update") == 3

    run = tmp_path / "new/run"
    agent().learn(
        8, progress=False, callback=[canter.Checkpoints(run, 100), lambda run: run.stop()]
    )
    assert same_weights(canter.load(run).learn(8, progress=False), whole)
    with pytest.raises(ValueError, match="whole run"):
        whole.learn(8, progress=False, callback=canter.KeepBest(run, 8))
    with pytest.warns(UserWarning, match="no demonstrations"):
        canter.load(tmp_path / "best").learn(8, progress=False)


def test_slips_are_recorded_replayed_and_saved(tmp_path):
    shown = canter.Demonstrations.record("CartPole-v1", lambda seen: 0, 5, slip_rate=0.5)
    canter.Demonstrations("CartPole-v1", shown).save(tmp_path / "shown")
    for episode in canter.Demonstrations.load(tmp_path / "shown"):
        assert np.flatnonzero(episode.actions).tolist() == episode.slips
    assert any(episode.slips for episode in shown)

    (replayed,) = canter.Demonstrations.from_traces("cartpole", [canter.Trace(0, [0, 1, 0], [1])])
    assert replayed.slips == [1]
    for slips, message in [
        ([3], "no slip at step 3"),
        ([False, True], "not a flag"),
        ([0, 1, 0], "not a flag"),
    ]:
        replayed.slips = slips
        with pytest.raises(ValueError, match=message):
            canter.Demonstrations("cartpole", [replayed])


def test_a_module_of_ones_own_is_the_policy_unless_an_average_is_asked_for():
    def holds_the_policy(**options):
        encoder = nn.Linear(4, 8)
        agent = canter.DQN("cartpole", encoder=encoder, learning_starts=0, **options)
        weights = agent.learn(400, progress=False).parameters().values()
        return any(np.array_equal(encoder.weight.detach(), array) for array in weights)

    assert holds_the_policy()
    assert not holds_the_policy(average_weights=0.5)
