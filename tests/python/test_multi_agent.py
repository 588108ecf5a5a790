"""Many agents: outside environments as they come, sharing, and clustering."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from mpe2 import simple_speaker_listener_v4, simple_spread_v4
from pettingzoo import ParallelEnv
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, davies_bouldin_score

import canter
from canter import _core

pytestmark = pytest.mark.filterwarnings("ignore:.*reward returned by")


@pytest.mark.parametrize("seed", range(20))
def test_clustering_agrees_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    k, width = random.integers(2, 7, 2)
    centres = 8 * random.normal(size=(k, width))
    points = np.float32(np.repeat(centres, 6, axis=0) + random.normal(size=(6 * k, width)))
    labels, inertia = _core.kmeans(points, k, seed)
    theirs = KMeans(k, n_init=10, random_state=seed).fit(np.float64(points))
    assert adjusted_rand_score(labels, theirs.labels_) == 1
    assert inertia == pytest.approx(theirs.inertia_)
    for some in (labels, random.integers(0, 5, len(points)) * 2):
        assert _core.davies_bouldin(points, some) == pytest.approx(
            davies_bouldin_score(np.float64(points), some)
        )


def test_clustering_takes_identical_points():
    points = np.float32([[1, 1], [5, 5], [1, 1], [1, 1]])
    assert _core.kmeans(points, 4, 0) == ([0, 1, 0, 0], 0)
    assert _core.davies_bouldin(points, [0, 1, 2, 2]) == davies_bouldin_score(points, [0, 1, 2, 2])
    with pytest.raises(ValueError, match="k must be from 1 to the 4 points"):
        _core.kmeans(points, 5, 0)


def test_selective_sharing_finds_saves_and_plots_its_groups(tmp_path):
    env = canter.make("spread", groups=[1, 0, 2, 0, 1, 2])
    agent = canter.A2C(env, sharing="selective", sharing_warmup=20_000)
    with pytest.warns(UserWarning, match="has not grouped"):
        assert agent.groups == [0] * 6
    assert agent.embeddings is None
    agent.learn(20_000, progress=False).save(tmp_path / "policy")
    loaded = canter.load(tmp_path / "policy")
    assert loaded.groups == agent.groups == [0, 1, 2, 1, 0, 2]
    assert (loaded.embeddings == agent.embeddings).all()
    assert loaded.plot_groups().get_legend_handles_labels()[1] == ["0: 0, 4", "1: 1, 3", "2: 2, 5"]
    result = loaded.evaluate(4)
    assert sum(result.per_agent.values()) == pytest.approx(result.mean)


def test_a_preset_is_a_starting_point():
    options = canter.A2C("spread", preset="seps", gamma=0.5).options
    assert options.items() >= {"sharing": "selective", "optimizer": "adam", "gamma": 0.5}.items()
    with pytest.raises(ValueError, match="did you mean 'seps'"):
        canter.A2C("spread", preset="sepps")


@pytest.mark.parametrize("central_critic", [False, True])
@pytest.mark.parametrize("continuous", [False, True])
def test_pettingzoo_with_unequal_spaces(central_critic, continuous):
    env = simple_speaker_listener_v4.parallel_env(continuous_actions=continuous)
    agent = canter.PPO(env, n_steps=50, central_critic=central_critic).learn(100, progress=False)
    assert agent.groups == [0, 1]
    assert {"return", "return/speaker_0", "return/listener_0"} < agent.history[-1].keys()
    observations, _ = env.reset()
    for name, seen in observations.items():
        assert env.action_space(name).contains(agent.act(seen, agent=name))
        assert np.isfinite(agent.value(seen, name, state=env.state() if central_critic else None))
    with pytest.raises(ValueError, match="say which agent this is"):
        agent.act(seen)
    with pytest.raises(ValueError, match="cannot share networks"):
        canter.PPO(env, sharing=[0, 0])


def test_pettingzoo_step_for_step():
    def recorded():
        env = simple_spread_v4.parallel_env()
        reset = env.reset
        env.reset = lambda seed=None: reset(seed=5)
        return env

    theirs, ours = recorded(), canter.make(recorded())
    theirs.reset()
    for step in range(25):
        actions = [step % 5, 1, 2]
        seen, rewards, *_ = theirs.step(dict(zip(theirs.agents, actions, strict=True)))
        batch = ours.step(actions)
        np.testing.assert_array_equal(batch.next_observations([0, 1, 2]), list(seen.values()))
        assert batch.rewards == pytest.approx(list(rewards.values()))
    assert batch.truncated.all()
    canter.check_env(simple_spread_v4.parallel_env, steps=60)


class Shifts(ParallelEnv):
    """One agent works steps 0 to 1, and one steps 1 to 3. Only action 1 is legal."""

    possible_agents = ["early", "late"]

    def observation_space(self, agent):
        return spaces.Discrete(5)

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        self.time, self.agents = 0, ["early"]
        return {"early": 0}, {"early": {"action_mask": np.int8([0, 1, 0])}}

    def step(self, actions):
        assert actions == dict.fromkeys(self.agents, 1)
        self.time += 1
        self.agents = [["early", "late"], ["late"], ["late"], []][self.time - 1]
        everyone = {*actions, *self.agents}
        return (
            dict.fromkeys(everyone, self.time),
            dict.fromkeys(actions, 1),
            {name: name not in self.agents for name in everyone},
            dict.fromkeys(everyone, False),
            {name: {"action_mask": np.int8([0, 1, 0]), "won": self.time == 4} for name in everyone},
        )


def test_agents_that_leave_and_arrive():
    agent = canter.A2C(Shifts, central_critic=True).learn(320, progress=False)
    expected = {"return/early": 2, "return/late": 3, "length": 4, "info/won": 1}
    assert agent.history[-1].items() >= expected.items()
    assert np.isfinite(agent.value(1, "late", state={"early": 1, "late": 1}))


@pytest.mark.parametrize(
    ("name", "length"),
    [("lbforaging:Foraging-8x8-2p-2f-coop-v3", 50), ("rware:rware-tiny-2ag-v2", 500)],
)
def test_a_tuple_of_agents_trains_and_its_time_limit_is_a_truncation(name, length):
    agent = canter.PPO(name, n_envs=2, n_steps=64).learn(256, progress=False)
    assert agent.envs.agents == ["agent_0", "agent_1"]
    assert agent.history[-1]["updates"] == 2
    envs = canter.make(name, 1)
    batches = [envs.step([0, 0]) for _ in range(length)]
    assert batches[-1].truncated.all()
    assert not any(batch.terminated.any() for batch in batches)


class Kinds(ParallelEnv):
    """One step, in which odd and even agents are paid for different actions, and see only noise."""

    def __init__(self, ids=(1, 2, 3, 4), noise=0.1, pay=1.0, key=int):
        self.possible_agents, self.noise, self.pay, self.key = list(ids), noise, pay, key
        self.random = np.random.default_rng(0)

    def observation_space(self, agent):
        return spaces.Box(-np.inf, np.inf, (3,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents = self.possible_agents
        return {agent: self.random.normal(0, self.noise, 3) for agent in self.agents}, {}

    def step(self, actions):
        seen, self.agents = self.reset()[0], []
        rewards = {self.key(a): self.pay * (actions[a] == a % 2) for a in actions}
        return seen, rewards, dict.fromkeys(actions, True), {}, {}


@pytest.mark.parametrize(("noise", "pay"), [(0.1, 1), (10, 1), (0.1, 0.01), (0, 1000)])
def test_units_do_not_change_the_groups(noise, pay):
    agent = canter.A2C(Kinds(noise=noise, pay=pay), sharing="selective", sharing_warmup=1500)
    assert agent.learn(1500, progress=False).groups == [0, 1, 0, 1]


def test_agents_are_known_by_their_ids():
    agent = canter.PPO(Kinds(), sharing="none", n_steps=64).learn(1000, progress=False)
    assert [agent.act([0, 0, 0], agent=name) for name in (1, 2, 3, 4)] == [1, 0, 1, 0]
    with pytest.raises(ValueError, match="in another order: they must be 1, 2, 3, 4"):
        agent.evaluate(env=Kinds(ids=(2, 1, 3, 4)))
    with pytest.raises(ValueError, match="a reward to '1', which is not among the agents"):
        canter.check_env(Kinds(key=str))
    with pytest.raises(ValueError, match="for each of the 4 agents"):
        canter.PPO(Kinds(), central_critic=True).value([0, 0, 0], 1, state=[[0, 0, 0]])


def test_a_mask_that_comes_only_later_is_not_ignored():
    env = Shifts()
    reset = env.reset
    env.reset = lambda seed=None: (reset()[0], {})
    with pytest.raises(ValueError, match="reset must give one too"):
        canter.make(env).step([1])


def test_an_agent_of_a_tuple_that_has_ended_stays_out():
    class Relay(gymnasium.Env):
        observation_space = spaces.Tuple([spaces.Discrete(1)] * 2)
        action_space = spaces.Tuple([spaces.Discrete(2, start=1)] * 2)

        def reset(self, *, seed=None, options=None):
            self.time = 0
            return (0, 0), {}

        def step(self, actions):
            assert self.action_space.contains(actions)
            self.time += 1
            return (0, 0), 1.0, [self.time == 2, self.time == 5], False, {}

    assert canter.A2C(Relay).evaluate().per_agent == {"agent_0": 2, "agent_1": 5}


class Skirmish:
    """SMAC's interface. The team earns 1 if both agents fire at the target, which only the state
    and each one's mask give away."""

    def get_env_info(self):
        return {"n_agents": 2, "n_actions": 3, "episode_limit": 3}

    def reset(self):
        self.time = 0

    def step(self, actions):
        assert all(self.get_avail_actions()[i][action] for i, action in enumerate(actions))
        self.time += 1
        return float(0 not in actions), self.time == 3, {"battle_won": False}

    def get_obs(self):
        return [np.zeros(2)] * 2

    def get_state(self):
        return np.array([self.time])

    def get_avail_actions(self):
        return [[1, self.time % 2, 1 - self.time % 2]] * 2

    def close(self):
        pass


class GymSkirmish(Skirmish, gymnasium.Env):
    """The same, as SMAClite gives it."""

    observation_space = spaces.Tuple([spaces.Box(0, 1, (2,), np.float64)] * 2)
    action_space = spaces.Tuple([spaces.Discrete(3)] * 2)

    def reset(self, *, seed=None, options=None):
        super().reset()
        return self.get_obs(), {}

    def step(self, actions):
        reward, ended, info = super().step(actions)
        return self.get_obs(), reward, False, ended, info


@pytest.mark.parametrize("env", [Skirmish, GymSkirmish])
def test_smac_style_masks_and_state(env):
    agent = canter.PPO(env, central_critic=True, n_steps=16, gamma=0.5, learning_rate=3e-3)
    assert agent.learn(3000, progress=False).evaluate().per_agent == {"agent_0": 3, "agent_1": 3}
    assert agent.parameters()["critic.hidden.0.weight"].shape[1] == 2 + 2 + 1
    assert agent.value([0, 0], 0, state=[2]) == pytest.approx(2, abs=0.3)  # a limit is no ending
    assert agent.history[-1]["info/battle_won"] == 0
