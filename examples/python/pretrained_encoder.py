"""Drives the kart by what a pretrained vision model sees. It needs the package transformers.

The model is frozen, so it reads each frame once, however many epochs PPO trains for.
"""

import argparse

import torch
from transformers import AutoModel

import canter

IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
IMAGENET_DEVIATION = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)


class PatchFeatures(torch.nn.Module):
    """A vision transformer's features of every patch, so that the policy knows where things are."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = AutoModel.from_pretrained(name).requires_grad_(False)

    def forward(self, grey: torch.Tensor) -> torch.Tensor:
        pixels = (grey - IMAGENET_MEAN.to(grey)) / IMAGENET_DEVIATION.to(grey)
        tokens = self.model(pixel_values=pixels).last_hidden_state.flatten(1)
        return torch.nn.functional.layer_norm(tokens, tokens.shape[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="facebook/dinov2-small", help="a name, or a folder")
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--episodes", type=int, default=8, help="in the evaluation")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()

    # The model's patches are 14 pixels wide.
    envs = canter.make("kart", 16, wrappers={"noop_start": 100, "resize": [42, 56]})
    agent = canter.PPO(
        envs,
        encoder=PatchFeatures(arguments.model),
        fit_ranges=False,  # the model expects the whole range of a pixel
        hidden=[64],
        learning_rate=1e-4,
        n_steps=32,
        batch_size=128,
        gamma=0.95,
        device=arguments.device,
    )
    episodes = agent.learn(arguments.steps).evaluate(arguments.episodes).episodes
    progress = sum(episode.info["progress"] for episode in episodes) / len(episodes)
    print(f"It drives {progress:.0%} of a lap")


if __name__ == "__main__":
    main()
