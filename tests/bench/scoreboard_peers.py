"""What the scoreboard sets beside today's defaults."""

import json
import time

import canter

# Of the options that matter to the scoreboard's tasks and the held-out ones, those whose defaults
# have changed since a1871c7. It had no SAC.
FIRST_RELEASE = {
    "PPO": {"preset": "ppo_plain", "fit_ranges": False},
    "A2C": {"preset": "a2c_plain", "fit_ranges": False},
    "DQN": {"preset": "dqn_plain", "fit_ranges": False, "normalize_rewards": False},
}


class StableBaselines:
    """Its learner of that name, at its own defaults, as an agent for `compare` and as its run."""

    def __init__(self, learner, task, seed):
        import stable_baselines3
        import torch

        torch.set_num_threads(1)
        self.model = getattr(stable_baselines3, learner)("MlpPolicy", task, seed=seed, device="cpu")
        self.task, self.envs, self.agent = task, self.model.env, self
        self.history = [{}]

    @property
    def steps(self):
        return self.model.num_timesteps

    def log(self, name, value):
        self.history[-1][name] = value

    def learn(self, steps, progress, callback):
        def on_step(*_):
            if self.steps % callback.every == 0:
                callback.on_interval(self)
            return True

        callback.on_start(self)
        self.model.learn(steps, callback=on_step)
        callback.on_end(self)

    def evaluate(self, episodes, seed=0):
        """On the episodes that an agent of Canter's with this seed is evaluated on."""
        return canter.evaluate(Predicting(self.model), self.task, episodes, seed=seed)

    def close(self):
        self.envs.close()


class Predicting(canter.Policy):
    def __init__(self, model):
        self.model = model

    def act(self, batch, rows, deterministic):
        return self.model.predict(batch.observations(rows), deterministic=deterministic)[0]


def minutes_for(learner, task, steps, folder):
    """What Stable-Baselines3 would take, by a short run that has updates in it.

    Its pace is kept, so that a scoreboard that goes on has the tasks that it began with.
    """
    kept = folder / f"stable-baselines3-{learner}-{task}.json"
    if not kept.exists():
        model = StableBaselines(learner, task, seed=0).model
        start = time.process_time()
        model.learn(1_000 if learner == "SAC" else 4_096)
        kept.write_text(json.dumps((time.process_time() - start) / model.num_timesteps))
    return json.loads(kept.read_text()) * steps / 60
