"""Reinforcement learning at the speed of the CPU.

>>> agent = canter.PPO("CartPole-v1").learn(100_000)
>>> agent.evaluate(episodes=20).mean
500.0
"""

from canter import _core
from canter._agent import Agent
from canter._algorithms import A2C, DQN, PPO, DQfD, read_options
from canter._callbacks import Callback, Every, Run
from canter._core import Batch, simd_targets
from canter._demonstrations import Demonstrations, Trace
from canter._engine import NetworkSpec
from canter._env import VecEnv, make, wrap
from canter._errors import FileError, NumericError, TrainingWarning
from canter._evaluation import Episode, Evaluation, evaluate
from canter._games import Match, Record, Tournament, match, tournament
from canter._learner import Learner, Policy, RandomPolicy, RungRulePlayer
from canter._load import load
from canter._monitors import (
    Checkpoints,
    CsvLog,
    JsonLinesLog,
    KeepBest,
    TensorBoardLog,
    TextLog,
    Videos,
)
from canter._own_env import Env, check_env
from canter._replay import Added, Draw, ReplayBuffer
from canter._schedule import Schedule
from canter._snapshots import Snapshots
from canter._trajectories import Trajectory, record
from canter._video import Video

__version__: str = _core.version

__all__ = [
    "A2C",
    "DQN",
    "PPO",
    "Added",
    "Agent",
    "Batch",
    "Callback",
    "Checkpoints",
    "CsvLog",
    "DQfD",
    "Demonstrations",
    "Draw",
    "Env",
    "Episode",
    "Evaluation",
    "Every",
    "FileError",
    "JsonLinesLog",
    "KeepBest",
    "Learner",
    "Match",
    "NetworkSpec",
    "NumericError",
    "Policy",
    "RandomPolicy",
    "Record",
    "ReplayBuffer",
    "Run",
    "RungRulePlayer",
    "Schedule",
    "Snapshots",
    "TensorBoardLog",
    "TextLog",
    "Tournament",
    "Trace",
    "TrainingWarning",
    "Trajectory",
    "VecEnv",
    "Video",
    "Videos",
    "check_env",
    "evaluate",
    "load",
    "make",
    "match",
    "read_options",
    "record",
    "simd_targets",
    "tournament",
    "wrap",
]
