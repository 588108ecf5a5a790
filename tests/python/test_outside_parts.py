"""Other packages' environments, with the habits that they really have."""

import warnings
from functools import partial
from itertools import count

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils import EzPickle
from gymnasium.wrappers import NormalizeObservation
from mpe2 import simple_tag_v4
from pettingzoo.classic import rps_v2
from shimmy.openspiel_compatibility import OpenSpielCompatibilityV0 as OpenSpiel

import canter
from tiny import Counter, Match, same_weights

FORAGING = "lbforaging:Foraging-8x8-2p-2f-coop-v3"
WAREHOUSE = "rware:rware-tiny-2ag-v2"
DOOR_KEY = "minigrid:MiniGrid-DoorKey-5x5-v0"

pytestmark = pytest.mark.filterwarnings("ignore:.*reward returned by")


def trained(env, steps=64, **options):
    return canter.A2C(env, hidden=[8], **options).learn(steps, progress=False)


def idle_length(envs):
    actions = [0] * len(envs.agents)
    return next(length for length in count(1) if envs.step(actions).truncated.all())


def test_a_copy_has_what_was_changed_after_construction():
    lander = gymnasium.make("LunarLander-v3")
    lander.unwrapped.gravity = -5
    envs = canter.make(lander, 3)
    envs.reset()
    assert [env.unwrapped.world.gravity[1] for env in envs._objects] == [-5] * 3
    envs = canter.make(OpenSpiel(game_name="pig", config={"diceoutcomes": 3}), 2)
    assert [env.config for env in envs._objects] == [{"diceoutcomes": 3}] * 2


def test_a_copy_that_lacks_a_deeper_change_is_refused():
    tag = simple_tag_v4.parallel_env()
    assert canter.make(tag, 2).n_envs == 2
    tag.unwrapped.world.damping = 0.9
    with pytest.raises(ValueError, match=r"behaves differently.*pass a function"):
        canter.make(tag, 2)


def test_what_is_each_instances_own_is_neither_copied_nor_refused():
    class Numbered(Counter, EzPickle):
        numbers = count()

        def __init__(self):
            Counter.__init__(self)
            EzPickle.__init__(self)
            self.port, self.level = next(self.numbers), 1

        def step(self, action):
            return self.count, self.port, True, False, {}

    env = Numbered()
    env.level = 7
    made = canter.make(env, 3)._objects
    assert [(each.port, each.level) for each in made] == [(0, 7), (1, 7), (2, 7)]


def normalised_vector():
    return gymnasium.wrappers.vector.NormalizeObservation(gymnasium.make_vec("CartPole-v1", 2))


def tag_with_a_memory(form):
    """Its first reset, whichever that is, settles its damping."""
    env = form()
    reset, traces = env.unwrapped.reset, []

    def remembering(seed=None, options=None):
        reset(seed=seed, options=options)
        traces.append(env.unwrapped.np_random.random())
        env.unwrapped.world.damping = traces[0]

    env.unwrapped.reset = remembering
    return env


@pytest.mark.parametrize(
    ("env", "n_envs"),
    [
        (lambda: NormalizeObservation(gymnasium.make("CartPole-v1")), 2),
        (FORAGING, 64),
        (normalised_vector, None),
        (partial(tag_with_a_memory, simple_tag_v4.parallel_env), 1),
        (partial(tag_with_a_memory, simple_tag_v4.env), 1),
    ],
)
def test_one_seed_gives_the_same_bits(env, n_envs):
    assert same_weights(trained(env, 320, n_envs=n_envs), trained(env, 320, n_envs=n_envs))


def test_a_simulator_of_which_only_one_can_exist():
    made = []

    def connect():
        if made:
            raise OSError("the port is taken")
        made.append(Counter())
        return made[0]

    for second_call in (lambda: trained(connect, n_envs=1).evaluate(), lambda: trained(connect)):
        made.clear()
        with pytest.raises(OSError, match="pass the environment itself"):
            second_call()
    made.clear()
    assert trained(connect()).evaluate().mean == 3


@pytest.mark.filterwarnings("error:max_steps")
def test_max_steps_lifts_the_limit_that_an_id_keeps_itself():
    assert idle_length(canter.make(FORAGING, 1, max_steps=200)) == 200
    assert idle_length(canter.make(WAREHOUSE, 1, max_steps=510)) == 510
    wrappers = {"frame_skip": [2, 3], "noop_start": 5}
    assert idle_length(canter.make(FORAGING, 1, max_steps=40, wrappers=wrappers)) == 40
    endless = canter.make(FORAGING, 1, max_steps=0)
    assert not any(endless.step([0, 0]).truncated.any() for _ in range(120))


@pytest.mark.filterwarnings("ignore:left out")
@pytest.mark.parametrize(
    ("env", "limit"),
    [
        (lambda: gymnasium.make(FORAGING), "max_episode_steps=50"),
        (lambda: gymnasium.make("CartPole-v1"), r"max_episode_steps=500 \(in TimeLimit"),
        (simple_tag_v4.parallel_env, "max_cycles=25"),
        (DOOR_KEY, "max_steps=250"),
    ],
)
def test_a_limit_that_max_steps_cannot_lift_is_named(env, limit):
    with pytest.warns(UserWarning, match=f"max_steps=600 cannot lift .* {limit}"):
        canter.make(env, 1, max_steps=600)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "max_steps")
        canter.make(env, 1, max_steps=25)


