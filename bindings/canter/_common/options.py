"""The keywords of the learners and the wrappers. Written by docs/generate.py."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from canter._common.schedule import Schedule


class PPOOptions(TypedDict, total=False):
    learning_rate: float | Schedule
    n_steps: int | None
    batch_size: int | None
    n_epochs: int
    gamma: float
    gae_lambda: float
    clip_range: float | Schedule
    clip_range_vf: float | Schedule | None
    target_kl: float | None
    normalize_advantage: bool
    optimizer: Literal["adam", "rmsprop"]
    ent_coef: float | Schedule | None
    vf_coef: float
    max_grad_norm: float | None
    critic_learning_rate: float | Schedule | None
    optimizer_eps: float
    returns: Literal["gae", "monte_carlo"]
    n_episodes: int | None
    update_at_episode_end: bool
    sequence_length: int
    normalize_rewards: bool
    hidden: Sequence[int] | None
    activation: Literal["relu", "tanh"] | None
    conv: Literal["nature", "minatar"] | Sequence[Sequence[int]] | None
    images: bool | None
    center_images: bool
    memory: Literal["lstm", "gru"] | None
    memory_size: int
    memory_over: Literal["steps", "frames"]
    normalize_observations: bool
    sharing: Literal["none", "full", "full+id", "selective"] | Sequence[int] | None
    shared_torso: bool | None
    critic_hidden: Sequence[int] | None
    critic_conv: Literal["nature", "minatar"] | Sequence[Sequence[int]] | None
    central_critic: bool
    log_std_init: float | None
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
    normalize_actions: bool
    diagnose: bool


class A2COptions(TypedDict, total=False):
    learning_rate: float | Schedule
    n_steps: int | None
    gamma: float
    gae_lambda: float
    normalize_advantage: bool
    optimizer: Literal["adam", "rmsprop"]
    ent_coef: float | Schedule | None
    vf_coef: float
    max_grad_norm: float | None
    critic_learning_rate: float | Schedule | None
    optimizer_eps: float
    returns: Literal["gae", "monte_carlo"]
    n_episodes: int | None
    update_at_episode_end: bool
    sequence_length: int
    normalize_rewards: bool
    hidden: Sequence[int] | None
    activation: Literal["relu", "tanh"] | None
    conv: Literal["nature", "minatar"] | Sequence[Sequence[int]] | None
    images: bool | None
    center_images: bool
    memory: Literal["lstm", "gru"] | None
    memory_size: int
    memory_over: Literal["steps", "frames"]
    normalize_observations: bool
    sharing: Literal["none", "full", "full+id", "selective"] | Sequence[int] | None
    shared_torso: bool | None
    critic_hidden: Sequence[int] | None
    critic_conv: Literal["nature", "minatar"] | Sequence[Sequence[int]] | None
    central_critic: bool
    log_std_init: float | None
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
    normalize_actions: bool
    diagnose: bool


class DQNOptions(TypedDict, total=False):
    learning_rate: float | Schedule | None
    buffer_size: int
    learning_starts: int | None
    batch_size: int | None
    gamma: float
    n_steps: int | None
    train_freq: int | None
    gradient_steps: int
    target_update_interval: int | None
    tau: float
    epsilon: float | Schedule | None
    huber_delta: float | None
    double_q: bool
    max_grad_norm: float | None
    optimizer: Literal["adam", "rmsprop"]
    optimizer_eps: float
    weight_decay: float | None
    n_step_coef: float | None
    margin: float | None
    margin_coef: float | Schedule
    pretrain_updates: int | None
    demo_share: float | None
    prioritized: bool
    priority_alpha: float
    priority_beta: float | Schedule
    priority_epsilon: float | None
    demo_priority_epsilon: float | None
    hidden: Sequence[int] | None
    activation: Literal["relu", "tanh"] | None
    conv: Literal["nature", "minatar"] | Sequence[Sequence[int]] | None
    images: bool | None
    center_images: bool
    memory: Literal["lstm", "gru"] | None
    memory_size: int
    memory_over: Literal["steps", "frames"]
    normalize_observations: bool
    sharing: Literal["none", "full", "full+id", "selective"] | Sequence[int] | None
    dueling: bool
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
    normalize_rewards: bool
    diagnose: bool


class WrapOptions(TypedDict, total=False):
    info_rewards: Mapping[str, float]
    info_changes: Mapping[str, float]
    reward_cap: float | None
    frame_skip: int | Sequence[int]
    max_pool: bool
    grey: bool
    resize: Sequence[int]
    frame_stack: int | None
    noop_start: int | Sequence[int]
    noop_action: float
    reward_scale: float
    reward_clip: float | None
