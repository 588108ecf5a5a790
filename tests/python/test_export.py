"""A policy outside Canter: as a C++ header, a torch module and ONNX."""

import os
import pickle
import subprocess
from functools import partial

import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv
from pettingzoo.classic.tictactoe import tictactoe

import canter
from tiny import Match

MIXED = spaces.Dict(
    {
        "*/ a\\\n#error": spaces.Discrete(3, start=-1),
        "b": spaces.Box(-9, 9, (2,)),
        "c": spaces.MultiBinary(2),
    }
)
POLICIES = {
    "box": lambda: canter.PPO("pendulum", n_steps=32),
    "squashed": lambda: canter.SAC("pendulum", learning_starts=800, hidden=[16]),
    "dueling": lambda: canter.DQN("acrobot", preset="dqn_plain", dueling=True, learning_starts=0),
    "branches": lambda: canter.DQN(
        partial(Match, MIXED, lambda cue: MIXED.sample(), spaces.MultiDiscrete([3, 2])),
        dueling=True,
        learning_starts=0,
    ),
    "id": lambda: canter.A2C(canter.make("spread", sizes=[2, 1]), activation="relu"),
    "groups": lambda: canter.A2C(canter.make("spread", sizes=[2, 1]), sharing="none", hidden=[]),
    "layer_norm": lambda: canter.PPO("acrobot", n_steps=32, layer_norm=True),
    "masks": lambda: canter.PPO(tictactoe.env, n_steps=32),
    "mixed": lambda: canter.A2C(
        partial(
            Match, MIXED, lambda cue: MIXED.sample(), spaces.MultiDiscrete([3, 2], start=[0, 5])
        )
    ),
}
STRICT = ["-std=c++17", "-Wall", "-Wextra", "-pedantic", "-Werror"]
PROGRAM = """
#include <cstdio>
#include "policy.hpp"
int main() {
  float seen[my::observation_size], out[my::output_size];
  ACTION action[my::action_size];
  bool mask[my::output_size];
  while (std::fread(seen, sizeof seen, 1, stdin) && std::fread(mask, sizeof mask, 1, stdin)) {
    my::outputs(seen, out);
    my::act(seen, action MASK);
    for (double x : out) std::printf("%.9g ", x);
    for (double x : action) std::printf("%.9g ", x);
    std::puts("");
  }
}
""".replace("my::", "mine::")


class Constant(canter.Env):
    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, value):
        self.seen = np.float32([value])

    def reset(self, *, seed=None, options=None):
        return self.seen, {}

    def step(self, action):
        return self.seen, 0.0, True, False, {}


def cases(agent, count):
    """Observations, masks, and what the agent makes of them."""
    space, name = agent.envs.observation_space, agent.envs.agents[-1]
    space.seed(0)
    seen = [space.sample() for _ in range(count)]
    outputs = np.array([agent.outputs(x, name) for x in seen])
    masks = np.random.default_rng(0).random(outputs.shape) < 0.7
    masks[:, [0, -1]] = True
    is_box = isinstance(agent.envs.action_space, spaces.Box)
    actions = np.array(
        [agent.act(x, None if is_box else m, name) for x, m in zip(seen, masks, strict=True)]
    )
    if isinstance(space, spaces.Dict):
        seen = {
            key: np.array([x[key] for x in seen]) for key in sorted(space) if key != "action_mask"
        }
    return (
        seen if isinstance(seen, dict) else np.array(seen),
        None if is_box else masks,
        outputs,
        actions,
    )


@pytest.fixture(scope="module", params=POLICIES)
def trained(request):
    agent = POLICIES[request.param]().learn(1024, progress=False)
    return agent, *cases(agent, 1000)


