"""Actions that mix choices, switches and ranges."""

import os
import subprocess

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces

import canter


class Lathe(canter.Env):
    """Each of three metals wants its own tool, speed and coolant. The fourth tool is broken."""

    observation_space = spaces.Discrete(3)
    action_space = spaces.Dict(
        [
            ("tool", spaces.Discrete(4, start=1)),
            ("rpm", spaces.Box(1000, 5000, (1,))),
            ("coolant", spaces.MultiBinary(1)),
        ]
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.metal = int(self.np_random.integers(3))
        return self.metal, {}

    def action_masks(self):
        return {"tool": [1, 1, 1, 0]}

    def step(self, action):
        assert self.action_space.contains(action)
        assert action["tool"] != 4
        hits = int(action["tool"] == self.metal + 1) + int(action["coolant"][0] == self.metal % 2)
        miss = abs(action["rpm"][0] - 2000 - 1000 * self.metal) / 2000
        return self.metal, hits - float(miss), True, False, {}


MASK = np.array([1, 1, 1, 1, 1, 0], bool)


@pytest.fixture(scope="module")
def agent():
    return canter.PPO(Lathe, n_steps=64).learn(20_000, progress=False)


def test_the_task_is_solved_in_its_own_units(agent, tmp_path):
    assert agent.evaluate(60).mean > 1.95
    agent.save(tmp_path / "policy")
    action = canter.load(tmp_path / "policy").act(1, {"tool": [1, 1, 1, 0]})
    assert (action["tool"], action["coolant"].tolist()) == (2, [1])
    assert action["rpm"] == pytest.approx([3000], abs=100)
    assert agent.act(1, {"tool": [1, 0, 0, 0], "coolant": None})["tool"] == 1
    with pytest.raises(ValueError, match="the entry 'tol'"):
        agent.act(1, {"tol": [1, 1, 1, 0]})


def test_the_exports_agree_with_the_agent(agent, tmp_path):
    masks = np.tile(MASK, (3, 1))
    masks[0, [0, 2]] = False
    expected = agent.act_batch(np.arange(3), masks)
    assert expected["tool"][0] != 1
    in_order = [expected[key] for key in ("coolant", "rpm", "tool")]

    module, given = agent.to_torch(), (torch.arange(3), torch.tensor(masks))
    for key, actions in module(*given)[0].items():
        np.testing.assert_allclose(actions.detach(), expected[key], rtol=1e-5)
    torch.onnx.export(module, given, tmp_path / "policy.onnx", input_names=["seen", "mask"])
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    *actions, _ = session.run(None, {"seen": np.arange(3), "mask": masks})
    np.testing.assert_allclose(np.column_stack(actions), np.column_stack(in_order), rtol=1e-5)

    agent.export_header(tmp_path / "policy.hpp")
    (tmp_path / "main.cpp").write_text(
        """#include <cstdio>
        #include "policy.hpp"
        int main() {
          for (float metal : {0, 1, 2}) {
            const bool mask[] = {metal > 0, true, metal > 0, true, true, false};
            double action[policy::action_size];
            if (!policy::act(&metal, action, mask)) return 1;
            std::printf("%.9g %.9g %.9g\\n", action[0], action[1], action[2]);
          }
        }"""
    )
    subprocess.run([os.environ.get("CXX", "g++"), "main.cpp"], cwd=tmp_path, check=True)
    lines = subprocess.check_output(tmp_path / "a.out").splitlines()
    np.testing.assert_allclose(np.loadtxt(lines), np.column_stack(in_order), rtol=1e-5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: canter.wrap(Lathe()),
        lambda: canter.make(Lathe, 2, processes=True),
        lambda: gymnasium.vector.SyncVectorEnv([Lathe] * 2),
    ],
)
def test_every_way_of_batching_takes_them(make):
    with canter.A2C(make()) as agent:
        assert agent.learn(200, progress=False).history[-1]["updates"] > 0


def test_trajectories_and_own_loops_are_nested_as_the_space_is(agent):
    (episode,) = canter.record(agent, Lathe, 1, seed=0)
    assert episode.actions["rpm"].shape == (1, 1)
    learner = canter.PPO(Lathe, n_epochs=1).copy_from(agent)
    assert learner.update_from([episode])["approx_kl"] < 1e-6

    envs = canter.make(Lathe, 1)
    action = {"tool": 1, "rpm": [9e9], "coolant": [0]}
    assert envs.step([action]).terminated.all()
    with pytest.raises(ValueError, match="has no entry 'tool'"):
        envs.step([{"tol": 1, "rpm": [1000], "coolant": [0]}])
    with pytest.raises(ValueError, match="mask forbids"):
        envs.step([action | {"tool": 4}])


def test_dqn_takes_a_tuple_of_choices_and_refuses_a_range():
    choices = spaces.Tuple([spaces.Discrete(3), spaces.MultiBinary(2)])
    canter.check_learner(lambda env, seed: canter.DQN(env, seed=seed), action_space=choices)
    with pytest.raises(ValueError, match="discrete actions, with no Box"):
        canter.DQN(Lathe)


def test_each_entry_of_a_nested_mask_has_its_own_width(agent):
    with pytest.raises(ValueError, match="entry 'coolant' has the shape .3., but .* needs 2"):
        agent.act(0, {"coolant": [1, 1, 1], "tool": [1, 1, 0]})
    only_the_second = {"coolant": None, "tool": np.tile([0, 1, 0, 0], (3, 1))}
    assert agent.act_batch(np.arange(3), only_the_second)["tool"].tolist() == [2, 2, 2]
    with pytest.raises(ValueError, match="2 observations, but the masks have 3 rows"):
        agent.act_batch(np.arange(2), only_the_second)
