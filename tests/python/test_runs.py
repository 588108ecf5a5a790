"""Logs, options files, interruptions and notebooks."""

import csv
import json
import resource
import shutil
import signal
import subprocess
import sys

import matplotlib
import nbclient
import nbformat
import pandas
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import canter
from editions import editions
from tiny import Recorder, same_weights

matplotlib.use("agg")
NAMES = ["=SUM(A1)", 'a,"b"\nc', "<script>$^$", "_é"]


class Chatty(Recorder):
    def observe(self, batch):
        return dict.fromkeys(NAMES, 0.25)


def test_the_three_logs_hold_the_reports_and_go_on_after_a_resume(tmp_path):
    def logs():
        return [
            canter.TensorBoardLog(tmp_path / "events", 40),
            canter.CsvLog(tmp_path / "new/log.csv", 40),
            canter.JsonLinesLog(tmp_path / "log.jsonl", 40),
        ]

    agent = canter.A2C("cartpole").learn(200, progress=False, callback=logs())
    table = tmp_path / "new/log.csv"
    table.write_bytes(
        b"\xef\xbb\xbf" + table.read_bytes().replace(b"\n", b"\r\n")
    )  # as Excel saves
    agent.learn(200, progress=False, callback=logs())

    rows, lines = pandas.read_csv(table), pandas.read_json(tmp_path / "log.jsonl", lines=True)
    assert rows["steps"].tolist() == list(range(40, 401, 40))
    assert rows["return"].isna().tolist()[:1] == [True]  # no episode had ended
    same = [name for name in rows if not name.endswith("per_second")]
    pandas.testing.assert_frame_equal(rows[same], lines[same], check_dtype=False)
    assert rows["return"].iloc[-1] == pytest.approx(
        pandas.DataFrame(agent.history)["return"].iloc[-1]
    )

    events = EventAccumulator(str(tmp_path / "events"), {"histograms": 0}).Reload()
    assert [event.step for event in events.Scalars("entropy")] == rows["steps"].tolist()
    assert [event.value for event in events.Scalars("entropy")] == pytest.approx(rows["entropy"])
    assert (
        events.Histograms("actions")[-1].histogram_value.bucket
        == agent.histograms["actions"][0].tolist()
    )


def test_a_histogram_has_the_extremes_and_the_sums_of_its_data(tmp_path):
    agent = canter.A2C("acrobot").learn(
        40, progress=False, callback=canter.TensorBoardLog(tmp_path)
    )
    events = EventAccumulator(str(tmp_path), {"histograms": 0}).Reload()
    actions = events.Histograms("actions")[-1].histogram_value
    _, ones, twos = agent.histograms["actions"][0]
    assert (actions.min, actions.max, actions.num) == (0, 2, 40)
    assert (actions.sum, actions.sum_squares) == (ones + 2 * twos, ones + 4 * twos)
    likelihoods = events.Histograms("action_probability")[-1].histogram_value
    assert 0.32 < likelihoods.min <= likelihoods.sum / 40 <= likelihoods.max < 0.345


def test_names_stay_text(tmp_path):
    agent = canter.Agent(Chatty(), "cartpole")
    agent.learn(8, progress=False, callback=[canter.JsonLinesLog(tmp_path / "log.jsonl")])
    for _ in range(2):
        agent.learn(8, progress=False, callback=canter.CsvLog(tmp_path / "log.csv"))
    with open(tmp_path / "log.csv", newline="") as file:
        header, *rows = csv.reader(file)
    assert header[-4:] == ["'=SUM(A1)", *NAMES[1:]]
    assert [row[-4:] for row in rows] == [["0.25"] * 4] * 2
    assert set(NAMES) <= json.loads((tmp_path / "log.jsonl").read_text()).keys()
    axes = agent.plot(*NAMES)
    axes.figure.canvas.draw()
    assert [text.get_text().strip() for text in axes.get_legend().get_texts()] == NAMES
    assert not hasattr(agent, "_repr_html_")  # so a notebook shows its repr as text


