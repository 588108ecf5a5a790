"""`canter train`, with a flag for each option of each learner."""

import argparse
import zlib
from functools import partial
from pathlib import Path
from typing import Any

from canter import _core
from canter._agent.agent import Agent
from canter._agent.built_in import LEARNERS, BuiltInAgent, read_options
from canter._command import tasks
from canter._command.parser import Report, add_command, count, value_of
from canter._command.tasks import Task
from canter._common.errors import warn
from canter._common.files import read_run
from canter._play.demonstrations import Demonstrations
from canter._runs.monitors import Checkpoints, CsvLog, TensorBoardLog
from canter._spaces import Json

SUMMARY = "Trains a learner and saves its policy. A run that was stopped goes on."
LEARNER_WORDS = {name.lower(): name for name in LEARNERS if name != "OnPolicy"}  # that needs code
OWN_KEYWORDS = {
    "n_envs": "How many environments, by default 8.",
    "preset": "The name of published settings, which the other options then change.",
    "device": 'Where torch computes, such as "cuda".',
    "demonstrations": "A file of them.",
}


def add_commands(commands: Any) -> None:
    train = commands.add_parser("train", help=SUMMARY, description=SUMMARY)
    learners = train.add_subparsers(title="learners", metavar="LEARNER", required=True)
    for word, name in LEARNER_WORDS.items():
        text = str(BuiltInAgent._classes[name].__doc__).splitlines()[0]
        parser = add_command(learners, word, partial(_train, name), text)
        parser.usage = "%(prog)s TASK --steps N [--out FILE] [options]"
        parser.add_argument("task", metavar="TASK", help=tasks.HELP)
        parser.add_argument(
            "--steps", type=count, required=True, metavar="N", help="in the whole run"
        )
        parser.add_argument(
            "--out",
            type=Path,
            default=Path("policy.safetensors"),
            metavar="FILE",
            help="for the policy (%(default)s). The run is kept beside it, as NAME.run.safetensors",
        )
        parser.add_argument("--fresh", action="store_true", help="start again, and do not resume")
        parser.add_argument("--options", metavar="FILE", help="a JSON file of the options below")
        parser.add_argument("--csv", metavar="FILE", help="log to this file")
        parser.add_argument("--tensorboard", metavar="FOLDER", help="log to this folder")
        parser.add_argument("--quiet", action="store_true", help="show no progress bar")
        tasks.add_task_flags(parser)
        _add_option_flags(parser.add_argument_group(f"options of {name}"), name)


def _add_option_flags(group: Any, learner: str) -> None:
    own = [(name, "", None, text) for name, text in OWN_KEYWORDS.items()]
    for name, kind, default, text in [*own, *LEARNERS[learner].describe_options()]:
        group.add_argument(
            f"--{name.replace('_', '-')}",
            action=_Option,
            nargs="*" if "Sequence" in kind else "?" if "bool" in kind else None,
            const=True if "bool" in kind else None,
            metavar="X",
            help=(text if default is None else f"{text} Default: {default}.").replace("%", "%%"),
        )


class _Option(argparse.Action):
    """Gathers the flags that are given into one dict, `given`."""

    def __call__(self, parser: Any, namespace: Any, words: Any, flag: str | None = None) -> None:
        value = value_of(words) if isinstance(words, str) else words
        if isinstance(words, list):
            value = list(map(value_of, words))
            if len(value) == 1 and not isinstance(value[0], int):  # a name, or a whole list
                value = value[0]
        vars(namespace).setdefault("given", {})[self.dest] = value


def agent_of(learner: str, options: Json, task: Task, **more: Any) -> Agent:
    """From options as a file or flags give them."""
    keywords = options | more
    if (path := keywords.get("demonstrations")) is not None:
        keywords["demonstrations"] = Demonstrations.load(str(path))
    return BuiltInAgent._classes[learner](task.make(keywords.pop("n_envs", None)), **keywords)


def _train(learner: str, arguments: argparse.Namespace) -> Report:
    options = read_options(arguments.options) if arguments.options else {}
    task, out = Task.of(arguments.task, arguments), arguments.out.expanduser()
    _core.prepared_path(out, 0)
    run = out.with_name(f"{out.name.removesuffix('.safetensors')}.run.safetensors")
    options |= getattr(arguments, "given", {})
    with agent_of(learner, options, task) as agent:
        shown = options.get("demonstrations")
        agent._notes["command"] = {
            "task": task.name,
            "keywords": task.keywords,
            "demonstrations": shown and zlib.crc32(Path(str(shown)).expanduser().read_bytes()),
        }
        if run.exists() and not arguments.fresh:
            _resume(agent, run, arguments.steps)
        resumed_at, every = agent.steps, max(1, arguments.steps // 100)
        watchers = [
            Checkpoints(run, max(1000, 10 * every)),
            *([CsvLog(arguments.csv, every)] if arguments.csv else []),
            *([TensorBoardLog(arguments.tensorboard, every)] if arguments.tensorboard else []),
        ]
        with agent.checkpoint_on_interrupt(run):
            agent.learn(until=arguments.steps, callback=watchers, progress=not arguments.quiet)
        agent.save(out)
    latest = agent.history[-1].get("return") if agent.history else None
    text = f"Saved {out}, after {agent.steps:,} steps"
    text += f", of which {resumed_at:,} were resumed" * (resumed_at > 0)
    text += "." if latest is None else f". The latest training episodes return {latest:.5g}."
    data = {"steps": agent.steps, "resumed_at": resumed_at, "return": latest}
    return Report(text, {"policy": str(out), "checkpoint": str(run), **data})


def _resume(agent: Agent, run: Path, steps: int) -> None:
    saved = read_run(run).description
    before, now = saved["learner"].get("options", {}), agent.options
    was, wanted = saved.get("python", {}).get("command", {}), agent._notes["command"]
    pairs = {
        "learner": (saved["learner"].get("name"), agent._native.describe()["name"]),
        "task": (was.get("task"), wanted["task"]),
        "--env or --wrap": (was.get("keywords"), wanted["keywords"]),
        "file of demonstrations": (was.get("demonstrations"), wanted["demonstrations"]),
        "seed": (before.get("seed"), now["seed"]),
    }
    remedy = "give another --out, or --fresh to start again"
    for what, (old, new) in pairs.items():
        if old != new:
            raise ValueError(f"'{run}' holds a run with another {what}: {remedy}")
    try:
        agent.restore(run)
    except (ValueError, OSError) as error:
        raise ValueError(f"the run in '{run}' cannot go on ({error}): {remedy}") from error
    described = agent._native.describe()["options"]
    for name in (name for name in before if before[name] != described.get(name)):
        if agent.steps >= steps:
            raise ValueError(f"'{run}' holds a finished run with {name} {before[name]}: {remedy}")
        warn(f"the run goes on with {name} {described.get(name)}, where it had {before[name]}")