def test_an_environments_own_keyword_reaches_it():
    envs = canter.make(WAREHOUSE, 1, arguments={"max_steps": 7})
    assert idle_length(envs) == canter.A2C(envs).evaluate(1).mean_length == 7
    assert idle_length(canter.make(FORAGING, 1, arguments={"max_episode_steps": 70})) == 70
    assert len(canter.make("spread", arguments={"sizes": [1, 1]}).agents) == 2
    with pytest.raises(ValueError, match="'g' is given both"):
        canter.make("Pendulum-v1", g=1, arguments={"g": 2})
    with pytest.raises(TypeError, match="arguments must be a dict"):
        canter.make("Pendulum-v1", arguments=[1])


def test_a_function_that_names_teams_or_arguments_gets_them(monkeypatch):
    given = []

    def own(teams=2, arguments=None):
        given.append((teams, arguments))
        return Counter()

    spec = gymnasium.envs.registration.EnvSpec("Own-v0", own)
    monkeypatch.setitem(gymnasium.registry, "Own-v0", spec)
    canter.A2C(canter.make(own, 1, teams=None, arguments="-v")).evaluate(1)
    canter.make("Own-v0", 1, teams=5)
    assert given == [(None, "-v"), (None, "-v"), (5, None)]


def test_an_openspiel_reward_counts_once():
    envs = canter.make(lambda: OpenSpiel(game_name="tic_tac_toe"), 1)
    assert sum(envs.step([square]).rewards for square in (0, 3, 1, 4, 2)).tolist() == [1, -1]
    config = {"stage_game": {"name": "matrix_pd"}, "num_repetitions": 3}
    envs = canter.make(lambda: OpenSpiel(game_name="repeated_game", config=config), 1)
    assert sum(envs.step([move]).rewards for move in (0, 1) * 3).tolist() == [0, 30]


@pytest.mark.parametrize("form", [rps_v2.parallel_env, rps_v2.env])
def test_a_state_that_is_no_method_is_no_global_state(form):
    assert trained(canter.make(form, 2)).evaluate(2).mean == 0


def test_masks_may_be_an_attribute():
    env = Counter()
    env.action_masks = np.array([0, 1])
    assert canter.make(env).batch().masks().tolist() == [[False, True]]


class Mixed(gymnasium.Env):
    """As SMAClite's MMM2: the healer has fewer actions, and its mask is as wide as the others'."""

    observation_space = spaces.Tuple([spaces.Discrete(1)] * 2)
    action_space = spaces.Tuple([spaces.Discrete(4), spaces.Discrete(2)])
    masks = np.array([[0, 0, 0, 1], [0, 1, 0, 0]])

    def get_avail_actions(self):
        return self.masks

    def reset(self, *, seed=None, options=None):
        return (0, 0), {}

    def step(self, actions):
        assert actions == (3, 1)
        return (0, 0), 1.0, True, False, {}


def test_masks_may_be_padded_to_the_largest_agents():
    agent = trained(Mixed)
    assert [agent.act(0, mask, number) for number, mask in enumerate(Mixed.masks)] == [3, 1]
    assert agent.act(0, [1, 0], 1) == 0
    with pytest.raises(ValueError, match="padded with zeros"):
        agent.act(0, [0, 1, 1, 0], 1)
    with pytest.raises(ValueError, match=r"mask has the shape \[3\]"):
        agent.act(0, [0, 1, 0], 1)


class Arm(canter.Env):
    observation_space = spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1)])

    def __init__(self, action_space, reward=1.0):
        self.action_space, self.reward = action_space, reward

    def reset(self, *, seed=None, options=None):
        return (0, np.zeros(1, np.float32)), {}

    def step(self, action):
        assert isinstance(action, tuple)
        assert self.action_space.contains(action), action
        return self.reset()[0], self.reward, True, False, {}


CHOICES = spaces.Tuple(
    [spaces.Discrete(3, start=5), spaces.Tuple([spaces.MultiBinary(2), spaces.Discrete(2)])]
)
FORCES = spaces.Tuple([spaces.Box(2, 3, (2, 2)), spaces.Box(-0.1, 0.1, (1,), np.float64)])


@pytest.mark.parametrize("space", [CHOICES, FORCES])
def test_a_tuple_of_actions_with_one_reward_is_one_agent(space):
    arm = partial(Arm, space)
    vector = gymnasium.vector.SyncVectorEnv([arm] * 2)
    for env in (arm, canter.wrap(arm), vector, canter.make(arm, 2, processes=True)):
        with trained(env) as agent:
            assert agent.evaluate(2).per_agent == {"agent": 1}
            action = agent.act((0, [0]), deterministic=False)
            assert isinstance(action, tuple)
            assert space.contains(action)
    assert canter.make(arm, 1).step([space.sample()]).rewards == [1]


