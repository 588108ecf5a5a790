"""Other packages' vector environments, and worker processes that fail."""

import multiprocessing
import os
import signal
import threading
import time
from functools import partial

import gymnasium
import pytest
import supersuit
from ale_py.vector_env import AtariVectorEnv
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.wrappers.vector import DictInfoToList
from mpe2 import simple_spread_v4
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor

import canter
from test_gymnasium import Masked, recorded
from tiny import Counter, same_weights

pytestmark = pytest.mark.filterwarnings("ignore:.*fork", "ignore:.*ERROR")


def trained(env, steps=64):
    return canter.A2C(env, hidden=[8]).learn(steps, progress=False)


def assert_counts_to_three(envs, terminates=False):
    agent = recorded(envs)
    episode = [(0, 1, False, False), (1, 2, False, False), (2, 3, terminates, not terminates)]
    assert sorted(agent.learner.transitions) == sorted(episode * 10)
    assert {x: y for x, y in agent.history[-1].items() if "info/" in x} == {"info/count": 3}


class Undeclared(VectorEnv):
    def __init__(self, mode, keeps_info=True):
        self.inner = SyncVectorEnv([partial(Copying, False)] * 2, autoreset_mode=mode)
        self.num_envs, self.reset, self.keeps_info = 2, self.inner.reset, keeps_info
        self.single_observation_space = Counter.observation_space
        self.single_action_space = Counter.action_space

    def step(self, actions):
        *result, info = self.inner.step(actions)
        return *result, info if self.keeps_info else {}


class Copying(Counter):
    def step(self, action):
        seen, *rest = super().step(action)
        return seen.copy(), *rest


def test_an_undeclared_autoreset_mode_is_found_out_or_asked_for(monkeypatch):
    monkeypatch.setitem(VectorEnv.metadata, "autoreset_mode", AutoresetMode.NEXT_STEP)  # as ale-py
    assert_counts_to_three(Undeclared(AutoresetMode.SAME_STEP))
    with pytest.warns(UserWarning, match="declares no autoreset mode"):
        assert_counts_to_three(Undeclared(AutoresetMode.NEXT_STEP))
    silent = Undeclared(AutoresetMode.SAME_STEP, keeps_info=False)
    with pytest.warns(UserWarning), pytest.raises(ValueError, match=r"set its .*autoreset_mode"):
        recorded(silent)
    silent.autoreset_mode = AutoresetMode.SAME_STEP
    with pytest.raises(ValueError, match=r"gave no info\[.final_obs"):
        recorded(silent)


def test_atari_reports_the_ended_episodes_info(monkeypatch):
    monkeypatch.setattr(VectorEnv, "metadata", {})  # which it writes to
    envs = AtariVectorEnv(
        "breakout", 1, autoreset_mode="SameStep", max_num_frames_per_episode=60, noop_max=0
    )
    for episode in canter.evaluate("random", envs, 2).episodes:
        assert episode.info["episode_frame_number"] > 50


@pytest.mark.parametrize("mode", AutoresetMode)
def test_infos_may_be_a_list(mode):
    def listed(env):
        return DictInfoToList(SyncVectorEnv([env] * 2, autoreset_mode=mode))

    assert_counts_to_three(listed(partial(Counter, False)))
    assert trained(listed(partial(Masked, "info"))).history[-1]["entropy"] == 0


@pytest.mark.parametrize("terminates", [True, False])
def test_stable_baselines_gives_exactly_the_real_transitions(terminates):
    assert_counts_to_three(DummyVecEnv([partial(Counter, terminates)] * 2), terminates)


@pytest.mark.parametrize("place", ["info", "observation", "method"])
@pytest.mark.parametrize("kind", [DummyVecEnv, partial(SubprocVecEnv, start_method="fork")])
def test_stable_baselines_masks_are_obeyed(kind, place):
    with trained(VecMonitor(kind([partial(Masked, place)] * 2))) as agent:
        assert agent.history[-1]["entropy"] == 0
    assert not multiprocessing.active_children()


def test_stable_baselines_is_seeded_evaluated_and_loaded(tmp_path):
    def poles():
        return DummyVecEnv([partial(gymnasium.make, "CartPole-v1")] * 3)

    agent = trained(poles())
    assert same_weights(agent, trained(poles))
    agent.save(tmp_path / "policy")
    assert canter.load(tmp_path / "policy", poles()).evaluate(3) == agent.evaluate(3, env=poles())


