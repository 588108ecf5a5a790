"""The subcommands that take a saved file."""

import argparse
import warnings
from pathlib import Path
from typing import Any

from canter import _core, _spaces
from canter._agent.agent import Agent
from canter._command import tasks
from canter._command.parser import Report, add_command, count
from canter._command.tasks import Task
from canter._common.errors import warn
from canter._common.files import read_run
from canter._envs.source import shaping_in
from canter._play.demonstrations import Demonstrations
from canter._play.games import Match
from canter._runs.load import load
from canter._spaces import Json


def add_commands(commands: Any) -> None:
    evaluate, play, export, _ = parsers = [
        add_command(commands, run.__name__.lstrip("_"), run)
        for run in (_evaluate, _play, _export, _inspect)
    ]
    for parser in parsers:
        parser.add_argument("file", metavar="FILE", help="a policy or a checkpoint")
    for parser in (evaluate, play):
        text = f"where to play, if the file cannot say: {tasks.HELP}"
        parser.add_argument("task", nargs="?", metavar="TASK", help=text)
        parser.add_argument("--seed", type=int, default=0, metavar="N", help="chooses the episodes")
        parser.add_argument("--sample", action="store_true", help="draw actions, not the likeliest")
        tasks.add_task_flags(parser)
    evaluate.add_argument(
        "--episodes", type=count, default=20, metavar="N", help="%(default)s by default"
    )
    evaluate.add_argument(
        "--opponent",
        metavar="FILE",
        help="a policy, or random: the default where agents take turns",
    )
    play.add_argument("--video", metavar="FILE", help="a .gif to write, in place of a window")
    play.add_argument("--fps", type=count, default=30, metavar="N", help="%(default)s by default")
    export.add_argument("out", type=Path, metavar="OUT", help="a .hpp or .h file, or an .onnx file")
    export.add_argument("--name", help="the header's namespace, by default policy")
    export.add_argument("--agent", help="whose policy, where they differ")


def _evaluate(arguments: argparse.Namespace) -> Report:
    """Plays episodes that training never saw, and gives their mean return."""
    with _in_its_task(arguments) as agent:
        opponent = arguments.opponent
        if opponent is None and _core.KeepBest.needs_opponent(agent.envs._native):
            opponent = "random"
        result = agent.evaluate(
            arguments.episodes,
            deterministic=not arguments.sample,
            seed=arguments.seed,
            opponent=opponent if opponent in (None, "random") else _opened(opponent),
        )
    data: Json = {
        name: getattr(result, name) for name in ("mean", "std", "mean_length", "per_agent")
    }
    text = (
        f"Return {result.mean:.5g} (deviation {result.std:.3g}) over {arguments.episodes} episodes"
    )
    if isinstance(result, Match):
        data["win_rate"] = result.win_rate
        text += f", and {result.win_rate:.1%} won against {opponent}"
    return Report(f"{text}.", data | {"returns": [episode.total for episode in result.episodes]})


def _play(arguments: argparse.Namespace) -> Report:
    """Shows an episode in a window, or writes it as a video. It needs canter[video]."""
    with _in_its_task(arguments) as agent:
        video = agent.play(
            fps=arguments.fps, deterministic=not arguments.sample, seed=arguments.seed
        )
    video.save(arguments.video) if arguments.video else video.show()
    text = f"Saved {arguments.video}, with" if arguments.video else "Played"
    data = {"frames": len(video.frames), "video": arguments.video}
    return Report(f"{text} {len(video.frames):,} frames.", data)


def _export(arguments: argparse.Namespace) -> Report:
    """Writes the policy as a C++ header that needs nothing else, or as ONNX, which needs torch."""
    out, formats = arguments.out, [".hpp", ".h", ".onnx"]
    if out.suffix not in formats:
        _core.fail_unknown("kind of file", out.suffix, formats)
    if out.suffix != ".onnx":
        _opened(arguments.file).export_header(out, arguments.name or "policy", arguments.agent)
    elif arguments.name is None:
        _opened(arguments.file).export_onnx(out, arguments.agent)
    else:
        raise ValueError("--name is for a header")
    return Report(f"Saved {out}.", {"out": str(out)})


def _inspect(arguments: argparse.Namespace) -> Report:
    """Says what a policy, a checkpoint or a file of demonstrations holds."""
    saved = read_run(arguments.file).description
    notes, learner = saved.get("python", {}), saved.get("learner", {})
    data: Json = {"kind": saved["kind"]}
    if saved["kind"] == "demonstrations":
        returns = Demonstrations.load(arguments.file).returns
        data |= {"episodes": len(returns), "mean_return": sum(returns) / max(1, len(returns))}
    else:
        data |= {"learner": learner.get("name"), "steps": saved.get("steps")}
        data |= {"task": notes.get("command", {}).get("task", notes.get("env"))}
        data |= {"env": _env_flags_in(notes)}
        data |= {"module": notes.get("module"), **shaping_in(notes)}
    spec = saved.get("env") or saved.get("policy", {}).get("env", {})
    data["agents"] = {
        agent["name"]: {x: str(_spaces.from_json(agent[x])) for x in ("observation", "action")}
        for agent in spec.get("agents", ())
    }
    data["options"] = learner.get("options")
    data = {name: value for name, value in data.items() if value not in (None, {})}
    return Report("\n".join(_lines(data)), data)


def _env_flags_in(notes: Json) -> Json:
    """What `canter train` was given by --env."""
    keywords = notes.get("command", {}).get("keywords", {})
    return {name: value for name, value in keywords.items() if name != "wrappers"}


def _lines(data: Json, indent: str = "") -> list[str]:
    lines = []
    for name, value in data.items():
        is_nested = isinstance(value, dict)
        line = f"{indent}{name}:" + ("" if is_nested else f" {' '.join(str(value).split())}")
        lines += [line if line.isprintable() else ascii(line)]
        lines += _lines(value, f"{indent}  ") if is_nested else []
    return lines


def _opened(path: str, env: Any = None) -> Agent:
    with warnings.catch_warnings():  # these commands do not go on with a run
        warnings.filterwarnings("ignore", "the environments' state is not in the checkpoint")
        return load(path, env)


def _in_its_task(arguments: argparse.Namespace) -> Agent:
    """A file never makes Python import a module, so such a task must be named again."""
    notes = read_run(arguments.file).description.get("python", {})
    command, given = notes.get("command", {}), _env_flags_in(notes)
    if arguments.task is not None:
        task = Task.of(arguments.task, arguments)
        for name in given.keys() - task.keywords.keys() if task.name == command.get("task") else ():
            warn(f"it was trained with --env {name}={given[name]}, which is not given here")
        return _opened(arguments.file, task.make(**shaping_in(notes)))
    if arguments.env or arguments.wrap:
        raise ValueError("--env and --wrap need a TASK after the file")
    agent = _opened(arguments.file)
    if agent._envs is None:
        hint = f": it was trained on {command['task']}" if "task" in command else ""
        hint += f", with --env for {', '.join(given)}" if given else ""
        raise ValueError(f"name the TASK after the file{hint}")
    return agent