def test_one_agents_tuple_of_actions_takes_a_mask():
    arm = Arm(spaces.Tuple([spaces.Discrete(3), spaces.Discrete(2)]))
    arm.step = Arm(spaces.Tuple([spaces.Discrete(1, start=2), spaces.Discrete(1)])).step  # (2, 0)
    for mask in ([0, 0, 1, 1, 0], ([0, 0, 1], [1, 0])):
        arm.action_masks = lambda mask=mask: mask
        assert trained(arm).act((0, [0]), mask) == (2, 0)


def test_only_a_list_of_rewards_makes_a_team():
    both = spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1)])
    assert canter.make(Arm(both, [1, 2])).agents == ["agent_0", "agent_1"]
    assert canter.make(Arm(both)).agents == ["agent"]
    with pytest.raises(ValueError, match="cannot hold teams"):
        canter.make(gymnasium.vector.SyncVectorEnv([Mixed]))


@pytest.mark.parametrize(
    "env",
    [
        lambda: DOOR_KEY,
        lambda: canter.make(DOOR_KEY, 2, processes=True),
        lambda: canter.wrap(DOOR_KEY),
        lambda: gymnasium.make_vec(DOOR_KEY, 2, "sync"),
    ],
)
def test_a_text_entry_is_left_out_with_one_warning(env, tmp_path):
    with (
        pytest.warns(UserWarning, match=r"left out.*observation\['mission'\]") as said,
        trained(env()) as agent,
    ):
        agent.evaluate(1)
        agent.evaluate(1, env=gymnasium.make(DOOR_KEY))
        agent.save(tmp_path / "policy")
    assert [each.filename for each in said if "left out" in str(each.message)] == [__file__]
    seen = gymnasium.make(DOOR_KEY).reset(seed=0)[0]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "left out")
        assert canter.load(tmp_path / "policy").act(seen) == agent.act(seen)


def test_nested_text_is_left_out_unless_nothing_else_is_there():
    words = spaces.Dict(words=spaces.Text(3))
    space = spaces.Dict(only=words, some=spaces.Dict(cue=spaces.Discrete(3), word=spaces.Text(3)))
    env = partial(Match, space, lambda cue: {"only": {"words": "a"}, "some": {"cue": cue}})
    with pytest.warns(UserWarning, match=r"observation\['only'\], observation\['some'\]\['word'\]"):
        shown = canter.Demonstrations.record(env, lambda seen: seen["some"]["cue"], 3)
    assert shown.returns == [1] * 3
    with pytest.raises(ValueError, match=r"Text.* is not supported"):
        canter.make(Match(spaces.Dict(a=words, action_mask=spaces.MultiBinary(3)), str))


PREDATORS = ["adversary_0", "adversary_1", "adversary_2"]


@pytest.mark.parametrize(
    "teams",
    [
        [3, 3, 3, 7],
        ["wolf", "wolf", "wolf", "hare"],
        {"agent_0": "hare", **dict.fromkeys(PREDATORS, "wolf")},
        [PREDATORS, ["agent_0"]],
    ],
)
def test_teams_can_be_given(teams):
    assert canter.make(simple_tag_v4.parallel_env, 1, teams=teams)._spec["teams"] == [0, 0, 0, 1]


def test_teams_follow_an_agent_to_evaluation_and_through_a_file(tmp_path):
    tag = partial(simple_tag_v4.parallel_env, max_cycles=5)
    agent = canter.A2C(canter.make(tag, 1, teams=[PREDATORS, ["agent_0"]]))
    agent.save(tmp_path / "policy")
    for result in (
        agent.evaluate(2, opponent="random"),
        agent.evaluate(2, opponent="random", env=tag()),
        canter.load(tmp_path / "policy", tag).evaluate(2, opponent="random"),
    ):
        assert [record.games for record in result.by_team] == [1, 1]
    canter.A2C(canter.make(FORAGING, 1, teams=[1, 0])).save(tmp_path / "named")
    assert canter.load(tmp_path / "named").envs._spec["teams"] == [1, 0]


@pytest.mark.parametrize(
    ("teams", "message"),
    [
        ([0, 1], "2 labels, but the agents are adversary_0"),
        ([PREDATORS], "leaves out agent_0"),
        ([PREDATORS, ["agent0"]], "did you mean 'agent_0'"),
        ([PREDATORS, ["agent_0", "adversary_1"]], "'adversary_1' twice"),
        ([PREDATORS, ["agent_0"], []], "no agents"),
        ([0, 0, 0, None], "a string or a whole number"),
        (2, "a label for each agent"),
    ],
)
def test_wrong_teams_are_refused(teams, message):
    with pytest.raises((ValueError, TypeError), match=message):
        canter.make(simple_tag_v4.parallel_env, 1, teams=teams)


def test_teams_are_refused_where_they_cannot_apply():
    for env in ("spread", gymnasium.make_vec("CartPole-v1", 2)):
        with pytest.raises(ValueError, match=r"teams (are for|cannot be added)"):
            canter.make(env, teams=[0])
