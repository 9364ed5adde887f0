"""MP4 files that browsers and W&B play."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import numpy as np


def write_mp4(path: Path, frames: Iterable[np.ndarray], fps: Fraction) -> None:
    """Encodes uint8 RGB or RGBA frames as they arrive, so that memory does not grow with the length."""
    import av

    with av.open(str(path), "w", format="mp4", options={"movflags": "faststart"}) as file:
        stream = file.add_stream(
            "libx264", rate=fps, options={"preset": "ultrafast", "crf": "26", "threads": "1"}
        )
        codec = stream.codec_context
        codec.pix_fmt = "yuv420p"
        for index, frame in enumerate(frames):
            odd = frame.shape[0] % 2, frame.shape[1] % 2
            even = np.pad(frame, [(0, odd[0]), (0, odd[1]), (0, 0)], mode="edge") if any(odd) else frame
            if index == 0:
                codec.height, codec.width = even.shape[:2]
            file.mux(
                stream.encode(
                    av.VideoFrame.from_ndarray(
                        np.ascontiguousarray(even), format="rgb24" if even.shape[2] == 3 else "rgba"
                    )
                )
            )
        file.mux(stream.encode())
