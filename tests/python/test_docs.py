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
from editions import RELEASED, ROOT, editions
from pages import samples, write_files_of

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def commands_of(page):
    return [code for code in samples(page, "sh") if code.startswith(("canter ", "c++ "))]


def pages_with_samples():
    """One that was released and has since changed runs too."""
    pages = [*PAGES, *sorted(RELEASED.glob("docs/*.md"))]
    distinct = {(*samples(page, "python"), *commands_of(page)): page for page in reversed(pages)}
    return [pytest.param(x, id=str(x.relative_to(ROOT))) for code, x in distinct.items() if code]


@pytest.mark.parametrize("page", pages_with_samples())
def test_python_samples_and_commands(page, tmp_path):
    """A page's Python is one program."""
    write_files_of(page, tmp_path)
    run(sys.executable, "-c", "\n".join(samples(page, "python")), cwd=tmp_path)
    script = ['canter() { "$0" -m canter "$@"; }', *commands_of(page)]
    run("bash", "-ec", "\n".join(script), sys.executable, cwd=tmp_path)


def test_cpp_samples(build, tmp_path):
    """One program holds them all, each in a namespace, since compiling is the slow part."""
    includes, bodies, calls = set(), [], []
    pages = [*PAGES, *sorted(RELEASED.glob("docs/*.md"))]
    for i, code in enumerate(dict.fromkeys(x for page in pages for x in samples(page, "cpp"))):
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


def test_c_samples(build, tmp_path):
    (code,) = (x for page in PAGES for x in samples(page, "c"))
    (tmp_path / "sample.c").write_text(code)
    flags = ["-std=c99", f"-I{ROOT}/lib/include", f"-L{build}/lib", f"-Wl,-rpath,{build}/lib"]
    run(os.environ.get("CC", "cc"), *flags, "sample.c", "-lcanter", cwd=tmp_path)
    run("./a.out", cwd=tmp_path)
    assert [canter.load(tmp_path / "heater.safetensors").act([x]) for x in (15, 25)] == [1, 0]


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


def test_the_manual_builds_with_an_entry_for_every_public_name(tmp_path):
    run("mkdocs", "build", "--strict", "--quiet", "--site-dir", tmp_path, cwd=ROOT)
    python = (tmp_path / "python-api.html").read_text()
    methods = [f"Agent.{name}" for name in dir(canter.Agent) if not name.startswith("_")]
    assert [x for x in [*canter.__all__, *methods] if f'id="canter.{x}"' not in python] == []

    cpp = "".join(x.read_text() for x in tmp_path.glob("cpp-api/search/all_*.js")).lower()
    table = re.search(r"## What stays.*\|\n", (ROOT / "docs/cpp.md").read_text(), re.DOTALL)[0]
    assert [x for x in re.findall(r"`(\w+)`", table) if f"['{x.lower()}'," not in cpp] == []
    assert "canter_create" in (tmp_path / "source/lib/include/canter/canter.h.html").read_text()


def test_generated_files_are_current():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["generated"]().items():
        assert path.read_text() == text, "run ./dev python docs/generate.py"


@editions("ppo_cartpole.cpp")
def test_the_demo_trains_cartpole_and_python_opens_its_policy(example, tmp_path):
    assert "episodes: 500.0" in run(example, cwd=tmp_path)
    assert canter.load(tmp_path / "cartpole.safetensors", "CartPole-v1").evaluate(5).mean == 500


@editions("own_env.cpp")
def test_an_environment_of_ones_own_is_learned(example, tmp_path):
    moves = re.search(r"100% .* in ([\d.]+) moves", run(example, cwd=tmp_path))
    assert float(moves[1]) < 7


@editions("own_loop.cpp")
def test_a_loop_of_ones_own_learns(example, tmp_path):
    errors = re.findall(r"off by ([\d.]+)", run(example, cwd=tmp_path))
    assert float(errors[-1]) < 0.4 < float(errors[0])


@editions("sharing_modes.cpp")
def test_the_sharing_example_tells_the_groups_apart(example, tmp_path):
    flags = ["--sizes", "2", "2", "--steps", "200000", "--sharing-warmup", "30000"]
    output = run(example, *flags, cwd=tmp_path)
    returns = {name: int(mean) for name, mean in re.findall(r'"(\S+)" +return +(\S+)', output)}
    assert output.endswith("groups [0, 0, 1, 1]\n")
    assert returns["selective"] > returns["full"] + 30


