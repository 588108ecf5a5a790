"""`canter check` and `canter compare`."""

import argparse
import re
from functools import partial
from pathlib import Path
from typing import Any

from canter import _core
from canter._agent.built_in import read_options
from canter._command import tasks
from canter._command.parser import Report, add_command, count, keywords_of
from canter._command.tasks import Task
from canter._command.training import LEARNER_WORDS, agent_of
from canter._common.errors import warn
from canter._envs.own_env import check_env
from canter._envs.source import is_task, one_from, source_of
from canter._experiments.compare import compare
from canter._play.evaluation import evaluate
from canter._spaces import Json


def add_commands(commands: Any) -> None:
    check = add_command(commands, "check", _check)
    check.add_argument("task", metavar="TASK", help=tasks.HELP)
    check.add_argument(
        "--steps", type=count, default=1000, metavar="N", help="%(default)s by default"
    )
    tasks.add_task_flags(check, wrappers=False)

    parser = add_command(commands, "compare", _compare)
    parser.add_argument("tasks", nargs="+", metavar="TASK", help=tasks.HELP)
    parser.add_argument(
        "--setting",
        action="append",
        required=True,
        help='a learner and its options, as in "ppo gamma=0.9" or "ppo options=FILE". Give it '
        "several times: the first is the baseline",
    )
    parser.add_argument("--steps", type=count, required=True, metavar="N", help="in each run")
    parser.add_argument(
        "--seeds", type=count, default=5, metavar="N", help="%(default)s by default"
    )
    parser.add_argument(
        "--episodes", type=count, metavar="N", help="to evaluate on, by default 100"
    )
    parser.add_argument(
        "--jobs", type=count, metavar="N", help="runs at once, by default one a core"
    )
    parser.add_argument("--folder", default="comparisons", help="for finished runs (%(default)s)")
    parser.add_argument("--csv", metavar="FILE", help="write the table here too")
    parser.add_argument("--plot", metavar="FILE", help="draw the curves here; it needs matplotlib")
    parser.add_argument("--quiet", action="store_true", help="show no progress bar")
    tasks.add_task_flags(parser)


def _check(arguments: argparse.Namespace) -> Report:
    """Plays an environment at random, and names the first thing that is wrong with it."""
    task = Task.of(arguments.task, arguments)
    if is_task(maker := task.maker()):
        evaluate("random", task.make(), 1)
        return Report(f"{task.name} is a bundled task, and plays an episode.", {"fault": None})
    env = one_from(source_of(maker, task.keywords))
    try:
        check_env(env, arguments.steps)
    except (ValueError, TypeError) as fault:
        if tasks.is_from_own_code(fault):
            raise
        return Report(f"{task.name} has a fault: {fault}", {"fault": str(fault)}, has_failed=True)
    return Report(f"{task.name} passes, over {arguments.steps:,} steps.", {"fault": None})


def _compare(arguments: argparse.Namespace) -> Report:
    """Trains several settings from several seeds, and says which is better."""
    for words in (arguments.tasks, arguments.setting):
        for word in (x for x in words if words.count(x) > 1):
            raise ValueError(f"'{word}' is given twice")
    chosen = [Task.of(name, arguments) for name in arguments.tasks]
    settings = {text: partial(agent_of, *_setting(text)) for text in arguments.setting}
    for make in settings.values():  # mistakes come out here, once
        for task in chosen:
            make(task).close()
    for path in filter(None, (arguments.csv, arguments.plot)):
        _core.prepared_path(path, 0)
    if arguments.plot:
        from matplotlib.backend_bases import FigureCanvasBase

        kinds = [f".{kind}" for kind in FigureCanvasBase.get_supported_filetypes()]
        if (kind := Path(arguments.plot).suffix.lower()) not in kinds:
            _core.fail_unknown("kind of picture", kind, kinds)
    result = compare(
        settings,
        arguments.steps,
        arguments.seeds,
        tasks={task.name: task for task in chosen},
        episodes=arguments.episodes,
        folder=arguments.folder,
        jobs=arguments.jobs,
        progress=not arguments.quiet,
    )
    table = result.table()
    if arguments.csv:
        table.to_csv(arguments.csv)
    if arguments.plot and any("return" in x for trial in result.trials for x in trial.history):
        result.plot().savefig(Path(arguments.plot).expanduser())
    elif arguments.plot:
        warn("no episode of training has ended, so there is nothing to plot")
    trials = [
        {name: getattr(trial, name) for name in ("setting", "task", "seed", "score", "error")}
        | {"policy": trial.policy and str(trial.policy)}
        for trial in result.trials
    ]
    return Report(str(table), {"table": table, "trials": trials}, has_failed=bool(result.failures))


def _setting(text: str) -> tuple[str, Json]:
    name, *words = re.split(r"\s+(?=[\w-]+=)", text.strip())
    if name.lower() not in LEARNER_WORDS:
        _core.fail_unknown("learner", name, list(LEARNER_WORDS))
    options = keywords_of(words)
    options = (read_options(str(options.pop("options"))) if "options" in options else {}) | options
    if "seed" in options:
        raise ValueError(f"the setting '{text}' has a seed, but --seeds gives those")
    return LEARNER_WORDS[name.lower()], options
