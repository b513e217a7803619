"""The options and the extra table of `pytest bench`."""

import timing  # isort: skip

import pytest

import farfield_fast as ff
from cases import FRAME_S

HOPS = pytest.StashKey[dict]()


def pytest_addoption(parser):
    parser.addoption("--channels", default="2,4,8,16")
    parser.addoption("--seconds", default=f"{FRAME_S},10,600", help="the lengths of the audio")
    parser.addoption("--instruction-set", help="for the Python cases, such as baseline")
    parser.addoption("--masks", help="your own network, for the cases that take one")
    parser.addoption("--time-hops", help="the program that CMake builds with -DFARFIELD_TESTS=ON, for C")


def pytest_configure(config):
    if name := config.getoption("instruction_set"):
        ff.use_instruction_set(name)


def pytest_generate_tests(metafunc):
    channels, lengths = (metafunc.config.getoption(name).split(",") for name in ("channels", "seconds"))
    sizes = {
        f"{count}ch-{seconds}s": (int(count), float(seconds)) for seconds in lengths for count in channels
    }
    metafunc.parametrize("size", sizes.values(), ids=sizes, scope="session")


@pytest.fixture
def hop_figures(request):
    return request.config.stash.setdefault(HOPS, {})


def pytest_terminal_summary(terminalreporter, config):
    if figures := config.stash.get(HOPS, None):
        terminalreporter.section(f"hops: {timing.machine()}")
        terminalreporter.line(
            "| stream | of one core | median | 99th percentile | worst |\n|---|---|---|---|---|"
        )
        for name, (share, *seconds) in figures.items():
            terminalreporter.line(f"| {name} | {share:.2%} | {' | '.join(map(timing.duration, seconds))} |")
