"""Writes an agent's deterministic policy as a file that runs without rlexp."""

import logging
import os
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from rlexp.agent import Agent, load
from rlexp.envs.observations import Part
from rlexp.errors import InputError, TrainingError, require_extra
from rlexp.runs.checkpoints import Which
from rlexp.runs.folder import replacing

CHECKED_BATCHES = (1, 33)
TOLERANCE = 1e-4  # of half the action range


class _Policy(nn.Module):
    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.view, self.decoder = agent.spaces.views[0], agent.decoder
        self.perception, self.head = agent.model.perception, agent.model.head

    def forward(self, observation: Any) -> Tensor:
        pieces: dict[str, list[Tensor]] = {column: [] for column in self.view.columns}
        for part, column, _ in self.view.places:
            rows = part.pick(observation).reshape(-1, part.size)
            pieces[column].append(rows if part.kind == "image" else rows.float())
        nothing = rows[:, :0].float()
        columns = {column: torch.cat(parts, 1) if parts else nothing for column, parts in pieces.items()}
        action = self.head.mode(self.perception(self.perception.condense(columns)))
        return self.decoder.to_tensor(self.decoder(action))


def export(
    run: str | os.PathLike[str],
    out: str | os.PathLike[str],
    format: str | None = None,
    *,
    seed: int | None = None,
    step: Which = None,
) -> Path:
    """`format` is onnx or pt2; by default the suffix of `out`. A file that fails its check is not kept."""
    path = Path(out).expanduser()
    format = (format or path.suffix.removeprefix(".")).lower()
    if format not in WRITERS:
        raise InputError(f"--format={format!r}: should be onnx or pt2.")
    if format == "onnx":
        require_extra("onnx", "ONNX export", "onnx", "onnxscript", "onnxruntime")
    agent, random = load(run, seed=seed, step=step), np.random.default_rng(0)
    parts = agent.spaces.views[0].parts
    example = _nested(parts, [*map(torch.from_numpy, _samples(agent, 2, random))])
    batch = torch.export.Dim.DYNAMIC
    program = torch.export.export(
        _Policy(agent).eval(), (example,), dynamic_shapes=(tree_map(lambda _: {0: batch}, example),)
    )
    program.example_inputs = None
    try:
        with replacing(path) as partial:
            act = WRITERS[format](program, partial, parts)
            for count in CHECKED_BATCHES:
                leaves = _samples(agent, count, random)
                _check(agent, act(leaves), agent.act(_nested(parts, leaves)))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return path


Act = Callable[[list[np.ndarray]], np.ndarray]


def _write_pt2(program: torch.export.ExportedProgram, path: Path, parts: Sequence[Part]) -> Act:
    with path.open("w+b") as file:
        torch.export.save(program, file)
        file.seek(0)
        loaded = torch.export.load(file).module()
    return lambda leaves: loaded(_nested(parts, [*map(torch.from_numpy, leaves)])).numpy()


def _write_onnx(program: torch.export.ExportedProgram, path: Path, parts: Sequence[Part]) -> Act:
    import onnxruntime

    names = [part.name for part in parts]
    output = next(name for name in ("action", "chosen_action", "rlexp.action") if name not in names)
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)  # it warns of torchvision's absence, and of its own internals
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()):
            converted = torch.onnx.export(program, input_names=names, output_names=[output], dynamo=True)
    finally:
        logger.setLevel(level)
    assert converted is not None
    path.write_bytes(converted.model_proto.SerializeToString())
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda leaves: session.run(None, dict(zip(names, leaves, strict=True)))[0]


WRITERS = {"onnx": _write_onnx, "pt2": _write_pt2}


def _nested(parts: Sequence[Part], leaves: Sequence[Any], depth: int = 0) -> Any:
    """The leaves in the dicts and tuples that the env gives them in."""
    if len(parts[0].path) == depth:
        return leaves[0]
    members: dict[str | int, list[int]] = {}
    for index, part in enumerate(parts):
        members.setdefault(part.path[depth], []).append(index)
    inner = {
        key: _nested([parts[i] for i in own], [leaves[i] for i in own], depth + 1)
        for key, own in members.items()
    }
    return tuple(inner.values()) if list(inner) == list(range(len(inner))) else inner


def _samples(agent: Agent, count: int, random: np.random.Generator) -> list[np.ndarray]:
    """Observations like those of training, made without the env, which may not be installed here."""
    perception, view = agent.model.perception, agent.spaces.views[0]
    statistics, size = perception.vectors.normalizer, view.vector_size
    vector = random.normal(size=(count, size))
    if size and (perception.pixels_key or not perception.frozen):
        vector = statistics.mean[-size:].numpy() + vector * statistics.variance[-size:].sqrt().numpy()
    leaves = {}
    for part, _, span in view.places:
        if part.kind == "number":
            values = vector[:, span]
        else:
            values = random.integers(part.counts or 256, size=(count, part.size)) + np.array(
                part.firsts or 0, float
            )
        leaves[part] = values.astype(part.dtype).reshape(count, *part.shape)
    return [leaves[part] for part in view.parts]


def _check(agent: Agent, exported: np.ndarray, live: np.ndarray) -> None:
    radius = 0 if agent.spaces.actions.discrete else agent.decoder.radius.numpy().reshape(live.shape[1:])
    if (exported.shape, exported.dtype) != (live.shape, live.dtype) or not np.allclose(
        exported, live, 1e-6, TOLERANCE * radius
    ):
        raise TrainingError("The exported policy does not give the agent's actions, so it was not written.")
