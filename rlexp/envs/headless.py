"""What MuJoCo and pygame need to render with no display and to keep quiet. Imports neither."""

import os
import sys
import warnings
from ctypes.util import find_library
from functools import cache

import gymnasium as gym


@cache
def choose_renderers() -> None:
    """Both read their variables once, on import, and their defaults look for a display."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        return
    os.environ.setdefault("SDL_VIDEODRIVER", "offscreen")  # under "dummy", highway-env draws only black
    for backend, library in (("egl", "EGL"), ("osmesa", "OSMesa")):
        if find_library(library):
            os.environ.setdefault("MUJOCO_GL", backend)
            return


def forward_mujoco_warnings() -> None:
    """Left alone, MuJoCo prints a warning once per env and writes a log file in the working folder."""
    mujoco = sys.modules.get("mujoco")
    if mujoco and not mujoco.get_mju_user_warning():
        mujoco.set_mju_user_warning(_warn_once)


@cache
def _warn_once(message: str) -> None:
    # Gymnasium's own models use deprecated attributes, which is nothing a user can act on.
    category = DeprecationWarning if "deprecated" in message else RuntimeWarning
    warnings.warn(f"MuJoCo: {message}", category, stacklevel=1)


def prepare_mujoco_scene(env: gym.Env) -> None:
    if not (renderer := getattr(env.unwrapped, "mujoco_renderer", None)):
        return
    model = renderer.model
    # Shadows and reflections are most of a frame's cost in software.
    model.light_castshadow[:] = 0
    model.mat_reflectance[:] = 0
    # Gymnasium's default camera stands still, and a runner leaves its view within seconds.
    cameras = [model.camera(index).name for index in range(model.ncam)]
    chosen = any(getattr(env.unwrapped, option, None) is not None for option in ("camera_id", "camera_name"))
    if "track" in cameras and not chosen:
        renderer.camera_id = cameras.index("track")
