"""Memory, cores, locks and signals."""

import gc
import os
import shutil
import signal
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest
from pettingzoo.classic.tictactoe import tictactoe

import canter
from tiny import same_weights

BIG_BUFFER = "import canter; canter.DQN('cartpole', buffer_size=100_000_000)"


def in_container(limits, command):
    """Runs a command where the control group's files hold these limits."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("this machine gives no mount namespace")
    written = "".join(f"echo {text} >/sys/fs/cgroup/{name}; " for name, text in limits.items())
    script = (
        f'mount -t tmpfs none /sys/fs/cgroup; mkdir /sys/fs/cgroup/{{cpu,memory}}; {written}"$@"'
    )
    return subprocess.run(
        ["unshare", "-rm", "bash", "-c", script, "-", *command], capture_output=True, text=True
    )


def test_a_buffer_beyond_the_address_space_is_refused():
    limit = "import resource; resource.setrlimit(resource.RLIMIT_AS, (3 * 10**9,) * 2); "
    done = subprocess.run(
        [sys.executable, "-c", limit + BIG_BUFFER], capture_output=True, text=True
    )
    assert "needs 5.2 GB, and this process's RLIMIT_AS allows 3.0 GB" in done.stderr


def test_a_buffer_beyond_the_control_group_is_refused():
    limits = {"memory.max": 2 * 10**9, "memory/memory.limit_in_bytes": 2 * 10**9}
    done = in_container(limits, [sys.executable, "-c", BIG_BUFFER])
    assert "needs 5.2 GB, and this process's control group allows 2.0 GB" in done.stderr


def test_no_more_threads_or_compilers_start_than_there_are_cores(root):
    script = """
import canter, os
before = len(os.listdir("/proc/self/task"))
agent = canter.PPO("cartpole", threads=16).learn(2048, progress=False)
print(len(os.listdir("/proc/self/task")) - before + 1)
"""
    one_core = {"cpu.max": "50000 100000"}
    one_core |= {"cpu/cpu.cfs_quota_us": 50000, "cpu/cpu.cfs_period_us": 100000}
    cores = ["bash", "-c", f"source <(sed -n '/^cores()/,/^}}/p' {root}/dev); cores"]
    for command in [[sys.executable, "-c", script], cores]:
        assert 1 <= int(subprocess.check_output(command)) <= len(os.sched_getaffinity(0))
        assert in_container(one_core, command).stdout == "1\n"


def test_the_weights_do_not_depend_on_the_cores():
    def trained():
        return canter.PPO("cartpole", n_envs=64, batch_size=512, threads=4).learn(
            4096, progress=False
        )

    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        alone = trained()
    finally:
        os.sched_setaffinity(0, cores)
    assert same_weights(alone, trained())


@pytest.mark.parametrize("env", ["cartpole", "CartPole-v1"])
def test_an_agent_is_freed_when_its_last_name_goes(env, tmp_path):
    class Watcher(canter.Callback):
        def on_episode(self, run, episode):
            pass

    watchers = [Watcher(), canter.Every(100, repr), repr, canter.KeepBest(tmp_path / "best", 900)]
    gc.disable()
    try:
        agent = canter.DQN(env).learn(1100, callback=watchers)
        agent.act(np.zeros(4))
        parts = [weakref.ref(x) for x in (agent, agent.envs, agent._native)]
        del agent
        assert [part() for part in parts] == [None] * 3
    finally:
        gc.enable()


@pytest.mark.parametrize("while_learning", [False, True])
def test_two_agents_evaluate_against_each_other_at_once(while_learning):
    agents = [canter.A2C(tictactoe.env, seed=seed, diagnose=False) for seed in range(2)]
    together, games = threading.Barrier(2), []

    def play(agent, other):
        def match(run=None):
            if len(games) == 0:  # after that, each takes the other as it finds it
                together.wait()
            games.append(agent.evaluate(4, opponent=other).games)

        if while_learning:
            agent.learn(160, progress=False, callback=canter.Every(8, match))
        for _ in range(0 if while_learning else 20):
            match()

    threads = [threading.Thread(target=play, args=x, daemon=True) for x in (agents, agents[::-1])]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert games == [4] * 40


def interrupt(work, after=0.1):
    """Ctrl-C, which must end work that would take far longer than that."""
    timer = threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            work()
    finally:
        timer.cancel()


def test_ctrl_c_ends_construction():
    made = []
    envs = canter.make("spread", 1, sizes=[100])
    interrupt(lambda: made.append(canter.A2C(envs, sharing="none", hidden=[400, 400])))
    assert not made


def test_ctrl_c_ends_update_from():
    agent = canter.PPO("cartpole", n_epochs=10**9)
    episodes = canter.record(agent, "cartpole")
    interrupt(lambda: agent.update_from(episodes))
    assert agent.steps == 0


@pytest.mark.parametrize("engine", ["native", "libtorch"])
def test_ctrl_c_ends_one_very_large_minibatch(engine):
    agent = canter.DQN(
        "cartpole",
        hidden=[1024, 1024],
        batch_size=10**6,
        buffer_size=8,
        learning_starts=0,
        train_freq=8,
        engine=engine,
    )
    before = agent.parameters()
    interrupt(lambda: agent.learn(8, progress=False), after=0.3)
    assert all((before[name] == now).all() for name, now in agent.parameters().items())


def test_a_change_that_would_be_lost_is_refused():
    agent = canter.PPO("cartpole")
    batch = agent.envs.batch()
    with pytest.raises(ValueError, match="wrappers="):
        batch.rewards[:] += 5
    with pytest.raises(ValueError, match="wrappers="):
        batch.terminated[0] = True
    with pytest.raises(TypeError, match=r"set_options\(learning_rate="):
        agent.options["learning_rate"] = 1e-5
    with pytest.raises(TypeError, match="options is a copy"):
        agent.options.update(gamma=0.5)
    with pytest.raises(AttributeError, match=r"set_options\(learning_rate="):
        agent.learning_rate = 1e-5


def test_a_copy_that_has_a_name_can_be_changed():
    agent = canter.PPO("cartpole")
    rewards, options = agent.envs.batch().rewards, agent.options
    rewards[:2] += 5
    rewards *= 2
    options["gamma"] = 0.5
    options.update(seed=3)
    agent.label = "mine"
    assert rewards.tolist() == [10, 10, 0, 0, 0, 0, 0, 0]
    assert type(agent.envs.batch().rewards + 1) is np.ndarray
    assert canter.PPO("cartpole", **options).options == agent.options | {"gamma": 0.5, "seed": 3}


def test_an_evaluation_says_who_played_each_seat():
    class Idle(canter.Policy):
        def act(self, batch, rows, deterministic):
            return [0] * len(rows)

    env = canter.make("spread", sizes=[1, 1])
    agent = canter.A2C(env, sharing="none").learn(4000, progress=False)
    agent.assign("agent_0", Idle())
    alone, seated = agent.evaluate(), agent.evaluate(assigned=True)
    assert alone.players == {"agent_0": "policy", "agent_1": "policy"}
    assert seated.players == {"agent_0": "Idle", "agent_1": "policy"}
    assert seated.per_agent["agent_0"] == canter.evaluate(Idle(), env).per_agent["agent_0"]
    assert seated.per_agent["agent_1"] == alone.per_agent["agent_1"]
    assert agent.evaluate(opponent="random").players["agent_0"] == "policy and random in turn"