def test_the_header_gives_the_policys_outputs(trained, tmp_path):
    agent, seen, masks, outputs, actions = trained
    agent.export_header(tmp_path / "policy.hpp", "mine", agent.envs.agents[-1])
    (tmp_path / "main.cpp").write_text(PROGRAM)
    kind = ["-DACTION=float", "-DMASK="] if masks is None else ["-DACTION=int", "-DMASK=,mask"]
    subprocess.run(
        [os.environ.get("CXX", "g++"), *STRICT, *kind, "main.cpp"], cwd=tmp_path, check=True
    )

    flat = np.hstack(
        [x.reshape(1000, -1) for x in (seen.values() if isinstance(seen, dict) else [seen])]
    )
    flags = np.ones(outputs.shape, bool) if masks is None else masks
    data = b"".join(
        x.astype(np.float32).tobytes() + m.tobytes() for x, m in zip(flat, flags, strict=True)
    )
    lines = subprocess.run(tmp_path / "a.out", input=data, capture_output=True, check=True).stdout
    expected = np.hstack([outputs, actions.reshape(1000, -1)])
    assert np.abs(np.loadtxt(lines.splitlines()) - expected).max() < 1e-5


def test_onnx_gives_the_policys_outputs(trained, tmp_path):
    agent, seen, masks, outputs, actions = trained
    arrays = [
        *(seen.values() if isinstance(seen, dict) else [seen]),
        *([] if masks is None else [masks]),
    ]
    given = (
        {k: torch.tensor(x) for k, x in seen.items()}
        if isinstance(seen, dict)
        else torch.tensor(seen)
    )
    arguments = (given,) if masks is None else (given, torch.tensor(masks))
    names = [f"input{i}" for i in range(len(arrays))]
    torch.onnx.export(
        agent.to_torch(agent.envs.agents[-1]),
        arguments,
        tmp_path / "policy.onnx",
        input_names=names,
    )
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    chosen, given_outputs = session.run(None, dict(zip(names, arrays, strict=True)))
    assert np.abs(given_outputs - outputs).max() < 1e-5
    assert np.abs(chosen - actions).max() < 1e-5


def test_an_exported_normaliser_is_the_trained_one(tmp_path):
    makers = [partial(Constant, 8), partial(Constant, 12)]
    agent = canter.A2C(SyncVectorEnv(makers), hidden=[], learning_rate=0).learn(40, progress=False)
    agent.evaluate(env=Constant(1000))
    weights = agent.parameters()
    wanted = 2.0 * weights["actor.policy.weight"][:, 0] + weights["actor.policy.bias"]
    assert agent.outputs([14]) == pytest.approx(wanted)  # the mean is 10, and the variance 4
    assert agent.to_torch()(torch.tensor([[14.0]]))[1].detach()[0] == pytest.approx(wanted)

    agent.export_header(tmp_path / "policy.hpp", name="mine")
    (tmp_path / "main.cpp").write_text(PROGRAM.replace("ACTION", "int").replace("MASK", ""))
    subprocess.run(
        [os.environ.get("CXX", "g++"), "-std=c++17", "main.cpp"], cwd=tmp_path, check=True
    )
    given = np.float32(14).tobytes() + bytes(2)
    printed = subprocess.check_output(tmp_path / "a.out", input=given).split()
    assert np.array(printed[:2], float) == pytest.approx(wanted)


EPISODE = """
#include <cstdio>
#include "policy.hpp"
int main() {
  float seen[mine::observation_size], out[mine::output_size];
  int action;
  DECLARATION
  while (std::fread(seen, sizeof seen, 1, stdin)) {
    mine::outputs(MEMORY seen, out);
    mine::act(MEMORY seen, &action);
    for (double x : out) std::printf("%.9g ", x);
    std::printf("%d\\n", action);
  }
}
"""


