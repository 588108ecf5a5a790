"""The keywords of the learners. Written by docs/generate.py."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict

from canter._common.schedule import Schedule
from canter._learners.losses import ExtraLoss, RewardBonus
from canter._learners.replay import ReplayBuffer
from canter._networks.engine import Engine
from canter._play.demonstrations import Demonstrations


class LearnerOptions(TypedDict, total=False):
    demonstrations: Demonstrations | None
    n_envs: int | None
    preset: str | None
    engine: Engine | None
    device: str
    network: Any
    encoder: Any
    extra_loss: ExtraLoss | None
    reward_bonus: RewardBonus | None
    optimizer: Literal["adam", "rmsprop"]
    max_grad_norm: float | None
    optimizer_eps: float
    normalize_rewards: bool
    hidden: Sequence[int] | None
    activation: Literal["relu", "tanh"] | None
    conv: Literal["nature", "minatar", "board"] | Sequence[Sequence[int]] | None
    images: bool | None
    center_images: bool
    memory: Literal["lstm", "gru"] | None
    memory_size: int
    memory_over: Literal["steps", "frames"]
    normalize_observations: bool
    sharing: Literal["none", "full", "full+id", "selective"] | Sequence[int] | None
    sharing_warmup: int
    sharing_delay: int
    sharing_repeat: int | None
    sharing_freeze: bool
    sharing_k: int | None
    sharing_criterion: Literal["held_out", "davies_bouldin"]
    sharing_tolerance: float
    sharing_restart: bool
    sharing_capacity: int
    sharing_target: Literal["change", "next"]
    sharing_standardize: bool
    sharing_latent: int
    sharing_hidden: int
    sharing_kl_coef: float
    sharing_learning_rate: float
    sharing_batch_size: int
    sharing_epochs: int
    pool_size: int
    pool_interval: int
    pool_share: float
    seed: int | None
    threads: int
    fit_ranges: bool
    layer_norm: bool
    precision: Literal["float32", "bfloat16", "emulated_bfloat16"]
    diagnose: bool
    pool_priority: float
    random_shift: int
    use_symmetries: bool
    max_fan_in: int | None
    curiosity: float | Schedule | None
    average_weights: float | None
    pretrain_updates: int | None


class PPOAndA2CAndDQNAndSACAndTD3Options(LearnerOptions, total=False):
    learning_rate: float | Schedule | None
    n_steps: int | None


class PPOAndDQNAndSACAndTD3Options(LearnerOptions, total=False):
    batch_size: int | None


class PPOAndOnPolicyOptions(LearnerOptions, total=False):
    n_epochs: int


class PPOAndA2COptions(LearnerOptions, total=False):
    gamma: float | None
    gae_lambda: float | None
    curiosity_after: int | None


class PPOAndA2CAndOnPolicyOptions(LearnerOptions, total=False):
    normalize_advantage: bool
    vf_coef: float
    returns: Literal["gae", "monte_carlo"]
    n_episodes: int | None
    update_at_episode_end: bool
    shared_torso: bool | None
    critic_conv: Literal["nature", "minatar", "board"] | Sequence[Sequence[int]] | None
    log_std_init: float | None
    normalize_actions: bool
    bc_batch_size: int


class PPOAndA2CAndSACAndOnPolicyOptions(LearnerOptions, total=False):
    ent_coef: float | Schedule | None


class PPOAndA2CAndSACAndTD3AndOnPolicyOptions(LearnerOptions, total=False):
    critic_learning_rate: float | Schedule | None
    critic_hidden: Sequence[int] | None
    central_critic: bool
    bc_coef: float | Schedule | None


class PPOAndA2CAndDQNAndOnPolicyOptions(LearnerOptions, total=False):
    sequence_length: int


class DQNAndSACAndTD3Options(LearnerOptions, total=False):
    buffer: ReplayBuffer | None
    learning_starts: int | None
    train_freq: int | None
    gradient_steps: int
    demo_share: float | None
    prioritized: bool
    priority_alpha: float
    priority_beta: float | Schedule
    priority_epsilon: float | None
    demo_priority_epsilon: float | None
    hindsight: Literal["future", "final", "episode"] | None
    n_sampled_goal: int


class DQNAndSACAndTD3AndOnPolicyOptions(LearnerOptions, total=False):
    gamma: float


class SACAndTD3Options(LearnerOptions, total=False):
    buffer_size: int | None
    tau: float | None
    policy_delay: int
    top_quantiles_to_drop_per_net: int
    pretrain_bc_coef: float
    n_critics: int
    n_quantiles: int | None
    critic_layer_norm: bool


class PPOOptions(
    PPOAndA2CAndDQNAndSACAndTD3Options,
    PPOAndDQNAndSACAndTD3Options,
    PPOAndOnPolicyOptions,
    PPOAndA2COptions,
    PPOAndA2CAndOnPolicyOptions,
    PPOAndA2CAndSACAndOnPolicyOptions,
    PPOAndA2CAndSACAndTD3AndOnPolicyOptions,
    PPOAndA2CAndDQNAndOnPolicyOptions,
    total=False,
):
    clip_range: float | Schedule
    clip_range_vf: float | Schedule | None
    target_kl: float | None
    desired_kl: float | None
    max_gamma: float | None


class A2COptions(
    PPOAndA2CAndDQNAndSACAndTD3Options,
    PPOAndA2COptions,
    PPOAndA2CAndOnPolicyOptions,
    PPOAndA2CAndSACAndOnPolicyOptions,
    PPOAndA2CAndSACAndTD3AndOnPolicyOptions,
    PPOAndA2CAndDQNAndOnPolicyOptions,
    total=False,
):
    pass


class DQNOptions(
    PPOAndA2CAndDQNAndSACAndTD3Options,
    PPOAndDQNAndSACAndTD3Options,
    PPOAndA2CAndDQNAndOnPolicyOptions,
    DQNAndSACAndTD3Options,
    DQNAndSACAndTD3AndOnPolicyOptions,
    total=False,
):
    buffer_size: int
    target_update_interval: int | None
    tau: float
    epsilon: float | Schedule | None
    huber_delta: float | None
    double_q: bool
    weight_decay: float | None
    n_step_coef: float | None
    margin: float | None
    margin_coef: float | Schedule
    dueling: bool
    burn_in: int
    self_imitation: float
    munchausen: float | None


class SACOptions(
    PPOAndA2CAndDQNAndSACAndTD3Options,
    PPOAndDQNAndSACAndTD3Options,
    PPOAndA2CAndSACAndOnPolicyOptions,
    PPOAndA2CAndSACAndTD3AndOnPolicyOptions,
    DQNAndSACAndTD3Options,
    DQNAndSACAndTD3AndOnPolicyOptions,
    SACAndTD3Options,
    total=False,
):
    ent_coef_init: float | None
    target_entropy: float | None
    target_update_interval: int


class TD3Options(
    PPOAndA2CAndDQNAndSACAndTD3Options,
    PPOAndDQNAndSACAndTD3Options,
    PPOAndA2CAndSACAndTD3AndOnPolicyOptions,
    DQNAndSACAndTD3Options,
    DQNAndSACAndTD3AndOnPolicyOptions,
    SACAndTD3Options,
    total=False,
):
    action_noise: float | Schedule
    target_policy_noise: float
    target_noise_clip: float
    preactivation_coef: float


class OnPolicyOptions(
    PPOAndOnPolicyOptions,
    PPOAndA2CAndOnPolicyOptions,
    PPOAndA2CAndSACAndOnPolicyOptions,
    PPOAndA2CAndSACAndTD3AndOnPolicyOptions,
    PPOAndA2CAndDQNAndOnPolicyOptions,
    DQNAndSACAndTD3AndOnPolicyOptions,
    total=False,
):
    learning_rate: float | Schedule
    n_steps: int
    batch_size: int
    gae_lambda: float


DQfDOptions = DQNOptions
