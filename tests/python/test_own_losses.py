"""A loss, a bonus or a whole learner of one's own, and options that change on the way."""

import gc
import pickle
import runpy
import weakref

import numpy as np
import pytest
import safetensors.numpy
import torch
from gymnasium import spaces

import canter
from editions import ROOT
from tiny import Match

AWR = runpy.run_path(str(ROOT / "examples/python/awr.py"))["AWR"]
PLAIN = {"max_grad_norm": None, "hidden": [8], "normalize_observations": False}


def first_gradient(agent, steps, path):
    """After one step, Adam's mean is a tenth of the gradient."""
    agent.learn(steps, progress=False).checkpoint(path)
    assert agent.history[-1]["updates"] == 1
    prefix = "learner/state/networks/optimizer/0/"
    saved = safetensors.numpy.load_file(path)
    path.unlink()
    return {
        name.removeprefix(prefix).replace("/mean/", "."): 10 * mean
        for name, mean in saved.items()
        if name.startswith(prefix) and "/mean/" in name
    }, saved


@pytest.mark.parametrize("engine", ["native", "libtorch"])
@pytest.mark.parametrize("name", ["PPO", "DQN"])
def test_an_extra_loss_has_autograds_gradient(name, engine, tmp_path):
    def make(**extra):
        if name == "DQN":
            own = {"learning_starts": 0, "train_freq": 400, "batch_size": 300}
            return canter.DQN("acrobot", engine=engine, **own, **PLAIN, **extra)
        own = {"n_steps": 50, "batch_size": 400, "n_epochs": 1}
        return canter.PPO("pendulum", engine=engine, **own, **PLAIN, **extra)

    def formula(seen, outputs, values):  # no sum over rows, so it must see them all at once
        return (outputs * seen[:, :1]).mean().exp() + (values * seen[:, 1]).std()

    calls = []

    def extra_loss(rows):
        calls.append(rows)
        return formula(rows.observations, rows.outputs, rows.values)

    weights = {key: torch.tensor(x, requires_grad=True) for key, x in make().parameters().items()}
    plain, _ = first_gradient(make(), 400, tmp_path / "run")
    joined, saved = first_gradient(make(extra_loss=extra_loss), 400, tmp_path / "run")
    (rows,) = calls

    def network(role, head, activation):
        def layer(part, x):
            return x @ weights[f"{role}.{part}.weight"].T + weights[f"{role}.{part}.bias"]

        return layer(head, activation(layer("hidden.0", rows.observations)))

    def in_units(values):
        squares, count, baseline = (
            float(saved[f"policy/reward_scale/{x}"][0])
            for x in ("sum_of_squares", "count", "baseline_value")
        )
        return values * (squares / count) ** 0.5 + baseline

    if name == "DQN":
        outputs = in_units(network("q", "q", torch.relu))
        values = outputs[range(300), rows.actions]
    else:
        outputs = 2 * network("actor", "policy", torch.tanh)  # the torque is from -2 to 2
        values = in_units(network("critic", "value", torch.tanh))[:, 0]
    torch.testing.assert_close(outputs, rows.outputs, atol=1e-4, rtol=1e-4)
    formula(rows.observations, outputs, values).backward()
    for key, weight in weights.items():
        expected = np.zeros(weight.shape) if weight.grad is None else weight.grad.numpy()
        tolerance = 1e-4 * max(1, np.abs(joined[key]).max())
        np.testing.assert_allclose(joined[key] - plain[key], expected, atol=tolerance, err_msg=key)


def test_value_unit_weighs_an_error_as_dqn_weighs_its_own(tmp_path):
    def make(**extra):
        own = {"learning_starts": 0, "train_freq": 400, "batch_size": 300, "huber_delta": 1e6}
        agent = canter.DQN("acrobot", preset="dqn_plain", **own, **PLAIN, **extra)
        return agent.set_parameters({key: 0 * x for key, x in agent.parameters().items()})

    def td_again(rows):  # every value is alike, and every reward is -1
        target = -1 + 0.99 * rows.values.detach()
        return ((rows.values - target) / rows.value_unit).square().mean() / 2

    plain, _ = first_gradient(make(), 400, tmp_path / "run")
    doubled, _ = first_gradient(make(extra_loss=td_again), 400, tmp_path / "run")
    assert doubled["q.q.bias"] == pytest.approx(2 * plain["q.q.bias"], rel=1e-3)
    assert plain["q.q.bias"].all()


def test_a_run_goes_on_after_its_bonus_has_thrown(tmp_path):
    def bonus(seen, *_):
        if agent.steps == 80:
            raise KeyboardInterrupt
        return seen[:, 0]

    agent = canter.A2C("cartpole", reward_bonus=bonus)
    with pytest.raises(KeyboardInterrupt), agent.checkpoint_on_interrupt(tmp_path / "run"):
        agent.learn(200, progress=False)
    resumed = canter.load(tmp_path / "run", reward_bonus=lambda seen, *_: seen[:, 0])
    assert resumed.learn(until=200, progress=False).steps == 200


