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
from canter._engine import NetworkSpec
from canter._env import Env, VecEnv, check_env, make, wrap
from canter._errors import FileError, NumericError
from canter._evaluation import Episode, Evaluation, evaluate
from canter._games import Match, Record, Tournament, match, tournament
from canter._learner import Learner, Policy, RandomPolicy, RungRulePlayer
from canter._monitors import KeepBest, TextLog, Videos
from canter._schedule import Schedule
from canter._snapshots import Snapshots
from canter._trajectories import Trajectory, record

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
    "KeepBest",
    "Learner",
    "Match",
    "NetworkSpec",
    "NumericError",
    "Policy",
    "RandomPolicy",
    "Record",
    "Run",
    "RungRulePlayer",
    "Schedule",
    "Snapshots",
    "TextLog",
    "Tournament",
    "Trajectory",
    "VecEnv",
    "Videos",
    "check_env",
    "evaluate",
    "load",
    "make",
    "match",
    "record",
    "simd_targets",
    "tournament",
    "wrap",
]
