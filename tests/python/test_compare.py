"""canter.compare, and its statistics."""

import csv
import math
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import nbclient
import nbformat
import numpy as np
import pytest

import canter
from canter._experiments.fingerprint import fingerprint

SETTINGS = {
    "slow": lambda seed: canter.A2C("cartpole", learning_rate=1e-7, seed=seed),
    "usual": lambda seed: canter.PPO("cartpole", n_steps=32, seed=seed),
}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def here():
    """An executor that saves each trial the start of a process."""
    with ThreadPoolExecutor(1) as executor:
        yield executor


def scores_of(comparison):
    return [(trial.setting, trial.seed, trial.score) for trial in comparison.trials]


def comparison_of(scores, references=None):
    """From {setting: {task: scores}}."""
    trials = [
        canter.Trial(setting=setting, task=task, seed=seed, score=float(score), seconds=1.0)
        for setting, tasks in scores.items()
        for task, runs in tasks.items()
        for seed, score in enumerate(runs)
    ]
    return canter.Comparison(trials, references)


def test_it_gives_the_numbers_of_one_run_after_another_here_and_on_a_cluster():
    from distributed import Client

    expected = [
        (label, seed, make(seed).learn(5_000, progress=False).evaluate(100).mean)
        for seed in range(2)
        for label, make in SETTINGS.items()
    ]
    result = canter.compare(SETTINGS, 5_000, seeds=2)
    assert scores_of(result) == expected
    assert result.improvement("usual", over="slow").value == 1
    assert canter.load(result.trials[1].policy).evaluate(100).mean == expected[1][2]

    with Client(n_workers=1, threads_per_worker=1, dashboard_address=None) as client:
        elsewhere = canter.compare(SETTINGS, 5_000, 2, client.get_executor(), folder=None)
    assert scores_of(elsewhere) == expected


STOPPED = """
import canter

def make(seed):
    with open("started", "a") as file:
        print(seed, file=file)
    return canter.A2C("cartpole", seed=seed)

print(canter.compare({"A2C": make}, 20_000, seeds=4, jobs=1).scores("A2C").size)
"""


def test_a_comparison_that_was_killed_repeats_no_finished_run(tmp_path):
    first = subprocess.Popen([sys.executable, "-c", STOPPED])
    while len(list(tmp_path.glob("comparisons/*.json"))) < 2:
        assert first.poll() is None
        time.sleep(0.005)
    first.kill()
    first.wait()
    finished = {file.stem[-1] for file in tmp_path.glob("comparisons/*.json")}
    edited = f"# A comment moves every line.\n{STOPPED}"
    assert subprocess.check_output([sys.executable, "-c", edited], text=True) == "4\n"
    started = (tmp_path / "started").read_text().split()
    assert len(finished) < 4
    assert [started.count(seed) for seed in finished] == [1] * len(finished)


def test_a_run_that_fails_or_crashes_costs_no_other_and_is_tried_again(tmp_path):
    def make(seed):
        if seed == 1 and not os.path.exists("mended"):
            raise RuntimeError("no licence")
        if seed == 2 and not os.path.exists("mended"):
            os.kill(os.getpid(), signal.SIGKILL)
        return canter.A2C("cartpole", seed=seed)

    with pytest.warns(canter.TrainingWarning, match="1 of the runs of 'A2C' failed") as caught:
        result = canter.compare({"A2C": make}, 100, seeds=3, episodes=2)
    assert "no licence" in str(caught[0].message)
    assert [trial.seed for trial in result.failures] == [1, 2]
    assert "in make" in result.failures[0].error
    assert (result.table()[0]["runs"], result.table()[0]["failed"]) == (1, 2)

    (tmp_path / "mended").touch()
    again = canter.compare({"A2C": make}, 100, seeds=3, episodes=2)
    assert not again.failures
    assert again.trials[0] == result.trials[0]


