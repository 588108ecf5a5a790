"""The check for torch, which the package does not install."""

OLDEST_TORCH = "2.6"


def require_torch(purpose: str) -> None:
    """Imports torch, or says how to get it."""
    remedy = f'pip install "canter[torch]", or pip install "torch>={OLDEST_TORCH}"'
    try:
        import torch
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise ImportError(f"{purpose} needs torch, which is not installed: {remedy}") from None
    if torch.torch_version.TorchVersion(torch.__version__) < OLDEST_TORCH:
        raise ImportError(f"{purpose} needs a newer torch than {torch.__version__}: {remedy}")