@pytest.mark.parametrize("base", ["gymnasium", "stable_baselines3", "monitored"])
def test_supersuit_trains(base):
    def spread():
        one = supersuit.pettingzoo_env_to_vec_env_v1(simple_spread_v4.parallel_env(max_cycles=4))
        if base != "monitored":
            return supersuit.concat_vec_envs_v1(one, 2, base_class=base)
        return VecMonitor(supersuit.concat_vec_envs_v1(one, 2, base_class="stable_baselines3"))

    agent = trained(spread())
    assert agent.history[-1]["length"] == 4
    assert same_weights(agent, trained(spread()))
    envs = canter.make(spread())
    last = [envs.step([1] * 6) for _ in range(4)][-1]
    assert last.truncated.all() or base == "monitored"  # SuperSuit hides them from a monitor
    speeds = last.next_observations(range(6))[:, 0], last.observations()[:, 0]
    assert speeds[0].all()
    assert not speeds[1].any()


class Unloadable:
    def __reduce__(self):
        return int, ("not a number",)


class Awkward(Exception):
    """Holds what cannot be unpickled: once Dask is imported, any constructor can be."""

    def __init__(self, message):
        super().__init__(message)
        self.part = Unloadable()


def throw(error):
    raise error


def press_ctrl_c(pids):
    for pid in (os.getppid(), *pids):
        os.kill(pid, signal.SIGINT)
    time.sleep(0.2)


class Fragile(Counter):
    """Does `harm` in one step of one process, once `armed` is released."""

    def __init__(self, armed, harm):
        super().__init__()
        self.armed, self.harm = armed, harm

    def step(self, action):
        if self.armed.acquire(block=False):
            self.harm()
        return super().step(action)


HARMS = [
    (partial(throw, KeyError("mine")), KeyError, "mine"),
    (partial(throw, Awkward("cannot be unpickled")), RuntimeError, "Awkward: cannot be"),
    (partial(os._exit, 7), RuntimeError, "has died, with the exit code 7"),
    (lambda: press_ctrl_c([os.getpid()]), KeyboardInterrupt, None),
]


@pytest.mark.parametrize(("harm", "error", "message"), HARMS)
def test_learning_goes_on_after_a_worker_fails(harm, error, message):
    armed = multiprocessing.Semaphore(0)
    with trained(canter.make(partial(Fragile, armed, harm), 2, processes=True)) as agent:
        armed.release()
        with pytest.raises(error, match=message):
            agent.learn(64, progress=False)
        assert agent.learn(64, progress=False).history[-1]["return"] == 3
    assert not multiprocessing.active_children()


def test_idle_workers_outlive_ctrl_c():
    with trained(canter.make(Counter, 2, processes=True)) as agent:
        for worker in multiprocessing.active_children():
            os.kill(worker.pid, signal.SIGINT)
        assert agent.learn(64, progress=False).steps == 128


def test_a_stuck_worker_does_not_hold_up_close():
    def stick():
        press_ctrl_c([])
        threading.Event().wait(20)

    envs = canter.make(partial(Fragile, multiprocessing.Semaphore(1), stick), 2, processes=True)
    with pytest.raises(KeyboardInterrupt):
        trained(envs)
    start = time.monotonic()
    envs.close()
    assert time.monotonic() - start < 5
    assert not multiprocessing.active_children()


def test_an_error_in_making_a_worker_reaches_the_caller():
    with pytest.raises(ValueError, match="did you mean 'grey'"):
        canter.make(Counter, 2, wrappers={"gray": True}, processes=True)
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("kind", [AsyncVectorEnv, partial(SubprocVecEnv, start_method="fork")])
@pytest.mark.parametrize("harm", [HARMS[0][0], HARMS[2][0]])
def test_a_vector_env_of_your_own_that_has_broken_says_so(kind, harm):
    # Only the first fails. A forked SubprocVecEnv never sees a later worker's death, since the
    # earlier ones hold its pipe open.
    makers = [partial(Fragile, multiprocessing.Semaphore(armed), harm) for armed in (1, 0)]
    with canter.A2C(kind(makers)) as agent:
        with pytest.raises((KeyError, RuntimeError), match=r"mine|is broken"):
            agent.learn(64, progress=False)
        with pytest.raises(RuntimeError, match=r"is broken.*make a new one"):
            agent.learn(64, progress=False)
    assert not multiprocessing.active_children()
