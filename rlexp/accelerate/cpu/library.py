"""Builds a run's graphs into one library, or finds the one that an earlier run built."""

import ctypes
import pickle
import warnings
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import torch
from torch._inductor.runtime.cache_dir_utils import cache_dir

from rlexp.accelerate.cpu.linking import Linked, link
from rlexp.accelerate.cpu.tape import kernels_unbuilt, record
from rlexp.accelerate.trace import Traced, storage_of

OPTIONS = {
    "fallback_random": True,  # any random operation left in a graph keeps to torch's generator
    "fx_graph_cache": False,  # it would keep the stand-ins for kernels
    "pattern_matcher": False,  # it would put a layer's bias back into BLAS
    "compile_threads": 1,
    "cpp.enable_loop_tail_vec": False,  # a few scalars compile and run faster than a masked vector
    "cpp.vec_isa_ok": True,  # spares a trial compilation for each instruction set
}


def library_of(graphs: Sequence[Traced], threads: int) -> tuple[ctypes.CDLL, list[Linked]]:
    """Each kernel may use `threads`."""
    folder = Path(cache_dir())
    entry = folder / "rlexp" / fingerprint(graphs, threads)
    try:
        name, linked = pickle.loads(entry.read_bytes())
        return ctypes.CDLL(str(folder / name)), linked
    except (OSError, EOFError, pickle.UnpicklingError):  # never built, or partly cleared away
        return _build(graphs, threads, entry)


def _build(graphs: Sequence[Traced], threads: int, entry: Path) -> tuple[ctypes.CDLL, list[Linked]]:
    from torch._inductor import compile as inductor
    from torch._inductor import config
    from torch._inductor.codecache import CppCodeCache, write_atomic

    from rlexp.accelerate.cpu.rewrites import rewritten

    with config.patch(OPTIONS | {"cpp.threads": threads}):
        # Inductor warns of its own deprecated calls, about which a user can do nothing.
        with kernels_unbuilt(), warnings.catch_warnings(action="ignore", category=FutureWarning):
            tapes = [record(inductor(rewritten(module), list(inputs)), inputs) for module, inputs in graphs]
        source, linked = link(tapes, threads)
        CppCodeCache.cache_clear()  # it remembers libraries whose files may have gone since
        library = CppCodeCache.load(source, extra_flags=("-w", "-g0", "-fno-math-errno"))
    name = Path(library._name).relative_to(cache_dir())
    write_atomic(str(entry), pickle.dumps((str(name), linked)), make_dirs=True)
    return library, linked


def fingerprint(graphs: Sequence[Traced], threads: int) -> str:
    """Of the graphs themselves, so that it follows any change to a user's env or network, and no other."""
    facts: list[object] = [torch.__version__, sorted(torch.cpu.get_capabilities().items()), threads]
    facts += [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    for module, inputs in graphs:
        storages = list(map(storage_of, inputs))
        facts.append(module.code)
        facts += [
            (each.dtype, each.shape, each.stride(), each.storage_offset(), storages.index(storage))
            for each, storage in zip(inputs, storages, strict=True)
        ]
        literals = (getattr(module, node.target) for node in module.graph.find_nodes(op="get_attr"))
        facts += [(literal.dtype, literal.tolist()) for literal in literals]
    return sha256(repr(facts).encode()).hexdigest()