def test_a_log_does_not_spoil_another_file(tmp_path):
    (tmp_path / "prices.csv").write_text("item,price\n")
    with pytest.raises(canter.FileError, match="not a log"):
        canter.A2C("cartpole").learn(
            8, progress=False, callback=canter.CsvLog(tmp_path / "prices.csv")
        )
    assert (tmp_path / "prices.csv").read_text() == "item,price\n"


def test_an_options_file_reads_as_people_save_it(tmp_path):
    path = tmp_path / "options.json"
    path.write_bytes(
        b'\xef\xbb\xbf// mine\r\n{\r\n  "gamma": 0.9, /* low */\r\n  "hidden": [8]\r\n}\r\n'
    )
    assert canter.read_options(path) == {"gamma": 0.9, "hidden": [8]}
    for text, message in [
        ('{"gamma": 1}'.encode("utf-16"), "UTF-16"),
        (b'{"gamma": 1, "gamma": 0}', '"gamma" twice'),
        (b'{\n"gamma": 1,\n}', "line 3"),
        (b"[" * 10**6, "nests"),
        (b"", "not JSON"),
    ]:
        path.write_bytes(text)
        with pytest.raises(canter.FileError, match=message):
            canter.read_options(path)


@editions("ppo_cartpole.cpp")
def test_flags_overrule_a_file_which_overrules_a_preset(example, tmp_path):
    (tmp_path / "options.json").write_text('{"gamma": 0.5, "n_epochs": 2}')
    flags = (
        "--steps 8 --preset rung --options options.json --n-epochs 3 --hidden 4 5 --activation relu"
    )
    subprocess.run([example, *flags.split()], cwd=tmp_path, check=True)
    options = canter.load(tmp_path / "cartpole.safetensors").options
    assert [
        options[name]
        for name in ("batch_size", "learning_rate", "gamma", "n_epochs", "hidden", "activation")
    ] == [64, 5e-5, 0.5, 3, [4, 5], "relu"]

    wrong = subprocess.run([example, "--gamma", "2"], capture_output=True, text=True)
    assert wrong.returncode == 1
    assert "'gamma': it must be from 0 to 1" in wrong.stderr


@pytest.mark.parametrize(
    "name",
    [
        "ppo_cartpole",
        "sharing_modes",
        "own_env",
        "own_loop",
        "rung",
        "dqfd_mountain_car",
        "own_learner",
        "kart",
    ],
)
def test_every_cpp_example_has_help(name, build):
    text = subprocess.run(
        [build / "examples" / name, "--help"], check=True, capture_output=True, text=True
    ).stdout
    assert "--gamma" in text
    assert "--options" in text


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@editions("ppo_cartpole.cpp")
def test_a_signal_leaves_a_checkpoint_that_goes_on_exactly(example, number, tmp_path):
    program = [example, "--steps", "600000"]  # far longer than the bar takes to appear
    own = ["--gamma", ".9", "--hidden", "32", "--learning-rate", "3e-4"]  # the checkpoint has them
    with subprocess.Popen([*program, *own], cwd=tmp_path, stderr=subprocess.PIPE) as process:
        process.stderr.read(1)  # the progress bar has begun
        process.send_signal(number)
        assert process.wait() == 128 + number
    subprocess.run(
        [*program, "--resume", "interrupted.safetensors", "--output", "a"], cwd=tmp_path, check=True
    )
    subprocess.run([*program, *own, "--output", "b"], cwd=tmp_path, check=True)
    assert same_weights(canter.load(tmp_path / "a"), canter.load(tmp_path / "b"))


def test_sigterm_leaves_a_checkpoint_in_python(tmp_path):
    agent = canter.A2C("cartpole")
    with pytest.raises(KeyboardInterrupt), agent.checkpoint_on_interrupt(tmp_path / "run"):
        agent.learn(800, progress=False, callback=lambda run: signal.raise_signal(signal.SIGTERM))
    assert canter.load(tmp_path / "run").steps == 40
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


KILLER = """
import os, random, signal, time, canter
agent = canter.DQN("cartpole", learning_starts=10**9).learn(20_000, progress=False)
agent.checkpoint("run")
random.seed(0)
for _ in range(200):
    if (child := os.fork()) == 0:
        while True:
            agent.checkpoint("run")
    time.sleep(random.uniform(0, 0.02))
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    assert canter.load("run").steps == 20_000
"""


