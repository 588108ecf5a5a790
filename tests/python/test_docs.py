"""The docs' samples and the examples run, and what is generated is current."""

import os
import re
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from PIL import Image

import canter

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def samples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize("page", [p for p in PAGES if samples(p, "python")], ids=lambda p: p.name)
def test_python_samples(page, tmp_path):
    """A page's samples are one program."""
    run(sys.executable, "-c", "\n".join(samples(page, "python")), cwd=tmp_path)


def test_cpp_samples(build, tmp_path):
    """One program holds them all, each in a namespace, since compiling is the slow part."""
    includes, bodies, calls = set(), [], []
    for i, code in enumerate(code for page in PAGES for code in samples(page, "cpp")):
        includes.update(re.findall(r"^#include .*$", code, re.MULTILINE))
        body = re.sub(r"^#include .*$", "", code, flags=re.MULTILINE)
        assert "int main()" in body
        bodies.append(f"namespace sample{i} {{ {body.replace('int main()', 'void run()')} }}")
        calls.append(f"sample{i}::run();")
    (tmp_path / "samples.cpp").write_text(
        "\n".join([*sorted(includes), *bodies, "int main() {", *calls, "}"])
    )
    eigen = Path(sys.prefix, "include/eigen3")
    flags = ["-std=c++20", "-O1", f"-I{ROOT / 'lib/include'}", f"-I{eigen}"]
    libraries = [build / "lib/libcanter_core.a", "-lfmt", "-lhwy", "-pthread"]
    run(os.environ.get("CXX", "c++"), *flags, "samples.cpp", *libraries, cwd=tmp_path)
    run("./a.out", cwd=tmp_path)


def test_links_lead_somewhere():
    for page in PAGES:
        prose = "".join(page.read_text().split("```")[::2])
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, f"{page.name}: {target}#{anchor}"


def test_generated_files_are_current():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["generated"]().items():
        assert path.read_text() == text, "run ./dev python docs/generate.py"


def test_the_demo_trains_cartpole_and_python_opens_its_policy(build, tmp_path):
    assert "episodes: 500.0" in run(build / "examples/ppo_cartpole", cwd=tmp_path)
    assert canter.load(tmp_path / "cartpole.safetensors", "CartPole-v1").evaluate(5).mean == 500


def test_the_other_cpp_examples_learn(build, tmp_path):
    moves = re.search(r"100% .* in ([\d.]+) moves", run(build / "examples/own_env", cwd=tmp_path))
    assert float(moves[1]) < 7
    errors = re.findall(r"off by ([\d.]+)", run(build / "examples/own_loop", cwd=tmp_path))
    assert float(errors[-1]) < 0.4 < float(errors[0])


def test_the_sharing_example_tells_the_groups_apart(build, tmp_path):
    flags = ["--sizes", "2", "2", "--steps", "200000", "--sharing-warmup", "30000"]
    output = run(build / "examples/sharing_modes", *flags, cwd=tmp_path)
    returns = {name: int(mean) for name, mean in re.findall(r'"(\S+)" +return +(\S+)', output)}
    assert output.endswith("groups [0, 0, 1, 1]\n")
    assert returns["selective"] > returns["full"] + 30


def test_the_foraging_example_learns(tmp_path):
    def gathered(steps):
        flags = ["--env", "Foraging-5x5-2p-1f-v3", "--steps", steps, "--central-critic"]
        output = run(sys.executable, ROOT / "examples/python/foraging.py", *flags, cwd=tmp_path)
        return int(re.search(r"gathers (\d+)%", output)[1])

    assert gathered("50000") > gathered("1") + 20


def test_the_python_learner_learns(tmp_path):
    output = run(sys.executable, ROOT / "examples/python/own_learner.py", cwd=tmp_path)
    assert "Reached the goal in 100%" in output


def test_the_rung_example_rates_its_versions_and_asks_again_after_a_wrong_entry(build, tmp_path):
    program = build / "examples/rung"
    output = run(program, "--steps", "600000", "--games", "1000", cwd=tmp_path)
    rates = [float(rate) for rate in re.findall(r"wins ([\d.]+)%", output)]
    assert len(rates) == 4
    assert rates[-1] > 58

    ranks = [*map(str, range(2, 11)), *"jqka"]
    everything = ["", "pass", *"cdhs", *(f" {rank}{suit}\r" for rank in ranks for suit in "cdhs")]
    play = partial(subprocess.run, cwd=tmp_path, capture_output=True, text=True)
    hand = play([program, "--load", "v4", "--play"], input="\n".join(everything * 15))
    assert "That is not one of them" in hand.stdout
    assert re.search("Your team (wins|loses)", hand.stdout)
    assert "input ended" in play([program, "--load", "v4", "--play"], input="x").stderr
    assert "v1, v2, v3, v4" in play([program, "--load", "v9"]).stderr


def test_the_connect_four_example_improves_on_random_play(tmp_path):
    flags = ["--steps", "40000", "--games", "50"]
    output = run(sys.executable, ROOT / "examples/python/connect_four.py", *flags, cwd=tmp_path)
    elo = {name: int(rating) for name, rating in re.findall(r"(\w+): Elo (\S+)", output)}
    assert elo["v4"] > elo["random"]


def test_the_kart_example_keeps_films_and_goes_on(build, tmp_path):
    flags = ["--steps", "3200", "--episodes", "2", "--video-interval", "5", "--log-file", "log"]
    assert "of 2 laps" in run(build / "examples/kart", *flags, cwd=tmp_path)
    assert Image.open(next(tmp_path.glob("kart/*.gif"))).n_frames > 10
    assert "episode, return" in (tmp_path / "log").read_text()
    again = ["--steps", "32", "--episodes", "1", "--resume", "kart/best.safetensors", "--watch"]
    assert "▀" in run(build / "examples/kart", *again, cwd=tmp_path)


def test_the_cpp_learner_learns(build, tmp_path):
    assert int(run(build / "examples/own_learner", cwd=tmp_path).split()[-1]) > 150


@pytest.mark.parametrize(
    ("script", "flags", "result"),
    [
        ("car_racing.py", "--steps 256 --cars 2 --episodes 1 --max-steps 20", "scores"),
        ("atari.py", "--game Breakout --steps 1024 --episodes 1", "Scores: "),
    ],
)
def test_the_python_pixel_examples_run(script, flags, result, tmp_path):
    assert result in run(
        sys.executable, ROOT / "examples/python" / script, *flags.split(), cwd=tmp_path
    )
    assert canter.load(next(tmp_path.rglob("*.safetensors"))).options["conv"]


def test_the_dqfd_example_reaches_the_goal(build, tmp_path):
    def after(*flags):
        output = run(build / "examples/dqfd_mountain_car", "--steps", "4000", *flags, cwd=tmp_path)
        return int(output.split()[-1])

    assert after() > -150 > after("--demonstrations", "0")


def test_the_mario_example_finds_a_way_to_the_flag_and_trains_on_it(tmp_path):
    flags = [
        "--traces",
        "1",
        "--pretrain-updates",
        "10",
        "--steps",
        "20",
        "--episodes",
        "1",
        "--shaping",
    ]
    output = run(sys.executable, ROOT / "examples/python/mario.py", *flags, cwd=tmp_path)
    assert "reaches the flag in" in output
    way = canter.Demonstrations.load(tmp_path / "mario/1-1-1-shaped.safetensors")
    assert way[-1].terminated
    assert sum(way.returns) > 28  # the level is some 3,100 pixels long, less the slips
