"""The latency of everything in cases.py, for pytest-benchmark: `pytest bench`."""

import numpy as np
import pytest

from cases import CASES, Hops, Setup

pytestmark = pytest.mark.filterwarnings("ignore::farfield_fast.InputWarning")


@pytest.fixture(scope="session")
def inputs(size, pytestconfig):
    return Setup(*size, pytestconfig.getoption("masks"), pytestconfig.getoption("time_hops"))


@pytest.mark.parametrize("name", CASES)
def test_latency(name, inputs, benchmark, hop_figures, request):
    if (call := CASES[name](inputs)) is None:
        pytest.skip("needs --time-hops" if name.startswith("c/") else "takes two channels")
    benchmark.group = f"{inputs.channels} channels, {inputs.seconds:g} s"
    result = benchmark(call) if inputs.seconds < 60 else benchmark.pedantic(call, rounds=1)
    if isinstance(result, Hops):
        spread = np.percentile(np.asarray(result), [50, 99, 100]).tolist()
        benchmark.extra_info.update(zip(("median_hop_s", "p99_hop_s", "worst_hop_s"), spread, strict=True))
        hop_figures[request.node.callspec.id] = float(result.sum()) / inputs.seconds, *spread
    assert not isinstance(result, np.ndarray) or np.isfinite(result).all()
