"""Images, wrappers and the callbacks that go with them."""

import logging
from functools import partial

import cv2
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from PIL import Image

import canter
from tiny import Counter, Match, same_weights


def still(image):
    space = spaces.Box(0, 255, image.shape, np.uint8)
    return Match(space, lambda cue: image)


def stripe(cue, shape=(9, 9, 1)):
    image = np.zeros(shape, np.uint8)
    image[3 * cue] = 255
    return image


@pytest.mark.parametrize(
    ("before", "after"),
    [((210, 160), (84, 84)), ((96, 96), (48, 48)), ((240, 256), (84, 84)), ((10, 13), (31, 20))],
)
def test_grey_and_resize_agree_with_opencv(before, after):
    image = np.random.default_rng(0).integers(256, size=(*before, 3), dtype=np.uint8)
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    resize = partial(cv2.resize, dsize=after[::-1], interpolation=cv2.INTER_AREA)
    for options, expected in [
        ({"grey": True}, grey),
        ({"resize": after}, resize(image)),
        ({"grey": True, "resize": after}, resize(grey)),
    ]:
        seen, _ = canter.wrap(still(image), **options).reset()
        assert seen.dtype == np.uint8
        assert np.abs(seen.astype(int) - expected).max() <= 1
        planar, _ = canter.wrap(still(image.transpose(2, 0, 1)), **options).reset()
        assert np.array_equal(planar if planar.ndim == 2 else planar.transpose(1, 2, 0), seen)


def test_a_wrapped_environment_is_a_gymnasium_one_with_the_same_episodes():
    check_env(canter.wrap("kart", frame_stack=2, noop_start=100), skip_render_check=True)
    plain, wrapped = gymnasium.make("CartPole-v1"), canter.wrap("CartPole-v1", frame_skip=2)
    assert np.array_equal(plain.reset(seed=5)[0], wrapped.reset(seed=5)[0])
    plain.step(1)
    seen, reward, *_ = wrapped.step(1)
    assert np.array_equal(seen, plain.step(1)[0])
    assert reward == 2


def test_processes_give_what_one_process_does():
    def transitions(processes):
        envs = canter.make(Counter, 2, wrappers={"frame_stack": 2}, processes=processes)
        episodes = canter.record("random", envs, 2)
        envs.close()
        return [(episode.observations.tolist(), episode.rewards.tolist()) for episode in episodes]

    assert (
        transitions(True)
        == transitions(False)
        == [([[[0], [0]], [[0], [1]], [[1], [2]]], [1] * 3)] * 2
    )


def test_wrong_wrappers_are_refused():
    with pytest.raises(ValueError, match="did you mean 'grey'"):
        canter.make("kart", wrappers={"gray": True})
    with pytest.raises(ValueError, match="VectorEnv"):
        canter.make(gymnasium.make_vec("CartPole-v1", 2), wrappers={"frame_stack": 2})
    with pytest.raises(ValueError, match="processes needs"):
        canter.make(Counter(), processes=True)


def test_an_image_space_picks_convolutions_and_they_learn(tmp_path):
    agent = canter.PPO(lambda: Match(spaces.Box(0, 255, (9, 9, 1), np.uint8), stripe), n_steps=32)
    assert agent.options["conv"] == [[16, 3, 1, 0]]
    assert agent.learn(1500, progress=False).evaluate().mean == 1
    agent.save(tmp_path / "policy")
    assert [canter.load(tmp_path / "policy").act(stripe(cue)) for cue in range(3)] == [0, 1, 2]


