"""A learner with its environments."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from canter import _core, _engine
from canter._callbacks import Training, Watcher
from canter._detached import HOW_TO_CHANGE_OPTIONS, Options
from canter._env import VecEnv, as_vec_env
from canter._evaluation import Evaluation, evaluate, playing
from canter._files import Path, existing, read_file
from canter._games import match
from canter._learner import (
    Learner,
    NativeLearner,
    NativePolicy,
    Policy,
    as_policy,
    name_of,
    native_learner,
    native_policy,
)
from canter._locks import Lock
from canter._plots import plot_groups, plot_history
from canter._probe import Probe
from canter._signals import Interruption
from canter._source import shaping_in
from canter._spaces import Json, agent_number
from canter._trajectories import Trajectory, to_native
from canter._video import Video

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from canter._torch_policy import TorchPolicy


class Agent:
    """Owns a learner and its environments. `PPO`, `A2C`, `DQN` and `DQfD` return one.

    Args:
        learner: A learner of your own.
        env: Anything that `make` takes or gives.
        n_envs: As for `make`.
        seed: Seeds the environments, and the samples that `act` draws.
    """

    def __init__(
        self, learner: Learner, env: Any, *, n_envs: int | None = None, seed: int | None = None
    ) -> None:
        self.learner = learner
        self.history: list[dict[str, float]] = []
        """A hundred or so of `Run.report()` from each call of `learn`."""
        self._envs = None if env is None else as_vec_env(env, n_envs, seed, self.options)
        self._native = native_learner(learner, self._envs._spec if self._envs else {})
        self._notes: Json = {"module": getattr(learner, "_module", None)}
        if self._envs is not None:
            self._notes |= self._envs._source.notes()
        self._seed = seed or 0
        policy = learner.policy
        self._lock = policy._lock if isinstance(policy, NativePolicy) else Lock()
        self._is_learning = self._is_distributed = False
        self._interruption = Interruption()
        self._assigned: dict[str, str] = {}  # who plays those seats, by name

    def __setattr__(self, name: str, value: Any) -> None:
        learner = vars(self).get("learner")
        if isinstance(learner, NativeLearner) and name in learner.options:
            how = HOW_TO_CHANGE_OPTIONS.format(name=name)
            raise AttributeError(f"an agent's {name} cannot be set: {how}")
        super().__setattr__(name, value)

    @property
    def envs(self) -> VecEnv:
        """The environments that it learns in."""
        if self._envs is None:
            raise ValueError("this agent has no environment: pass one, as in load(path, env=...)")
        return self._envs

    @property
    def policy(self) -> Policy:
        """What has been learned so far."""
        return self.learner.policy

    @property
    def options(self) -> dict[str, Any]:
        """A copy of a built-in learner's options, with the defaults that it has filled in."""
        return Options(self.learner.options if isinstance(self.learner, NativeLearner) else {})

    @property
    def steps(self) -> int:
        """Environment steps trained so far."""
        return self._native.steps

    @property
    def groups(self) -> list[int]:
        """A group number for each agent. Agents with the same number use the same networks."""
        with self._lock:
            if self.options.get("sharing") == "selective" and self.embeddings is None:
                warnings.warn(
                    "selective sharing has not grouped the agents yet: see sharing_warmup",
                    stacklevel=2,
                )
            return self._built_in("groups").groups

    @property
    def embeddings(self) -> np.ndarray | None:
        """What selective sharing grouped the agents by, a row each; None until it has."""
        with self._lock:
            embeddings = self._built_in("embeddings").embeddings()
        return embeddings if len(embeddings) else None

    @property
    def histograms(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The last update's counts and bin edges, as `numpy.histogram` gives them."""
        with self._lock:
            return {
                name: (np.array(counts), np.linspace(low, high, len(counts) + 1))
                for name, (low, high, counts) in self._native.histograms.items()
            }

    def plot(self, *keys: str, axes: "Axes | None" = None) -> "Axes":
        """Draws the learning curve, or other keys of `history`. It needs matplotlib."""
        return plot_history(self.history, keys or ["return"], axes)

    def plot_groups(self, axes: "Axes | None" = None) -> "Axes":
        """Draws the embeddings on their two main axes, coloured by group. It needs matplotlib."""
        if self.embeddings is None:
            raise ValueError("there are embeddings only once selective sharing's warm-up is over")
        return plot_groups(self.embeddings, self.groups, axes)

    @property
    def is_first_rank(self) -> bool:
        """False on the processes of a distributed run that neither log nor save."""
        return self._native.is_first_rank

    def distribute(self, group: Any = None) -> "Agent":
        """Trains together with the other processes of a torch.distributed group from now on.

        Every rank calls it, after any `load`. By default the group is torchrun's.
        """
        ranks = _engine.native_ranks(group, getattr(self.learner, "_device", "cpu"))
        with self._lock:
            _core.distribute(self._native, self.envs._native, ranks)
            self._is_distributed = True
        return self

    @contextmanager
    def checkpoint_on_interrupt(self, path: Path) -> Iterator[None]:
        """Within it, Ctrl-C and SIGTERM save the run, and then raise KeyboardInterrupt."""
        if self.is_first_rank:
            _core.prepared_path(path, self.steps)
        with self._interruption.saving(
            lambda: self.checkpoint(_core.prepared_path(path, self.steps)),
            must_wait=lambda: self._is_distributed and self._is_learning,  # ranks stop together
        ):
            yield

    def learn(
        self,
        steps: int | None = None,
        *,
        until: int | None = None,
        progress: bool = True,
        callback: Watcher | Iterable[Watcher] | None = None,
    ) -> "Agent":
        """Trains for this many environment steps, and returns the agent. A later call carries on.

        Args:
            steps: One step is one `step` of one environment.
            until: In place of `steps`: trains until the run has so many, as a resumed one should.
            progress: Shows a progress bar.
            callback: A `Callback`, an `Every`, a function of a `Run` to call after each update, or
                a list of these.
        """
        watchers = callback if isinstance(callback, Iterable) else [callback] if callback else []
        with self._lock, self.envs._lock:
            if self._is_learning:
                raise RuntimeError("learn cannot be called from one of its own callbacks")
            if self.envs._is_closed:
                raise ValueError("the environments have been closed")
            self._warn_of_missing_demonstrations()
            training = Training(self, steps, until, watchers, progress)
            self._is_learning = True
            try:
                _engine.with_threads(
                    self._engine,
                    self._threads,
                    lambda: training.train(self._native, self.envs._native),
                )
            finally:
                self._is_learning = False
            if self._is_distributed and _core.on_any_rank(
                self._native, self._interruption.has_come
            ):
                raise KeyboardInterrupt
        return self

    def act(
        self,
        observation: Any,
        mask: Any = None,
        agent: int | str | None = None,
        deterministic: bool = True,
    ) -> Any:
        """One action for one observation, as the environment takes it.

        Args:
            observation: As the environment gives it.
            mask: The legal actions, unless they are in `observation["action_mask"]`.
            agent: Whose observation it is, by name or number, if that matters.
            deterministic: Takes the likeliest action, and not a sample.
        """
        with self._lock:
            return self._probe.act(self._native.policy, observation, mask, agent, deterministic)

    def reset_memory(self) -> None:
        """Tells `act` that a new episode begins."""
        with self._lock:
            self._probe.forget()

    def value(self, observation: Any, agent: int | str | None = None, state: Any = None) -> float:
        """The discounted return that it expects, in the environment's units: for DQN, the best Q.

        A central critic needs `state`: the global state or, if there is none, every agent's
        observation, as a list or by name.
        """
        with self._lock:
            policy = self._built_in("value")
            if self.options.get("central_critic") and state is None:
                raise ValueError("a central critic needs the state, as in value(..., state=...)")
            return self._probe.value(policy, observation, agent, state)

    def outputs(self, observation: Any, agent: int | str | None = None) -> np.ndarray:
        """What it chooses by, before any mask: the logits, a Box's means, or the Q-values."""
        with self._lock:
            return self._probe.outputs(self._built_in("outputs"), observation, agent)

    def evaluate(
        self,
        episodes: int = 20,
        *,
        deterministic: bool = True,
        seed: int = 0,
        patience: int = 30_000,
        env: Any = None,
        opponent: Any = None,
        assigned: bool = False,
    ) -> Evaluation:
        """Plays episodes that training never sees, in `env` or in new environments like its own.

        It changes nothing in the run, unless the agent was given an environment object and not a
        way to make one: then it borrows that object, and training's episodes restart.

        `env` gets the wrappers and `max_steps` that training has, unless it comes from `make` or
        `wrap`. With an `opponent` it plays a `match`, and returns that. Otherwise its policy plays
        every seat, but with `assigned` those that `assign` has given to others. The result's
        `players` says who played each.
        """
        options: Json = {"deterministic": deterministic, "seed": seed, "patience": patience}
        return self._evaluate(self.policy, episodes, env, opponent, assigned, **options)

    def film(
        self, *, deterministic: bool = True, seed: int = 0, env: Any = None, max_frames: int = 2000
    ) -> np.ndarray:
        """One episode's pictures, as uint8 [frames, height, width, 3].

        It plays where `evaluate` would, and asks a Gymnasium id for `render_mode="rgb_array"`.
        """
        options = {"deterministic": deterministic, "seed": seed}
        with (
            self._stage(env, lambda: self.envs._studio()) as at,
            playing([self.policy], at) as envs,
        ):
            return _core.film(native_policy(self.policy), envs._native, options, max_frames)

    def play(self, *, fps: float = 30, **filming: Any) -> Video:
        """One episode, as `film` takes it, to show in a notebook or to save. It needs Pillow."""
        return Video(self.film(**filming), fps)

    def update_from(self, trajectories: Iterable[Trajectory]) -> dict[str, float]:
        """One update from experience that was gathered elsewhere. It returns the losses.

        Where a trajectory has no `log_probs`, the present policy is taken to have played it. The
        normalisers, the schedules and `steps` move as if this agent had played it all.
        """
        with self._lock:
            spec = self._built_in("update_from").describe()["env"]
            self._native.update_from(to_native(trajectories, spec))
            return self._native.metrics

    def copy_from(self, other: "Agent | Policy") -> "Agent":
        """Takes the weights and normalisers of an agent with the same spaces and networks.

        Its own counts, schedules and pool stand. Its optimisers and its rollout start afresh.
        """
        policy = as_policy(other)
        with self._idle("take other weights"), getattr(policy, "_lock", self._lock):
            self._native.copy_from(native_policy(policy))
        return self

    def load_layers(self, path: Path, layers: str | Iterable[str]) -> "Agent":
        """Takes some layers of a saved policy, such as "conv". The optimisers start afresh.

        A layer is named as in `parameters()`, after the role. The file may be another algorithm's.
        A layer that reads features brings its normaliser.
        """
        names = [layers] if isinstance(layers, str) else list(layers)
        with self._idle("take other weights"):
            self._native.load_layers(existing(path), names)
        return self

    def snapshot(self) -> Policy:
        """A copy of the policy that later training does not change."""
        with self._lock:
            return NativePolicy(self._native.policy.clone(), self._seed)

    def assign(self, seat: int | str, player: Any) -> None:
        """Says who plays a seat in training, from each environment's next game.

        `player` is a Policy, an Agent or "random"; "frozen", for this agent's own policy with
        nothing learned from that seat; or "learner", as every seat is at first.
        `evaluate` follows this only with `assigned=True`.
        """
        with self._lock:
            number = agent_number(seat, self.envs.agents)
            self._assigned.pop(self.envs.agents[number], None)
            if player == "frozen":
                self._native.freeze(number)
            elif player == "learner":
                self._native.assign(number, None)
            else:
                self._native.assign(number, native_policy(as_policy(player)))
                self._assigned[self.envs.agents[number]] = name_of(as_policy(player))

    def parameters(self) -> dict[str, np.ndarray]:
        """Copies of the networks' weights, by name, in torch's shapes."""
        with self._lock:
            return self._built_in("parameters").parameters()

    def save(self, path: Path) -> None:
        """Saves the policy as safetensors. A crash never leaves half a file."""
        with self._lock:
            self._write(_core.SavedFile.of_policy(self._native), path)

    def checkpoint(self, path: Path) -> None:
        """Saves the whole run, so that `load` can carry it on exactly."""
        with self._lock:
            self._write(_core.SavedFile.of_run(self._native, self.envs._native), path)

    def export_header(
        self, path: Path, name: str = "policy", agent: int | str | None = None
    ) -> None:
        """Writes one C++17 header that plays a dense policy, in the namespace `name`."""
        with self._lock:
            _core.export_header(path, self._built_in("a header"), name, self._probe.number(agent))

    def to_torch(self, agent: int | str | None = None) -> "TorchPolicy":
        """A copy of one agent's policy as a torch.nn.Module that needs no engine, as for ONNX."""
        from canter._torch_policy import TorchPolicy

        with self._lock:
            return TorchPolicy(self._built_in("a torch module"), self._probe.number(agent))

    def restore(self, path: Path) -> "Agent":
        """Loads a file into this agent, which keeps its own options. If it fails, nothing changes.

        This is how a learner of your own is loaded. For a built-in one there is also `load`.
        """
        return self._resume(read_file(path))

    def close(self) -> None:
        """Closes its environments, as leaving a `with` block does. It can still act."""
        if self._envs is not None:
            self._envs.close()

    def __enter__(self) -> "Agent":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        source = None if self._envs is None else self._envs._source.env
        where = "" if source is None else f" on {getattr(source, '__name__', source)}"
        latest = self.history[-1].get("return") if self.history else None
        score = "" if latest is None else f", return {latest:.4g}"
        return f"<Agent: {self._native.describe()['name']}{where}, {self.steps:,} steps{score}>"

    @property
    def _engine(self) -> str:
        return self.learner._engine if isinstance(self.learner, NativeLearner) else "dense"

    @property
    def _threads(self) -> int:
        return int(self.options.get("threads", 1))

    @property
    def _native_envs(self) -> _core.VecEnv | None:
        return None if self._envs is None else self._envs._native

    @cached_property
    def _probe(self) -> Probe:
        return Probe.of(self._native.policy, self._envs, self._seed, self._notes)

    @contextmanager
    def _idle(self, wanted: str) -> Iterator[None]:
        """Holds the lock, for what one of its own callbacks may not do."""
        with self._lock:
            if self._is_learning:
                raise RuntimeError(f"an agent cannot {wanted} while it learns")
            yield

    @contextmanager
    def _stage(self, env: Any, by_default: Callable[[], VecEnv]) -> Iterator[VecEnv]:
        """Where to evaluate or film."""
        if env is None or (self._envs is not None and self._envs._holds(env)):
            yield by_default()
        else:
            with playing([], env, shaping_in(self._notes)) as envs:
                yield envs

    def _evaluate(
        self,
        policy: Policy,
        episodes: int = 20,
        env: Any = None,
        opponent: Any = None,
        assigned: bool = False,
        **rest: Any,
    ) -> Evaluation:
        if assigned and opponent is not None:
            raise ValueError("a match seats its own players: give `assigned` or an `opponent`")
        with self._lock, self._stage(env, lambda: self.envs._twin(episodes)) as envs:
            if assigned:
                policy = NativePolicy(self._native.lineup(native_policy(policy)))
            play = (
                partial(evaluate, policy) if opponent is None else partial(match, policy, opponent)
            )
            result = _engine.with_threads(
                self._engine, self._threads, lambda: play(envs, episodes, **rest)
            )
        return replace(result, players=result.players | self._assigned) if assigned else result

    def _warn_of_missing_demonstrations(self) -> None:
        is_bare = isinstance(self._native, _core.DQN) and self._native.demonstrations == 0
        if is_bare and self.steps == 0 and self.options["pretrain_updates"] > 0:
            warnings.warn("there are no demonstrations to pretrain on", stacklevel=3)

    def _built_in(self, wanted: str) -> _core.NeuralPolicy:
        policy = self._native.policy
        if not isinstance(policy, _core.NeuralPolicy):
            raise TypeError(f"only a built-in policy has {wanted}")
        return policy

    def _write(self, file: _core.SavedFile, path: Path) -> None:
        file.annotate("python", {"engine": self._engine, **self._notes})
        if self.is_first_rank:
            file.write(path)

    def _resume(self, file: _core.SavedFile) -> "Agent":
        with self._idle("be restored"):
            if not file.resume(self._native, self._native_envs):
                warnings.warn(
                    "the environments' state is not in the checkpoint, so their episodes restart",
                    stacklevel=3,
                )
            self.history.clear()
        return self