def test_a_function_that_names_its_agent_is_pickled_with_it():
    agent = canter.A2C("cartpole", reward_bonus=lambda seen, *_: 0 * seen[:, 0] + agent.steps)
    copy = pickle.loads(pickle.dumps(agent)).learn(400, progress=False)
    assert copy.history[-1]["reward_bonus"] > 300
    with pytest.raises(AttributeError, match="when an agent is made"):
        agent.extra_loss = print


def test_a_policy_loss_in_python_can_be_a2cs(tmp_path):
    class Vanilla(canter.OnPolicy):
        def policy_loss(self, rows):
            return -(rows.advantages * rows.log_probs).mean() - 0.1 * rows.entropy

    same = {"n_steps": 8, "gae_lambda": 0.9, "normalize_advantage": True, "optimizer": "adam"}
    for env in ("pendulum", "spread"):
        ours = Vanilla(env, n_epochs=1, batch_size=1000, **same, **PLAIN)
        ours, _ = first_gradient(ours, 64, tmp_path / "run")
        a2c, _ = first_gradient(
            canter.A2C(env, ent_coef=0.1, **same, **PLAIN), 64, tmp_path / "run"
        )
        for key, gradient in a2c.items():
            np.testing.assert_allclose(ours[key], gradient, atol=1e-4, err_msg=key)


def test_a_penalty_keeps_a_policy_near_its_reference():
    def drift(weight):
        agent = canter.PPO("cartpole", n_steps=64, n_epochs=4, learning_rate=3e-3)
        reference = agent.to_torch()

        def penalty(rows):
            _, logits = reference(rows.observations)
            return weight * (rows.outputs - logits.detach()).square().mean()

        tied = canter.PPO("cartpole", **agent.options, extra_loss=penalty)
        return np.abs(tied.learn(4096, progress=False).outputs([0, 0, 0.1, 1])).max()

    assert drift(100) < drift(0) / 10


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"extra_loss": lambda rows: rows.values}, ValueError, r"torch scalar.*not \(40,\)"),
        ({"extra_loss": lambda rows: rows.returns.mean()}, ValueError, "has no gradient"),
        (
            {"extra_loss": lambda rows: rows.values.sum() * np.nan},
            canter.NumericError,
            "extra loss",
        ),
        ({"extra_loss": 3}, TypeError, "must be a function"),
        ({"reward_bonus": lambda *_: 1.0}, ValueError, "a number for each of 8 rows"),
        ({"reward_bonus": lambda *_: [np.inf] * 8}, canter.NumericError, "bonus is infinity"),
    ],
)
def test_a_wrong_function_is_named(keywords, error, message):
    with pytest.raises(error, match=message):
        canter.A2C("cartpole", **keywords).learn(40, progress=False)


def test_a_bonus_steers_and_is_in_no_return(tmp_path):
    def for_the_last(seen, actions, next_seen):
        assert seen.shape == next_seen.shape == actions.shape
        return 5.0 * (actions == 2)

    def env():
        return Match(spaces.Discrete(3), int)

    agent = canter.PPO(env, n_steps=32, learning_rate=5e-4, reward_bonus=for_the_last)
    report = agent.learn(3000, progress=False).history[-1]
    assert [agent.act(cue) for cue in range(3)] == [2, 2, 2]
    assert report["return"] < 0.6 < report["reward_bonus"]

    agent.checkpoint(tmp_path / "run")
    with pytest.warns(UserWarning) as said:
        canter.load(tmp_path / "run", env)
    assert any("reward_bonus=" in str(warning.message) for warning in said)


def test_a_function_that_names_its_agent_does_not_leak_it():
    def make():
        agent = canter.A2C("cartpole", extra_loss=lambda rows: agent.steps * rows.values.mean())
        return weakref.ref(agent.learn(80, progress=False))

    gone = make()
    gc.collect()
    assert gone() is None


def test_options_change_from_a_callback_and_stay_in_a_pickle():
    agent = canter.A2C("cartpole", preset="a2c_plain", reward_bonus=lambda seen, *_: seen[:, 0])
    halt = canter.Every(200, lambda run: run.agent.set_options(learning_rate=0))
    frozen = agent.learn(200, progress=False, callback=halt).parameters()
    copy = pickle.loads(pickle.dumps(agent)).learn(200, progress=False)
    assert copy.options["learning_rate"] == agent.options["learning_rate"] == 0
    assert "reward_bonus" in copy.history[-1]
    assert all(np.array_equal(x, frozen[key]) for key, x in copy.parameters().items())
    with pytest.raises(ValueError, match="'hidden' is settled"):
        agent.set_options(gamma=0.5, hidden=[4])
    assert agent.options["gamma"] == 0.99


@pytest.mark.parametrize("engine", ["native", "libtorch"])
def test_the_example_learner_conforms(engine):
    canter.check_learner(
        lambda env, seed: AWR(env, seed=seed, n_steps=32, engine=engine), steps=1000
    )


def test_the_example_learner_learns_and_opens_through_restore(tmp_path):
    agent = AWR("cartpole", learning_rate=1e-3).learn(60_000, progress=False)
    agent.save(tmp_path / "policy")
    assert AWR("cartpole").restore(tmp_path / "policy").evaluate().mean > 300
    with pytest.raises(TypeError, match="restore"):
        canter.load(tmp_path / "policy")