@pytest.mark.parametrize("shared", [False, True])
def test_a_dict_mixes_images_and_vectors(shared):
    space = spaces.Dict(view=spaces.Box(0, 255, (9, 9, 1), np.uint8), extra=spaces.Discrete(2))

    def show(cue):  # neither part is enough alone
        return {"view": stripe(cue % 2), "extra": cue // 2}

    agent = canter.PPO(
        lambda: Match(space, show), n_steps=32, learning_rate=3e-3, shared_torso=shared
    )
    assert agent.learn(3000, progress=False).evaluate().mean == 1
    assert {name.split(".")[0] for name in agent.parameters()} == (
        {"actor_critic"} if shared else {"actor", "critic"}
    )


def test_the_nature_network_has_its_published_size():
    image = np.zeros((4, 84, 84), np.uint8)
    sizes = [weights.size for weights in canter.PPO(still(image)).parameters().values()]
    assert sum(sizes) == 1_684_128 + 513 * (3 + 1)


def test_an_image_too_small_for_its_network_is_refused():
    with pytest.raises(ValueError, match="9 by 9.*at least 36 by 36"):
        canter.PPO(still(stripe(0)), preset="nature")
    with pytest.raises(ValueError, match="no image to read"):
        canter.PPO("cartpole", conv="nature")


def test_a_wrapped_pixel_run_resumes_exactly(tmp_path):
    envs = canter.make(
        "kart", 2, wrappers={"resize": (12, 16), "frame_skip": (2, 4), "frame_stack": 2}
    )
    agent = canter.A2C(envs, hidden=[8]).learn(86, progress=False)
    agent.checkpoint(tmp_path / "run")
    resumed = canter.load(tmp_path / "run").learn(86, progress=False)
    assert same_weights(agent.learn(86, progress=False), resumed)


def test_the_best_policy_videos_logs_and_histograms(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    best = canter.KeepBest(tmp_path / "best", 100, episodes=3)
    callbacks = [
        best,
        canter.Videos(tmp_path / "videos", every_episodes=4, max_frames=5),
        canter.TextLog("histograms", tmp_path / "log"),
        canter.TextLog(to=logging.getLogger("run")),
    ]
    agent = canter.A2C("CartPole-v1", n_envs=2, preset="a2c_plain")
    agent.learn(250, progress=False, callback=callbacks)

    assert list(best.scores) == [100, 200, 250]
    assert canter.load(tmp_path / "best").evaluate(3).mean == best.best
    episodes = int(agent.history[-1]["episodes"])
    videos = list((tmp_path / "videos").iterdir())
    assert len(videos) == episodes // 4 > 0
    assert Image.open(videos[0]).size == (600, 400)
    assert len(caplog.records) == episodes
    assert (tmp_path / "log").read_text().count("action_probability") == 25
    counts, edges = agent.histograms["action_probability"]
    assert counts[(edges[:-1] >= 0.3) & (edges[1:] <= 0.71)].sum() == 10


def test_a_better_file_is_not_overwritten_and_wrappers_are_not_lost(tmp_path):
    path = tmp_path / "new/best"
    envs = canter.make("cartpole", wrappers={"reward_scale": 0.5})
    first = canter.KeepBest(path, 10**6)
    canter.PPO(envs).learn(8000, progress=False, callback=first)
    second = canter.KeepBest(path, 10**6)
    canter.PPO(envs, seed=1).learn(8, progress=False, callback=second)
    assert second.scores[envs.steps] < second.best == first.best
    assert canter.load(path, "cartpole").evaluate().mean == first.best
    with pytest.raises(ValueError, match="another kind of policy"):
        canter.PPO(envs, hidden=[4]).learn(8, progress=False, callback=canter.KeepBest(path, 8))
    with pytest.raises(ValueError, match="draws no RGB"):
        canter.PPO(envs).learn(8, progress=False, callback=canter.Videos(tmp_path))


def test_a_background_is_subtracted_on_the_scale_of_the_images_range():
    class Blinks(canter.Env):
        observation_space = spaces.Box(0, 4, (2, 2), np.uint8)
        action_space = spaces.Discrete(1)

        def reset(self, *, seed=None, options=None):
            return np.array([[0, 1], [4, 0]], np.uint8), {}

        def step(self, action):
            return np.array([[1, 0], [4, 0]], np.uint8), 0, False, False, {}

    env = canter.wrap(Blinks(), subtract_background=True)
    env.reset()
    assert env.step(0)[0].tolist() == [[160, 96], [128, 128]]
