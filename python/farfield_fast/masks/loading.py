"""From whatever users pass as ``masks`` to something that gives masks."""

import os
import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from farfield_fast.basics.extras import needs_extra
from farfield_fast.files.identity import version_of
from farfield_fast.masks.built_in import BuiltInMasks, read_weights
from farfield_fast.masks.contract import Contract
from farfield_fast.masks.given import GivenMasks
from farfield_fast.masks.network import Network
from farfield_fast.masks.onnx_runtime import external_weights, load_onnx
from farfield_fast.masks.outside import OutsideMasks
from farfield_fast.masks.runtime import MAX_MODEL_BYTES, Runtime, as_list
from farfield_fast.masks.source import MaskSource

Model = str | os.PathLike[str] | Callable[..., Any]


class MaskModel:
    """Your own network with its options, for ``masks=``. Options override the file's metadata.

    source: an ONNX, TorchScript or torch.export file, a Torch module, or a function of NumPy arrays.
    trust: load a Torch file, which can run code from it. ONNX needs no trust.
    sample_rate, frame_size, hop: the network's Hann-window STFT; 16000, 1024 and a quarter frame.
    input: "magnitude", "power", "log-magnitude" or "log-power", the natural log of ``log_floor`` more.
    axes: their order in the input and the output, such as "channels,bins,frames". A "batch" axis
        has length one. Without "channels", the network runs once for each channel.
    output: "both" (speech, then noise, along the bins), "separate" (two outputs), "speech" or "noise".
    state: the shapes of the zeros that a recurrent Torch network starts from, such as
        "1,channels,64;1,channels,64". Outputs after the masks are passed back after the features.
    lookahead_frames: by how many frames a recurrent network's output is late, or how many later
        frames any other network needs.
    context_frames: how many earlier frames a network without state needs in a stream.
    """

    def __init__(self, source: Model, *, trust: bool = False, **options: Any) -> None:
        Contract.of(options)
        self.source, self.trust, self.options = source, trust, options

    def __repr__(self) -> str:
        return f"MaskModel({self.source!r}, trust={self.trust}, **{self.options})"


Masks = Model | MaskModel | tuple[ArrayLike, ArrayLike] | None


def load_masks(masks: Masks, threads: int | None) -> MaskSource:
    if masks is None:
        return BuiltInMasks(read_weights(None), threads)
    if isinstance(masks, tuple | list | np.ndarray):
        return GivenMasks(masks)
    model = masks if isinstance(masks, MaskModel) else MaskModel(masks)
    if isinstance(model.source, str | os.PathLike):
        path, options = Path(model.source), Contract.of(model.options)
        chosen = tuple((name, getattr(options, name)) for name in model.options)
        return _load_file(path, model_version(path), chosen, model.trust, threads)
    return OutsideMasks(Network(_runtime_of(model.source, threads), model.options, "the network"))


def model_version(path: Path) -> str:
    """Changes when the file does, or one that holds its weights."""
    own = version_of(path)
    return repr([own, *(version_of(part) for part in _parts_of(path, own) if part.exists())])


@lru_cache(maxsize=16)
def _parts_of(path: Path, _version: str) -> list[Path]:
    return external_weights(path) if 0 < path.stat().st_size <= MAX_MODEL_BYTES else []


def _runtime_of(network: Any, threads: int | None) -> Runtime:
    torch = sys.modules.get("torch")
    if torch and isinstance(
        network, torch.nn.Module | torch.export.ExportedProgram | torch.jit.ScriptFunction
    ):
        from farfield_fast.masks.torch_runtime import from_module

        return from_module(network, threads)
    if not callable(network):
        raise TypeError(
            "masks need to be a path, a Torch module, a function or a pair of arrays, "
            f"got a {type(network).__name__}"
        )
    return Runtime(lambda values: as_list(network(*values)))


@lru_cache(maxsize=2)
def _load_file(
    path: Path,
    _version: str,
    options: tuple[tuple[str, Any], ...],
    trust: bool,
    threads: int | None,
) -> MaskSource:
    with path.open("rb") as file:
        start, suffix = file.read(4), path.suffix.lower()
    is_torch, is_onnx = start.startswith((b"PK", b"\x80")), suffix == ".onnx" or start.startswith(b"\x08")
    if start == b"FFMN" or suffix == ".ffw" or not (is_torch or is_onnx or suffix in (".npy", ".npz")):
        if options:
            raise ValueError(f"{path} is not an ONNX or Torch network, so it takes no options")
        return BuiltInMasks(read_weights(path), threads)
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise ValueError(f"{path} is larger than {MAX_MODEL_BYTES >> 30} GB")
    if is_torch and suffix not in (".onnx", ".npy", ".npz") and not trust:
        raise ValueError(
            f"{path} is a Torch file, and loading one can run code from it. Export the network to ONNX or, "
            "if you trust the file, use --trust-masks or ff.MaskModel(path, trust=True)"
        )
    try:
        if suffix in (".npy", ".npz"):
            stored = np.load(path, allow_pickle=False)
            return GivenMasks(
                stored if isinstance(stored, np.ndarray) else (stored["speech"], stored["noise"])
            )
        if is_torch and suffix != ".onnx":
            with needs_extra("torch", "a Torch network"):
                from farfield_fast.masks.torch_runtime import load_torch
            return OutsideMasks(Network(load_torch(path, threads), dict(options), str(path)))
        return OutsideMasks(Network(load_onnx(path, threads), dict(options), str(path)))
    except ImportError:
        raise
    except Exception as error:  # each library raises kinds of its own
        raise ValueError(f"{path} cannot be loaded: {' '.join(str(error).split())[:400]}") from error
