"""NeMo's guided source separation, loaded without the rest of NeMo and its dependencies."""

import runpy
import sys
from importlib.util import find_spec
from pathlib import Path
from unittest import mock


def nemo_gss_class():
    """Return MaskEstimatorGSS, or None if NeMo is not installed."""
    if not (package := find_spec("nemo")):
        return None
    import torch

    path = Path(package.submodule_search_locations[0]) / "collections/audio/modules/masking.py"
    imported = [
        line.split()[1] for line in path.read_text("utf-8").splitlines() if line.startswith("from nemo")
    ]
    stand_in = mock.MagicMock(NeuralModule=torch.nn.Module, typecheck=lambda **_: lambda method: method)
    with mock.patch.dict(sys.modules, dict.fromkeys(imported, stand_in)):
        return runpy.run_path(str(path))["MaskEstimatorGSS"]