@editions("python/foraging.py")
def test_the_foraging_example_learns(example, tmp_path):
    def gathered(steps):
        flags = ["--env", "Foraging-5x5-2p-1f-v3", "--steps", steps, "--central-critic"]
        output = run(sys.executable, example, *flags, cwd=tmp_path)
        return int(re.search(r"gathers (\d+)%", output)[1])

    assert gathered("50000") > gathered("1") + 20


@editions("python/own_learner.py")
def test_the_python_learner_learns(example, tmp_path):
    output = run(sys.executable, example, cwd=tmp_path)
    assert "Reached the goal in 100%" in output


@editions("rung.cpp")
def test_the_rung_example_rates_its_versions_and_asks_again_after_a_wrong_entry(example, tmp_path):
    program = example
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


@editions("python/connect_four.py")
def test_the_connect_four_example_improves_on_random_play(example, tmp_path):
    flags = ["--steps", "40000", "--games", "50"]
    output = run(sys.executable, example, *flags, cwd=tmp_path)
    elo = {name: int(rating) for name, rating in re.findall(r"(\w+): Elo (\S+)", output)}
    assert elo["v4"] > elo["random"]


@editions("kart.cpp")
def test_the_kart_example_keeps_films_and_goes_on(example, tmp_path):
    flags = ["--steps", "3200", "--episodes", "2", "--video-interval", "5", "--log-file", "log"]
    assert "of 2 laps" in run(example, *flags, cwd=tmp_path)
    assert Image.open(next(tmp_path.glob("kart/*.gif"))).n_frames > 10
    assert "episode, return" in (tmp_path / "log").read_text()
    again = ["--steps", "32", "--episodes", "1", "--resume", "kart/best.safetensors", "--watch"]
    assert "▀" in run(example, *again, cwd=tmp_path)


@editions("own_learner.cpp")
def test_the_cpp_learner_learns(example, tmp_path):
    assert int(run(example, cwd=tmp_path).split()[-1]) > 150


@editions("python/car_racing.py", "python/atari.py")
def test_the_python_pixel_examples_run(example, tmp_path):
    flags, result = {
        "car_racing": ("--steps 256 --cars 2 --episodes 1 --max-steps 20", "scores"),
        "atari": ("--game Breakout --steps 1024 --episodes 1", "Scores: "),
    }[example.stem]
    assert result in run(sys.executable, example, *flags.split(), cwd=tmp_path)
    assert canter.load(next(tmp_path.rglob("*.safetensors"))).options["conv"]


@editions("dqfd_mountain_car.cpp")
def test_the_dqfd_example_reaches_the_goal(example, tmp_path):
    def after(*flags):
        output = run(example, "--steps", "4000", *flags, cwd=tmp_path)
        return int(output.split()[-1])

    assert after() > -150 > after("--demonstrations", "0")


@editions("sac_reacher.cpp")
def test_the_arm_learns_to_reach(example, tmp_path):
    output = run(example, "--steps", "12000", cwd=tmp_path)
    assert int(re.search(r"for (\d+) of 30", output)[1]) > 12


@editions("python/mario.py")
def test_the_mario_example_finds_a_way_to_the_flag_and_trains_on_it(example, tmp_path):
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
    output = run(sys.executable, example, *flags, cwd=tmp_path)
    assert "reaches the flag in" in output
    way = canter.Demonstrations.load(tmp_path / "mario/1-1-1-shaped.safetensors")
    assert way[-1].terminated
    assert sum(way.returns) > 28  # the level is some 3,100 pixels long

    if not Path(example).is_relative_to(RELEASED):
        again = run(sys.executable, example, *flags, "--resume", cwd=tmp_path)
        assert "Searching" not in again
        assert again.splitlines()[-1] == output.splitlines()[-1]
        assert "of level 1-1, not 4-1" in mario_refusal("--resume --level 4-1", tmp_path)


def mario_refusal(flags, folder):
    command = [sys.executable, ROOT / "examples/python/mario.py", *flags.split()]
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert ended.returncode == 2
    return ended.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--resume", "no file mario/run.safetensors"),
        ("--convolutions-from other", "no file other"),
        ("--episodes 0", "--episodes must be at least 1"),
        ("--level 9-9", "invalid choice: '9-9'"),
    ],
)
def test_the_mario_example_refuses_bad_flags_before_it_searches(flags, cause, tmp_path):
    assert cause in mario_refusal(flags, tmp_path)
    assert not list(tmp_path.iterdir())
