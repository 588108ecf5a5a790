"""Several processes on this machine's loopback."""

import os
import socket
import subprocess
import sys

import numpy as np
import pytest

import canter
import ranks
from editions import editions


def torchrun(*arguments, cwd, count=2):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", str(count)]
    local = ["--master-addr", "127.0.0.1", "--master-port", free_port()]
    return subprocess.run(
        [*launcher, *local, *arguments],
        cwd=cwd,
        check=True,
        stdout=subprocess.PIPE,
        text=True,
        timeout=300,
    ).stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def agreed(folder, name):
    first, second = (dict(np.load(folder / f"{name}-{rank}.npz")) for rank in range(2))
    assert all(first[key].tobytes() == second[key].tobytes() for key in first), name
    return first


@pytest.fixture(autouse=True, scope="module")
def loopback():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
        yield


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    torchrun(ranks.__file__, "many", cwd=folder)
    return folder


@pytest.mark.parametrize(
    ("name", "algorithm", "options"),
    [("a2c", canter.A2C, {}), ("ppo", canter.PPO, {"n_epochs": 1})],
)
def test_one_update_equals_a_single_processs_on_the_joined_batch(results, name, algorithm, options):
    alone = ranks.drifting(algorithm, [1.0, 2.0, 3.0, 5.0], **options)
    before = alone.parameters()
    together = agreed(results, name)
    after = alone.learn(20, progress=False).parameters()
    assert not np.allclose(before["critic.value.weight"], after["critic.value.weight"], atol=1e-4)
    for key, weights in after.items():
        assert together[key] == pytest.approx(weights, abs=1e-5)


def test_unequal_ranks_agree_and_only_the_first_writes(results):
    assert agreed(results, "episodes")["steps"] == 480  # the first meeting after the wish to stop
    assert agreed(results, "dqn")["steps"] == 300
    assert agreed(results, "SAC")["temperature.log.bias"] != 0
    assert agreed(results, "TD3")["steps"] == 200
    assert max(agreed(results, "seps")["groups"]) == 1
    assert sorted(path.name for path in results.glob("[lp]o[gl]*")) == ["log-0.csv", "policy-0"]


def test_a_save_is_there_for_every_rank_and_each_resumes_exactly(results):
    def same(a, b):
        return all(
            np.array_equal(x, agreed(results, b)[key]) for key, x in agreed(results, a).items()
        )

    assert same("straight", "exact")
    assert np.array_equal(agreed(results, "loaded")["groups"], agreed(results, "seps")["groups"])


def test_a_learner_of_ones_own_trains_on_every_rank(results):
    assert agreed(results, "awr")["steps"] == 800


def test_a_signal_to_any_rank_stops_all_and_leaves_a_checkpoint(results):
    assert canter.load(results / "interrupted").steps == agreed(results, "interrupted")["steps"] > 0


def test_a_killed_rank_ends_the_other_and_the_job_resumes(tmp_path):
    job = {**os.environ, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": "2"}
    first, second = (  # not under torchrun, which would end the survivor itself
        subprocess.Popen(
            [sys.executable, ranks.__file__, "fragile"],
            cwd=tmp_path,
            env={**job, "RANK": rank},
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    )
    assert "rank 0 has lost another process" in first.communicate(timeout=120)[1]
    second.communicate()
    assert canter.load(tmp_path / "run").steps == 800
    torchrun(ranks.__file__, "fragile", cwd=tmp_path)
    assert agreed(tmp_path, "resumed")["steps"] == 1600


@editions("python/distributed.py")
def test_the_example_solves_cartpole(example, tmp_path):
    # Most seeds end near 500, with one process or two, and a random policy gets 22.
    assert int(torchrun(example, cwd=tmp_path).split("Mean return: ")[1]) >= 400


def test_there_must_be_a_job():
    with pytest.raises(ValueError, match="torchrun"):
        canter.PPO("cartpole").distribute()


def test_five_ranks_sum_as_one_process_does(tmp_path):
    """Their tree has three levels, and the last is not full."""
    torchrun(ranks.__file__, "one_each", cwd=tmp_path, count=5)
    alone = ranks.drifting(canter.A2C, [1.0, 2.0, 3.0, 4.0, 5.0]).learn(25, progress=False)
    for rank in range(5):
        found = np.load(tmp_path / f"tree-{rank}.npz")
        for name, expected in alone.parameters().items():
            np.testing.assert_allclose(found[name], expected, atol=1e-5)