def test_a_change_to_a_module_of_ones_own_is_never_missed(tmp_path, monkeypatch):
    def make(seed):
        return canter.A2C("cartpole", seed=seed)

    def compared():
        return canter.compare({"A2C": make}, 40, 1, score=lambda _: shop.price()).trials[0]

    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "shop.py").write_text("TAX = 1\ndef price(): return TAX + __import__('list').COST")
    (tmp_path / "list.py").write_text("COST = 10")
    shop = __import__("shop")
    first = compared()
    assert (first.score, compared()) == (11, first)
    (tmp_path / "list.py").write_text("COST = 200")
    assert compared().score == 201
    shop.TAX = 5
    with pytest.warns(canter.TrainingWarning, match="shop.TAX is 5 here, but was 1 where it ran"):
        compared()


def test_the_runs_warnings_and_a_forgotten_seed_are_told_each_time():
    for _ in range(2):
        with pytest.warns(canter.TrainingWarning) as caught:
            canter.compare({"lazy": lambda seed: canter.PPO("cartpole")}, 8, 2, episodes=1)
        short, alike = (str(warning.message) for warning in caught)
        assert "in 2 of the runs of 'lazy': nothing has been learned" in short
        assert "have the same seed" in alike


def test_a_damaged_result_is_run_again(tmp_path, here):
    before = canter.compare(SETTINGS, 512, 1, here, episodes=2)
    for file, text in zip(tmp_path.glob("comparisons/*.json"), ["", "[1]"], strict=True):
        file.write_text(text)
    assert scores_of(canter.compare(SETTINGS, 512, 1, here, episodes=2)) == scores_of(before)


