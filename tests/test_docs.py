"""The Python examples in the README and the docs run."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
EXAMPLES = {
    f"{page.name}-{index}": code
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    for index, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, tmp_path, monkeypatch):
    for library in re.findall(r"^(?:import|from) (torch|transformers)\b", EXAMPLES[name], re.MULTILINE):
        pytest.importorskip(library)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(EXAMPLES[name], names)
    assert "farfield_fast" in EXAMPLES[name]
