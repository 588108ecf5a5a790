"""Reinforcement learning at the speed of the CPU.

>>> agent = canter.PPO("CartPole-v1").learn(100_000)
>>> agent.evaluate(episodes=20).mean
500.0
"""

from canter import _core
from canter._agent.agent import Agent
from canter._agent.algorithms import A2C, DQN, PPO, SAC, TD3, DQfD, OnPolicy
from canter._agent.built_in import read_options
from canter._agent.callbacks import Callback, Every, Run
from canter._common.errors import FileError, NumericError, TrainingWarning
from canter._common.schedule import Schedule
from canter._core import Batch, has_bfloat16, simd_targets
from canter._envs.making import make, wrap
from canter._envs.own_env import Env, check_env
from canter._envs.spaces_only import Spaces
from canter._envs.symmetries import Symmetry
from canter._envs.vec_env import VecEnv
from canter._experiments.compare import compare
from canter._experiments.comparison import Comparison, Trial
from canter._experiments.statistics import Estimate
from canter._experiments.table import Table
from canter._learners.interfaces import Learner, Policy, RandomPolicy, RungRulePlayer
from canter._learners.losses import Rows
from canter._learners.replay import Added, Draw, ReplayBuffer
from canter._networks.spec import NetworkSpec
from canter._play.demonstrations import Demonstrations, Trace
from canter._play.evaluation import Episode, Evaluation, evaluate
from canter._play.games import Match, Record, Tournament, match, tournament
from canter._play.trajectories import Trajectory, record
from canter._play.video import Video
from canter._runs.check_learner import check_learner
from canter._runs.crowd import Crowd
from canter._runs.load import load
from canter._runs.monitors import (
    Checkpoints,
    CsvLog,
    JsonLinesLog,
    KeepBest,
    TensorBoardLog,
    TextLog,
    Videos,
)
from canter._runs.snapshots import Snapshots

__version__: str = _core.version

__all__ = [
    "A2C",
    "DQN",
    "PPO",
    "SAC",
    "TD3",
    "Added",
    "Agent",
    "Batch",
    "Callback",
    "Checkpoints",
    "Comparison",
    "Crowd",
    "CsvLog",
    "DQfD",
    "Demonstrations",
    "Draw",
    "Env",
    "Episode",
    "Estimate",
    "Evaluation",
    "Every",
    "FileError",
    "JsonLinesLog",
    "KeepBest",
    "Learner",
    "Match",
    "NetworkSpec",
    "NumericError",
    "OnPolicy",
    "Policy",
    "RandomPolicy",
    "Record",
    "ReplayBuffer",
    "Rows",
    "Run",
    "RungRulePlayer",
    "Schedule",
    "Snapshots",
    "Spaces",
    "Symmetry",
    "Table",
    "TensorBoardLog",
    "TextLog",
    "Tournament",
    "Trace",
    "TrainingWarning",
    "Trajectory",
    "Trial",
    "VecEnv",
    "Video",
    "Videos",
    "check_env",
    "check_learner",
    "compare",
    "evaluate",
    "has_bfloat16",
    "load",
    "make",
    "match",
    "read_options",
    "record",
    "simd_targets",
    "tournament",
    "wrap",
]