def test_a_notebooks_own_environments_reach_the_runs(tmp_path):
    cell = """
import canter, gymnasium
class Coin(canter.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None): return 0, {}
    def step(self, action): return 0, PRIZE * action, True, False, {}
gymnasium.register("Coin-v0", Coin)
def compared():
    tasks = {"class": Coin, "id": "Coin-v0"}
    settings = {"A2C": lambda task, seed: canter.A2C(task, seed=seed)}
    return canter.compare(settings, 800, 1, tasks=tasks)
"""
    cells = [cell, "PRIZE = 3", "compared()", "PRIZE = 5", "compared().scores('A2C', 'id').item()"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.execute(notebook, cwd=tmp_path)
    assert notebook.cells[2].outputs[-1].data["text/html"].count(" 3</td>") == 2
    assert notebook.cells[4].outputs[-1].data["text/plain"] == "5.0"


def test_a_fingerprint_follows_code_and_data_and_nothing_else():
    def of(source):
        exec(source, names := {"__name__": "__main__"})
        return fingerprint(names["f"])

    source = "rates = {0.1, 'a'}\ndef g(): return rates\nf = lambda seed: g()"
    assert of(source) == of(f"\n\nunused = 1\n{source}")
    changes = [("0.1", "0.2"), ("return rates", "return [rates]"), ("seed:", "seed=1:")]
    assert len({of(source), *(of(source.replace(*change)) for change in changes)}) == 4


def test_tasks_are_pooled_by_their_references(here):
    steps, references = {"cartpole": 256, "acrobot": 512}, {"cartpole": (0, 2), "acrobot": (0, 4)}
    result = canter.compare(
        {"PPO": partial(canter.PPO, n_steps=16)},
        steps,
        [3, 7],
        here,
        tasks=list(steps),
        references=references,
        score=lambda agent: agent.steps + agent.options["seed"],
    )
    assert result.scores("PPO", "acrobot").tolist() == [515, 519]
    assert result.iqm("PPO").value == (259 / 2 + 519 / 4) / 2
    assert [row["task"] for row in result.table()] == ["cartpole", "acrobot", "all tasks"]
    assert [axes.get_title() for axes in result.plot("entropy").axes] == list(steps)


def test_the_statistics_are_rliables():
    """The expected numbers are rliable 1.2.0's, on the same scores."""
    x, y = np.random.default_rng(0).normal([[[1.0]], [[0.6]]], 0.5, (2, 3, 8)).round(1)
    sides = {"x": dict(zip("abc", x, strict=True)), "y": dict(zip("abc", y, strict=True))}
    result = comparison_of(sides, dict.fromkeys("abc", (0, 1)))
    for estimate, expected in [
        (result.iqm("x"), (0.933333, 0.8, 1.091667)),
        (result.improvement("x", "y"), (0.614583, 0.473958, 0.752604)),
    ]:
        assert estimate.value == pytest.approx(expected[0], abs=1e-6)
        assert estimate[1:] == pytest.approx(expected[1:], abs=0.01)


def test_one_seed_has_no_interval():
    value, *interval = comparison_of({"x": {None: [3]}}).iqm("x")
    assert value == 3
    assert all(map(math.isnan, interval))


@pytest.mark.parametrize(("seeds", "is_warned"), [(1, False), (2, True), (4, True), (5, False)])
def test_a_table_says_when_its_intervals_are_too_narrow(seeds, is_warned):
    result = comparison_of({"x": {None: range(seeds)}, "y": {None: range(9, 14)}})
    for text in (repr(result), result._repr_html_()):
        assert ("too narrow" in text) == is_warned


def test_a_label_stays_text(tmp_path):
    labels = ["=1+1", "<b>bold</b>", "$\\nonsense$", "_private", "1e-3", 'a,"b"']
    history = [{"steps": 0.0, "return": 0.0}, {"steps": 9.0, "return": 1.0}]
    result = canter.Comparison(
        [canter.Trial(setting=x, task=None, seed=0, score=-1.0, history=history) for x in labels]
    )
    assert all(label in repr(result) for label in labels)
    assert "&lt;b&gt;bold" in result._repr_html_()
    assert "<b>" not in result._repr_html_()
    result.table().to_csv(tmp_path / "table.csv")
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    assert [row["setting"] for row in rows] == ["'=1+1", *labels[1:]]
    assert rows[0]["iqm"] == "-1.0"
    figure = result.plot()
    figure.savefig(tmp_path / "curves.png")
    assert [x.get_text().strip() for x in figure.axes[0].get_legend().get_texts()] == labels


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"settings": {}}, "no setting"),
        ({"settings": {"made": 3}}, "dict of functions"),
        ({"settings": {"none": lambda: 0}}, "must take the seed"),
        ({"settings": {rate: lambda seed: 0 for rate in (1, 2)}}, "'1' and '2' are the same"),
        ({"settings": {"a\nb": lambda seed: 0}}, "one line"),
        ({"seeds": 0}, "seeds must be"),
        ({"seeds": [1, 1]}, "seeds must be"),
        ({"seeds": 10**9}, "at most 100,000"),
        ({"steps": -1}, "steps"),
        ({"steps": {"cartpole": 1}}, "needs `tasks`"),
        ({"tasks": ["cartpole"]}, "must take the task and the seed"),
        ({"tasks": ["cartpole"], "steps": {"cartpol": 1}}, "did you mean 'cartpole'"),
        ({"tasks": ["cartpole"], "references": {"cartpole": (1, 1)}}, "must rise"),
        ({"callback": canter.TextLog()}, "the callback cannot be sent"),
        ({"jobs": 0}, "jobs must be"),
        ({"score": len, "episodes": 3}, "not both"),
    ],
)
def test_a_mistake_is_named_before_any_run(arguments, message, tmp_path):
    with pytest.raises((ValueError, TypeError), match=message):
        canter.compare(**{"settings": SETTINGS, "steps": 100} | arguments)
    assert not list(tmp_path.iterdir())


def test_a_kept_run_of_format_1_is_read(tmp_path, here):
    canter.compare({"usual": SETTINGS["usual"]}, 256, 1, here, episodes=1)
    (file,) = tmp_path.glob("comparisons/*.json")
    file.write_text(
        '{"format": 1, "data": {"score": 7, "seconds": 2, "history": [], "own_seed": 0},'
        ' "warnings": [], "checksums": {}, "constants": {}}'
    )
    (trial,) = canter.compare({"usual": SETTINGS["usual"]}, 256, 1, here, episodes=1).trials
    assert (trial.score, trial.seconds) == (7, 2)
