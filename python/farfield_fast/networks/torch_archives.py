"""Screening Torch's archives, whose loaders would run code that they hold.

torch.export.load unpickles some members and evaluates some strings as Python. TorchScript is
interpreted, but has operators that touch files. Torch gets a fresh archive of the members that pass.
"""

import io
import json
import re
import zipfile
from pathlib import Path
from typing import Any

from farfield_fast.networks.runtime import MAX_MODEL_BYTES

NEEDS_TRUST = (
    ", which could run code; if you trust the file, use --trust-masks or ff.MaskModel(path, trust=True)"
)

_COMMON = r"extra/[\w.]+|byteorder|version|\.data/\w+|\.format_version|\.storage_alignment"
_MEMBERS = {
    "script": _COMMON
    + r"|(data|constants)/\d+|(data|constants|traced_inputs)\.pkl|traced_inputs/\d+|code/[\w/.]+",
    "export": _COMMON + r"|archive_\w+|models/model\.json|data/sample_inputs/model\.pt"
    r"|data/(weights|constants)/(weight_\d+|tensor_\d+|model_\w+_config\.json)",
}
_SCRIPT_BEYOND_TENSORS = {
    "py": rb"\b(save|from_file|Python\w*|rpc_\w+)\b"
    rb"|\b((?<!self\.)ops|classes)\b(?! :|\.(aten|prim|quantized|rnn)\b)",
    "pkl": rb"\bclasses\.(?!(quantized|rnn)\b)",
}
_TREE = r'([\[\]{},: \d]|null|"(type|context|children_spec|null|\[\]|builtins\.(tuple|list|dict))")*'
_TEXTS = {
    "expr_str": r"([(), \d.=+-]|Symbol\('[a-z]+\d+'"
    r"|(positive|nonnegative|integer|real|precision)=|True|False|'[\d.e+-]+'"
    r"|(Add|Mul|Pow|Integer|Float|Rational|FloorDiv|Mod|PythonMod|Max|Min|Equality|Unequality|And|Or|Not"
    r"|(Strict)?(Greater|Less)Than|IntTrueDiv|ToFloat|(Trunc|Floor|Ceil)ToInt)\()*",
    "target": r"torch\.ops\.aten\.(?!from_file|save|__class|__dict)\w+\.[a-zA-Z]\w*"
    r"|torch\.sym_\w+|math\.(floor|ceil|trunc)"
    r"|torch\.ops\.higher_order\.(cond|wrap_with_set_grad_enabled|wrap_with_autocast)"
    r"|_operator\.(getitem|add|sub|mul|floordiv|truediv|mod|pow|neg|eq|ne|lt|le|gt|ge|and_|or_)",
    "in_spec": _TREE,
    "out_spec": _TREE,
    "as_string": r"(?s).*",
    "torch_version": r"[\w.+]*",
}
_TEXTS["as_operator"] = _TEXTS["target"]
_NAME = r"(?!.*\b__)[\w.@]*"
_NOT_NEEDED = {"metadata": dict, "guards_code": list}


def archive_kind(path: Path) -> str:
    """Return "export", "script" or "pickle"."""
    with zipfile.ZipFile(path) as archive:
        names = {name.partition("/")[2] for name in archive.namelist()}
        if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_MODEL_BYTES >> 30} GB")
    return "export" if "archive_format" in names else "script" if "constants.pkl" in names else "pickle"


def screened(path: Path, kind: str) -> io.BytesIO:
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy, "w") as fresh:
        for member in archive.infolist():
            name = member.filename.partition("/")[2]
            if member.is_dir() or name.endswith(".debug_pkl"):
                continue
            if not re.fullmatch(_MEMBERS[kind], name):
                raise ValueError(f"it holds {name}{NEEDS_TRUST}")
            fresh.writestr(f"model/{name}", _screened_member(name, archive.read(member)))
    copy.seek(0)
    return copy


def _screened_member(name: str, contents: bytes) -> bytes:
    if name.startswith("extra/"):
        return contents
    if name.startswith("data/sample_inputs/"):
        return b""
    if name.endswith(".json"):
        return json.dumps(_screened_value("", json.loads(contents))).encode()
    suspect = _SCRIPT_BEYOND_TENSORS.get(name.rpartition(".")[2])
    if suspect and (found := re.search(suspect, contents)):
        raise ValueError(f"it uses {found[0].decode()}{NEEDS_TRUST}")
    return contents


def _screened_value(key: str, value: Any) -> Any:
    if key in _NOT_NEEDED:
        return _NOT_NEEDED[key]()
    if key == "use_pickle" and value:
        raise ValueError(f"it holds a pickle{NEEDS_TRUST}")
    if isinstance(value, dict):
        return {_screened_value("", name): _screened_value(name, item) for name, item in value.items()}
    if isinstance(value, list):
        return [_screened_value(key, item) for item in value]
    if isinstance(value, str) and not re.fullmatch(_TEXTS.get(key, _NAME), value):
        raise ValueError(f"it holds {value[:60]!r}{NEEDS_TRUST}")
    return value
