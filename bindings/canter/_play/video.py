"""An episode's pictures as a GIF or in a window. Pillow and pygame are imported only here."""

import base64
import io
import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from canter import _core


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
        _core.write_whole(path, self.gif())

    def show(self) -> None:
        """Plays it once in a window, or until that is closed. It needs pygame."""
        import pygame

        height, width = self.frames.shape[1:3]
        pygame.display.init()
        try:
            window = pygame.display.set_mode((width, height), pygame.SCALED | pygame.RESIZABLE)
            pygame.display.set_caption("Canter")
            clock = pygame.time.Clock()
            for frame in self.frames:
                if any(event.type == pygame.QUIT for event in pygame.event.get()):
                    break
                window.blit(pygame.surfarray.make_surface(frame.swapaxes(0, 1)), (0, 0))
                pygame.display.flip()
                clock.tick(self.fps)
        finally:
            pygame.display.quit()

    def _repr_html_(self) -> str:
        return f'<img src="data:image/gif;base64,{base64.b64encode(self.gif()).decode()}">'