@pytest.mark.parametrize(
    ("shape", "brightest", "options"),
    [
        ((3, 9, 8, 2), 255, {"conv": [[5, 3, 2, 1], [4, 2]]}),
        ((3, 2, 9, 8), 20, {"layer_norm": True}),  # so dim that it is stretched
        ((3, 9, 8, 2), 255, {"memory": "lstm"}),
        ((3, 2, 9, 8), 255, {"memory": "gru"}),
        ((3, 9, 8, 2), 20, {"memory": "gru", "memory_over": "frames"}),
        ((3, 2, 9, 8), 255, {"memory": "lstm", "memory_over": "frames"}),
    ],
)
def test_both_exports_have_images_and_memory(shape, brightest, options, tmp_path):
    space = spaces.Dict(view=spaces.Box(0, 255, shape, np.uint8), speed=spaces.Box(-5, 5, (3, 2)))
    space.seed(0)

    def sample(cue=None):
        seen = space.sample()
        return seen | {"view": seen["view"] % brightest}

    agent = canter.A2C(partial(Match, space, sample), hidden=[8], center_images=True, **options)
    module, memory = agent.learn(256, progress=False).to_torch(), []
    agent.export_header(tmp_path / "policy.hpp", "mine")
    episode, expected = [sample() for _ in range(4)], []
    for seen in episode:
        expected.append([*agent.outputs(seen), agent.act(seen)])
        action, outputs, *memory = module({key: x[None] for key, x in seen.items()}, None, *memory)
        assert [*outputs[0].tolist(), action.item()] == pytest.approx(expected[-1], abs=1e-5)

    (tmp_path / "main.cpp").write_text(EPISODE)
    words = ("mine::Memory memory;", "memory,") if module.memory_size else ("", "")
    flags = [f"-DDECLARATION={words[0]}", f"-DMEMORY={words[1]}", *STRICT]
    subprocess.run([os.environ.get("CXX", "g++"), *flags, "main.cpp"], cwd=tmp_path, check=True)
    numbers = np.hstack([seen[key].ravel() for seen in episode for key in sorted(seen)])
    printed = subprocess.check_output(tmp_path / "a.out", input=np.float32(numbers).tobytes())
    assert np.loadtxt(printed.splitlines()) == pytest.approx(np.array(expected), abs=1e-5)


def test_the_torch_module_reads_a_lone_stack_of_images():
    envs = canter.make("kart", 1, wrappers={"resize": [12, 16], "frame_stack": 3})
    agent = canter.PPO(envs, memory="gru", memory_over="frames")
    stacks = np.random.default_rng(0).integers(256, size=(2, 3, 12, 16), dtype=np.uint8)
    expected = np.array([agent.outputs(stack) for stack in stacks])
    assert agent.to_torch()(stacks)[1].detach().numpy() == pytest.approx(expected, abs=1e-5)


def test_the_torch_module_takes_observations_as_the_environment_gives_them():
    module = pickle.loads(pickle.dumps(canter.PPO(tictactoe.env).to_torch()))
    seen = {"observation": torch.zeros(9, 3, 3, 2), "action_mask": torch.eye(9)}
    assert module(seen)[0].tolist() == list(range(9))
    for wrong in (torch.zeros(4), torch.zeros(2, 1)):
        with pytest.raises(ValueError, match="cannot have the shape"):
            canter.PPO("cartpole").to_torch()(wrong)


def test_what_cannot_be_exported_is_refused(tmp_path):
    path = tmp_path / "policy.hpp"
    for name in ("a { int x; } namespace b", "class", "1st"):
        with pytest.raises(ValueError, match="C\\+\\+ namespace"):
            canter.PPO("cartpole").export_header(path, name)
    own = canter.PPO("cartpole", network=torch.nn.Linear(4, 3))
    with pytest.raises(ValueError, match="of your own"):
        own.export_header(path)
    with pytest.raises(ValueError, match="module already"):
        own.to_torch()
    assert not path.exists()


def test_onnx_names_its_inputs_and_outputs_by_their_keys(tmp_path):
    seen = spaces.Dict(sky=spaces.Box(0, 1, (2,)), day=spaces.Discrete(7))
    action = spaces.Dict(tool=spaces.Discrete(3), speed=spaces.Box(0, 9, (1,)))
    agent = canter.PPO(canter.Spaces(seen, action, masked=True), memory="gru", memory_size=4)
    agent.export_onnx(tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    inputs = {
        "observation_sky": np.float32([[0.2, 0.9]]),
        "observation_day": np.int64([3]),
        "mask": np.float32([[0, 0, 1]]),
        "memory": np.zeros((1, 4), np.float32),
    }
    tool, speed, _ = session.run(["actions_tool", "actions_speed", "next_memory"], inputs)
    expected = agent.act({"sky": [0.2, 0.9], "day": 3}, mask=[0, 0, 1])
    assert (tool.item(), speed.item()) == (2, pytest.approx(expected["speed"].item(), abs=1e-5))
