"""Every file that a release wrote opens whole, answers as it did, and trains on."""

import json

import numpy as np
import pytest
import safetensors.numpy

import canter
from answers import answers_of
from editions import ROOT
from released_envs import env_for, geared_motor

FILES = ROOT / "tests/files"
ANSWERS = {
    name: answers
    for path in sorted(FILES.glob("answers-*.json"))
    for name, answers in json.loads(path.read_text()).items()
}
CHECKPOINTS = [name for name in ANSWERS if name.startswith("checkpoint")]

pytestmark = pytest.mark.filterwarnings("ignore:.*no demonstrations")


def assert_answers_as_released(agent, name):
    for kind, answers in answers_of(agent).items():
        np.testing.assert_allclose(answers, ANSWERS[name][kind], 1e-4, 1e-5, err_msg=kind)


def test_every_file_has_its_answers():
    assert {path.name for path in FILES.glob("[cp]*.safetensors")} == set(ANSWERS)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_file_answers_as_it_did_and_trains_on(name, tmp_path):
    agent = canter.load(FILES / name, env_for(name))
    assert_answers_as_released(agent, name)
    agent.save(tmp_path / "again")
    assert_answers_as_released(canter.load(tmp_path / "again", env_for(name)), name)

    before = agent.parameters()
    agent.learn(2100, progress=False)
    assert any((before[x] != after).any() for x, after in agent.parameters().items() if x in before)


@pytest.mark.filterwarnings("error:.*has no effect")
def test_an_old_default_is_not_taken_for_an_option_that_was_given():
    name = "checkpoint-pixels-1.safetensors"
    agent = canter.load(FILES / name, env_for(name))
    before = agent.steps
    assert agent.learn(100, progress=False).steps > before


def test_a_released_dqn_run_goes_on_with_the_defaults_that_it_had():
    name = "checkpoint-pixels-1.safetensors"
    agent = canter.load(FILES / name, env_for(name))
    assert type(agent) is canter.DQN
    plain = canter.DQN("cartpole", preset="dqn_plain").options
    for option, value in {"n_steps": 1, "munchausen": 0, "average_weights": 0}.items():
        assert agent.options[option] == plain[option] == value


@pytest.mark.parametrize("name", [x for x in ANSWERS if x.endswith("-1.safetensors")])
def test_a_released_run_keeps_every_option_and_takes_no_new_rule(name):
    with safetensors.safe_open(FILES / name, "numpy") as file:
        saved = json.loads(file.metadata()["description"])["learner"]["options"]
    options = canter.load(FILES / name, env_for(name)).options
    for option in saved.keys() & {"learning_rate", "gamma", "gae_lambda", "batch_size", "ent_coef"}:
        assert options[option] == saved[option]
    assert not any(
        map(options.get, ["average_weights", "curiosity_after", "desired_kl", "max_gamma"])
    )


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_opens_whole(name, tmp_path):
    canter.load(FILES / name, env_for(name)).checkpoint(tmp_path / "again")
    saved, again = map(safetensors.numpy.load_file, (FILES / name, tmp_path / "again"))
    for part in [x for x in again if "/inputs/" in x and "-ids-" in name]:  # now kept apart
        ids = again[part.replace("inputs/0", "ids")].ravel()
        again[part] = np.hstack([again[part], np.eye(3)[ids]])
    for part in [x for x in again if "/frames/" in x and "-gears-" in name]:  # now float64
        again[part] = again[part].view(np.float64).astype(np.float32).view(np.uint8)
    if (prefix := "learner/state/replay/columns/") + "agent" in again:  # they were one table
        columns = ["agent", "action", "next", "observation", "next_observation"]
        again["entries"] = np.hstack([again[prefix + column] for column in columns])

    def numbers(array):
        return array.astype(np.float64).tobytes()

    # Under whatever name. These told only of an update that was over.
    kept, spent = set(map(numbers, again.values())), ("gradient_norm", "sums", "minibatches")
    lost = [x for x in saved if numbers(saved[x]) not in kept]
    assert [x for x in lost if "/rewards/" in x or not x.endswith(spent)] == []


@pytest.mark.parametrize("kind", ["motor", "dim", "gears"])
def test_an_agent_with_todays_defaults_takes_on_a_files_units(kind):
    name = f"policy-{kind}-1.safetensors"
    learner = canter.DQfD if kind == "gears" else canter.PPO
    shape = {"conv": [[2, 3, 2]]} if kind == "dim" else {}
    restored = learner(env_for(name), hidden=[8], **shape).restore(FILES / name)
    copied = learner(env_for(name), hidden=[8], **shape).copy_from(canter.load(FILES / name))
    assert_answers_as_released(restored, name)
    assert_answers_as_released(copied, name)


def test_a_policy_still_balances_and_a_run_keeps_its_counts():
    assert canter.load(FILES / "policy-1.safetensors").evaluate().mean > 400
    run = canter.load(FILES / "checkpoint-1.safetensors")
    assert run.steps == 1000
    assert run.learn(1000, progress=False).history[-1]["updates"] == 31


def test_demonstrations_are_learned_from():
    shown = canter.Demonstrations.load(FILES / "demonstrations-gears-1.safetensors")
    agent = canter.DQfD(geared_motor, demonstrations=shown, pretrain_updates=300, margin_coef=1e4)
    agent.learn(0, progress=False)
    seen = shown[0].observations[:-1]
    assert [agent.act(row) for row in seen] == list(shown[0].actions)


def test_demonstrations_of_format_2_hold_their_episodes():
    shown = canter.Demonstrations.load(FILES / "demonstrations-2.safetensors")
    assert len(shown) == 2
    for episode in shown:
        assert list(episode.actions) == [int(seen[2] > 0) for seen in episode.observations]
