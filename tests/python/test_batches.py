"""act_batch, probabilities and predict agree with act, and serve Stable-Baselines3's tools."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import canter
from tiny import Match

BOX = spaces.Box(-1, 1, (3,))
CHOICE = spaces.Discrete(4, start=-1)


def agent_for(seen, action=CHOICE, algorithm=canter.PPO, **options):
    """With large random weights, so that its actions differ from row to row."""
    seen.seed(0)
    agent = algorithm(Match(seen, lambda _: seen.sample(), action), **options)
    random = np.random.default_rng(0)
    weights = agent.parameters()
    return agent.set_parameters({k: 0.3 * random.normal(size=x.shape) for k, x in weights.items()})


def rows_of(space, count):
    each = [space.sample() for _ in range(count)]
    return each, concatenate(space, each, create_empty_array(space, count))


@pytest.mark.parametrize(
    ("seen", "action"),
    [
        (BOX, CHOICE),
        (spaces.Discrete(7, start=3), spaces.MultiDiscrete([2, 3])),
        (spaces.Dict(b=BOX, a=spaces.MultiBinary(2)), spaces.Box(-2, 5, (2, 2), np.float64)),
        (spaces.Tuple([BOX, spaces.Discrete(3)]), spaces.MultiBinary(3)),
        (spaces.Box(0, 255, (36, 36, 3), np.uint8), spaces.Box(-1, 1, (2,))),
    ],
    ids=str,
)
def test_a_batch_gets_what_each_row_would(seen, action):
    agent = agent_for(seen, action)
    each, stacked = rows_of(seen, 300)
    expected = np.array([agent.act(one) for one in each])
    assert len(np.unique(expected, axis=0)) > 1
    for actions in agent.act_batch(stacked), agent.act_batch(each):
        assert actions.dtype == action.dtype
        np.testing.assert_allclose(actions, expected, atol=1e-3)
    one, state = agent.predict(each[5], deterministic=True)
    assert isinstance(one, np.ndarray) and one.shape == action.shape and state is None
    np.testing.assert_allclose(one, expected[5], atol=1e-3)
    np.testing.assert_allclose(agent.predict(stacked, deterministic=True)[0], expected, atol=1e-3)
    assert agent.act_batch([]).shape == (0, *action.shape)


def test_any_layout_of_numbers_and_tuples_of_actions():
    agent = agent_for(BOX, spaces.Tuple([CHOICE, spaces.MultiBinary(2)]))
    wide = np.random.default_rng(0).integers(-4, 5, (50, 6)) / 4
    choices, switches = zip(*(agent.act(row[::2]) for row in wide), strict=True)
    for rows in wide[:, ::2], wide[:, ::2].astype(np.float16), wide[:, ::2].tolist():
        np.testing.assert_equal(agent.act_batch(rows), (np.array(choices), np.array(switches)))
    masks = np.tile([0, 0, 1, 0], (50, 1)), np.tile([0, 1, 1, 0], (50, 1))
    np.testing.assert_equal(agent.act_batch(wide[:, :3], masks), ([1] * 50, [[1, 0]] * 50))


@pytest.mark.parametrize("options", [{}, {"algorithm": canter.DQN, "epsilon": 0.3}])
def test_probabilities_are_how_often_it_samples(options):
    agent = agent_for(BOX, **options)
    _, rows = rows_of(BOX, 2)
    masks = np.array([[1, 1, 1, 1], [1, 0, 1, 1]], bool)
    chances = agent.probabilities(rows, masks)
    drawn = agent.act_batch(np.tile(rows, (20_000, 1)), np.tile(masks, (20_000, 1)), None, False)
    counts = [np.bincount(drawn[row::2] + 1, minlength=4) for row in range(2)]
    np.testing.assert_allclose(chances, np.divide(counts, 20_000), atol=0.015)
    assert chances[1, 1] == counts[1][1] == 0 < chances[0].min()


def test_each_of_many_agents_has_its_own_answer():
    agent = canter.A2C(canter.make("spread", sizes=[1, 1]), sharing="none")
    rows = np.random.default_rng(0).normal(size=(20, *agent.envs.observation_space.shape))
    for who in range(2):
        expected = [agent.act(row, agent=who) for row in rows]
        assert agent.act_batch(rows, agent=agent.envs.agents[who]).tolist() == expected
    with pytest.raises(ValueError, match="say which agent"):
        agent.act_batch(rows)


def test_memory_is_blank_for_a_batch_and_the_callers_for_predict():
    agent = agent_for(
        BOX, spaces.Box(-99, 99, (1,)), memory="lstm", memory_size=8, normalize_actions=False
    )
    _, rows = rows_of(BOX, 3)
    remembering = [agent.act(row) for row in rows[:2]]
    blank = agent.act_batch(rows)
    remembering.append(agent.act(rows[2]))
    assert not np.allclose(blank[2], remembering[2], atol=1e-2)

    state = None
    for step, row in enumerate(rows):
        both, state = agent.predict(np.tile(row, (300, 1)), state, np.arange(300) % 2, True)
        np.testing.assert_allclose(both[-2:], [remembering[step], blank[step]], atol=1e-3)
    with pytest.raises(ValueError, match="state has 300 rows"):
        agent.predict(rows, state)
    with pytest.raises(ValueError, match="numbers for each row, not 3"):
        agent.predict(rows, (rows,))


@pytest.mark.parametrize("options", [{}, {"memory": "gru", "memory_size": 8}])
def test_stable_baselines3_evaluates_an_agent(options):
    agent = canter.PPO("CartPole-v1", n_steps=32, n_epochs=2, **options).learn(1024, progress=False)
    envs = make_vec_env("CartPole-v1", 2, seed=5)
    returns, _ = evaluate_policy(agent, envs, 2, return_episode_rewards=True)

    def played(seed):
        env, total, is_over = gymnasium.make("CartPole-v1"), 0, False
        seen, _ = env.reset(seed=seed)
        agent.reset_memory()
        while not is_over:
            seen, reward, *ending, _ = env.step(agent.act(seen))
            total, is_over = total + reward, any(ending)
        return total

    assert sorted(returns) == sorted([played(5), played(6)])


def test_predict_takes_masks_as_sb3_contrib_gathers_them():
    class OnlyTheAnswer(Match):
        def action_masks(self):
            return np.arange(3) == self.cue

    def make():
        return OnlyTheAnswer(BOX, lambda _: np.zeros(3, np.float32))

    agent, envs = canter.PPO(make), make_vec_env(make, 30)
    seen, masks = envs.reset(), np.stack(envs.env_method("action_masks"))
    assert agent.predict(seen[7], action_masks=masks[7])[0] == masks[7].argmax()
    assert envs.step(agent.predict(seen, action_masks=masks)[0])[1].all()


def test_bad_rows_are_refused_by_name():
    agent = agent_for(BOX)
    rows, masks = np.zeros((400, 3)), np.ones((400, 4))
    masks[300] = 0
    for arguments, message in [
        ((rows[0],), "leading axis"),
        ((rows[:, :2],), r"shape \[400, 2\]"),
        ((rows, masks[:5]), r"mask has the shape \[5, 4\]"),
        ((rows, masks), "row 300 leaves no legal action"),
        ((rows, masks * 2), "only 0 and 1"),
        ((np.where(masks[:, :3], rows, np.nan),), "NaN.*row 300"),
    ]:
        with pytest.raises(ValueError, match=message):
            agent.act_batch(*arguments)
    with pytest.raises(ValueError, match="episode_start has 2 flags"):
        agent.predict(rows, episode_start=[True, False])
    with pytest.raises(ValueError, match="what predict last returned"):
        agent.predict(rows, rows)
    steering = agent_for(BOX, BOX)
    with pytest.raises(ValueError, match="for Discrete actions"):
        steering.probabilities(rows)
    with pytest.raises(ValueError, match="masks need discrete actions"):
        steering.act_batch(rows, masks)
