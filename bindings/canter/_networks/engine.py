"""The choice between the native engine and libtorch, which is loaded only when it is needed."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from canter import _core
from canter._common.extras import require_torch
from canter._spaces import Json

Engine = Literal["native", "libtorch", "dense"]
T = TypeVar("T")


@dataclass(frozen=True)
class Networks:
    """Where a learner's networks run, and the user's modules if there are any."""

    engine: str | None = None
    device: str = "cpu"
    network: Any = None
    encoder: Any = None

    def __post_init__(self) -> None:
        if self.engine == "dense":  # another name for it
            object.__setattr__(self, "engine", "native")
        if self.engine not in (None, "native", "libtorch"):
            _core.fail_unknown("engine", str(self.engine), ["native", "libtorch"])
        if self.network is not None and self.encoder is not None:
            raise ValueError("give a `network` or an `encoder`, not both")
        if self.engine == "native" and self._needs_libtorch:
            raise ValueError("the native engine runs only built-in networks, and only on the CPU")
        if str(self.device) in ("auto", "None"):
            raise ValueError(f'device must be "cpu" or a name such as "cuda", not {self.device!r}')
        self._check_torch()
        object.__setattr__(self, "device", _own_gpu(str(self.device)))
        if self.device != "cpu":
            _check_device(self.device)

    @property
    def module(self) -> str | None:
        """Which of the user's modules there is, if any."""
        return next((x for x in ("network", "encoder") if getattr(self, x) is not None), None)

    def defaults(self, options: Mapping[str, Any]) -> Json:
        """The options that suit the user's modules."""
        if self.module is None:
            return {}
        unused = ["conv", "critic_conv"]
        if self.module == "network":
            unused += ["hidden", "critic_hidden", "activation", "layer_norm", "critic_layer_norm"]
        for option in filter(options.get, unused):
            raise ValueError(f"option '{option}' has no effect beside your own {self.module}")
        critics_own = ("central_critic", "critic_hidden", "critic_learning_rate")
        is_split = isinstance(getattr(self, self.module), Mapping)
        return {"hidden": [], "shared_torso": not (is_split or any(map(options.get, critics_own)))}

    def check_restarts(self) -> None:
        """Refuses a module that is made already, since it cannot be made again untrained."""
        given = getattr(self, self.module) if self.module else {}
        modules = given.values() if isinstance(given, Mapping) else [given]
        if any(map(_is_made, modules)):
            raise ValueError(f"sharing_restart needs a function that makes your {self.module}")

    def check_critics_differ(self) -> None:
        """Copies of one module would stay alike for good, and be no better than one critic."""
        given = self.network
        if _is_made(given.get("critic") if isinstance(given, Mapping) else given):
            raise ValueError(
                "several critics need a function that makes your network, or n_critics=1"
            )

    def build(self, make: Callable[[_core.Engine], T]) -> tuple[T, str]:
        """What `make` gives, on the native engine if that can serve; and the engine's name."""
        if self.engine != "libtorch" and not self._needs_libtorch:
            return make(_core.native_engine("")), "native"
        self._check_torch()  # again, since this may have been unpickled elsewhere
        if self.module is None:
            return make(_core.torch_engine(self.device)), "libtorch"
        from canter._networks.modules import ModuleMaker

        maker = ModuleMaker(getattr(self, self.module), self.device)
        return make(_core.module_engine(maker, self.device, self.module == "encoder")), "libtorch"

    def _check_torch(self) -> None:
        if self.module is not None:
            require_torch(f"your own {self.module}")
        elif str(self.device) != "cpu":
            require_torch(f"device='{self.device}'")
        elif self.engine == "libtorch":
            require_torch("engine='libtorch', unlike engine='native',")

    @property
    def _needs_libtorch(self) -> bool:
        return self.module is not None or str(self.device) != "cpu"


def _check_device(device: str) -> None:
    """So that a missing GPU fails before anything is made."""
    try:
        _core.torch_engine(device)
    except (AssertionError, ImportError) as error:  # how torch says that it lacks a backend
        raise ValueError(f"the device '{device}' cannot be used: {error}") from None


def _is_made(module: Any) -> bool:
    return hasattr(module, "parameters") and not isinstance(module, type)


def _own_gpu(device: str) -> str:
    """Under torchrun, plain "cuda" is this rank's GPU, unless the program has chosen another."""
    if device != "cuda" or "LOCAL_RANK" not in os.environ:
        return device
    import torch

    count = torch.cuda.device_count()
    chosen = count and (torch.cuda.current_device() or int(os.environ["LOCAL_RANK"]) % count)
    return f"cuda:{chosen}"


def exchange_device(backends: str, device: str) -> str:
    """Where a process group wants its tensors, from its backends, as in "cpu:gloo,cuda:nccl"."""
    serving = dict(part.split(":") for part in backends.split(","))
    kind = device.partition(":")[0]
    if serving.get(kind, "gloo") != "gloo":
        return device
    return "cpu" if "cpu" in serving else _own_gpu(next(iter(serving)))


def with_threads(engine: str, threads: int, work: Callable[[], T]) -> T:
    """Holds libtorch at `threads` for a whole run, so that each pass need not set it."""
    if engine == "native":
        return work()
    result: T = _core.with_torch_threads(threads, work)
    return result


def native_ranks(group: Any, device: str) -> _core.Ranks:
    """A process group, or torch's default one, which is started here if it has not been."""
    require_torch("distribute")
    import torch.distributed as distributed

    if not distributed.is_initialized():
        if "RANK" not in os.environ:
            raise ValueError("there is no process group: start this program with torchrun")
        distributed.init_process_group("nccl" if device.startswith("cuda") else "gloo")
    group = group or distributed.group.WORLD
    where = exchange_device(distributed.get_backend_config(group), device)
    store = distributed.distributed_c10d._get_process_group_store(group)
    return _core.torch_ranks(group, store, where)
