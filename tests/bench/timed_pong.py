"""PPO on Pong, as Canter runs it and as Stable-Baselines3 does."""

import time

import gymnasium

import canter
from timing import timed

PONG_STEPS = 4096


def pong():
    """The same preprocessing for both sides, which is Gymnasium's."""
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    env = gymnasium.wrappers.AtariPreprocessing(gymnasium.make("ALE/Pong-v5", frameskip=1))
    return gymnasium.wrappers.FrameStackObservation(env, 4)


def sb3_pong(seed, device="cpu"):
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    settings = {"n_steps": 128, "batch_size": 256, "n_epochs": 4, "clip_range": 0.1}
    model = PPO(
        "CnnPolicy",
        DummyVecEnv([pong] * 8),
        2.5e-4,
        ent_coef=0.01,
        seed=seed,
        device=device,
        **settings,
    )
    began = time.perf_counter()
    model.learn(PONG_STEPS)
    return {"seconds": time.perf_counter() - began}


def nature(processes=False, **options):
    return canter.PPO(canter.make(pong, 8, processes=processes), preset="nature", **options)


def canter_pong(seed, **options):
    with nature(seed=seed, **options) as agent:
        return timed(agent, PONG_STEPS)
