"""Reinforcement learning at the speed of the CPU.

>>> agent = canter.PPO("CartPole-v1").learn(100_000)
>>> agent.evaluate(episodes=20).mean
500.0
"""

from canter import _core
from canter._agent import Agent
from canter._algorithms import A2C, PPO, load
from canter._callbacks import Callback, Every, Run
from canter._core import Batch, simd_targets
from canter._env import Env, VecEnv, check_env, make
from canter._errors import FileError, NumericError
from canter._evaluation import Episode, Evaluation, evaluate
from canter._games import Match, Record, Tournament, match, tournament
from canter._learner import Learner, Policy, RandomPolicy, RungRulePlayer
from canter._schedule import Schedule
from canter._snapshots import Snapshots

__version__: str = _core.version

__all__ = [
    "A2C",
    "PPO",
    "Agent",
    "Batch",
    "Callback",
    "Env",
    "Episode",
    "Evaluation",
    "Every",
    "FileError",
    "Learner",
    "Match",
    "NumericError",
    "Policy",
    "RandomPolicy",
    "Record",
    "Run",
    "RungRulePlayer",
    "Schedule",
    "Snapshots",
    "Tournament",
    "VecEnv",
    "check_env",
    "evaluate",
    "load",
    "make",
    "match",
    "simd_targets",
    "tournament",
]
