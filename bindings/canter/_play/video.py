"""An episode's pictures as a GIF. Pillow is imported only here."""

import base64
import io
import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


@dataclass(frozen=True, eq=False)
class Video:
    """It plays where a notebook shows it."""

    frames: np.ndarray = field(repr=False)
    """uint8 [frames, height, width, 3]."""
    fps: float = 30

    def gif(self) -> bytes:
        """The file's bytes."""
        from PIL import Image

        first, *rest = map(Image.fromarray, self.frames)
        stream = io.BytesIO()
        first.save(
            stream, "GIF", save_all=True, append_images=rest, duration=1000 / self.fps, loop=0
        )
        return stream.getvalue()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a GIF. A crash never leaves half of one at the path."""
        if Path(path).suffix.lower() != ".gif":
            raise ValueError(f"a video is a GIF, so its name must end in .gif, unlike '{path}'")
        path = Path(path).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.draft")
        draft.write_bytes(self.gif())
        draft.replace(path)

    def _repr_html_(self) -> str:
        return f'<img src="data:image/gif;base64,{base64.b64encode(self.gif()).decode()}">'