def test_200_kills_during_saving_leave_the_last_checkpoint(tmp_path):
    subprocess.run([sys.executable, "-c", KILLER], cwd=tmp_path, check=True)
    assert list(tmp_path.glob(".*.draft")), "no kill landed in a write"


FILLER = """
import os, pytest, canter
os.chdir("disk")
agent = canter.DQN("cartpole", learning_starts=10**9).learn(40, progress=False)
agent.checkpoint("run")
with pytest.raises(OSError), open("filler", "wb") as filler:
    filler.write(bytes(10**7))
for room in (0, os.path.getsize("run") // 2):
    os.truncate("filler", os.path.getsize("filler") - room)
    with pytest.raises(canter.FileError, match="No space left"):
        agent.learn(40, progress=False).checkpoint("run")
    assert canter.load("run").steps == 40
    assert sorted(os.listdir()) == ["filler", "run"]
"""


def test_a_full_disk_leaves_the_last_checkpoint(tmp_path):
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=2m none disk && exec "$@"'
    on_a_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if not shutil.which("unshare") or subprocess.call([*on_a_small_disk, "true"], cwd=tmp_path):
        pytest.skip("this machine lets no process mount a disk of its own")
    subprocess.run([*on_a_small_disk, sys.executable, "-c", FILLER], cwd=tmp_path, check=True)


def test_a_limit_on_the_size_of_files_leaves_the_last_checkpoint(tmp_path):
    agent = canter.A2C("cartpole").learn(40, progress=False)
    agent.checkpoint(tmp_path / "run")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(canter.FileError, match="cannot write"):
            agent.learn(40, progress=False).checkpoint(tmp_path / "run")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert canter.load(tmp_path / "run").steps == 40
    assert len(list(tmp_path.iterdir())) == 1


RUNS = {
    "recurrent": lambda: canter.PPO(
        "acrobot", memory="lstm", memory_size=8, n_steps=16, n_epochs=1
    ),
    "before grouping": lambda: canter.A2C(
        canter.make("spread", sizes=[2, 1]), sharing="selective", sharing_warmup=300, sharing_k=2
    ),
    "after grouping": lambda: canter.PPO(
        canter.make("spread", sizes=[2, 1]),
        sharing="selective",
        sharing_warmup=100,
        sharing_k=2,
        n_steps=16,
    ),
    "pool": lambda: canter.PPO(
        canter.make("rung", encoding="compact"),
        hidden=[8],
        n_steps=16,
        pool_size=2,
        pool_interval=50,
    ),
    "dqn": lambda: canter.DQN("cartpole", learning_starts=0, batch_size=8, buffer_size=100),
    "prioritised dqfd": lambda: canter.DQfD(
        "acrobot",
        demonstrations=canter.Demonstrations.record("acrobot", "random", 1),
        prioritized=True,
        pretrain_updates=9,
        batch_size=8,
    ),
}


def test_every_kind_of_run_goes_on_exactly_in_a_new_process(tmp_path):
    agents = {name: make().learn(216, progress=False) for name, make in RUNS.items()}
    for name, agent in agents.items():
        agent.checkpoint(tmp_path / name)
    script = "import canter, os\nfor x in os.listdir(): canter.load(x).learn(216).save(x)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    for name, make in RUNS.items():
        assert same_weights(canter.load(tmp_path / name), make().learn(432, progress=False)), name


@editions(*(f"notebooks/{name}.ipynb" for name in ["kart", "dqfd", "sac", "sharing", "rung"]))
def test_the_notebooks_run(example, tmp_path, monkeypatch):
    monkeypatch.setenv("CANTER_NOTEBOOK_SIZE", "0.02")
    notebook = nbformat.read(example, 4)
    nbclient.execute(notebook, cwd=str(tmp_path))
    last = notebook.cells[-1].outputs[-1].data["text/html"]
    assert "image/gif" in last or "<table" in last
