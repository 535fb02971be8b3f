"""The rules of docs/architecture.md that the import contract cannot state."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
ASKS_FOR_THE_ENGINE = re.compile(r"isinstance\([^)]*(Table|Leaky)(Profile|Layer|Engine)|\.engine (==|!=|in)")


def test_only_the_engines_ask_which_engine_they_have():
    sources = [path for folder in ("neurosnn", "cli", "hw_models") for path in (ROOT / folder).rglob("*.py")]
    asking = {str(path.relative_to(ROOT)) for path in sources if ASKS_FOR_THE_ENGINE.search(path.read_text())}
    # Each engine's layer record refuses a profile of the other one, and the C has its own code for each.
    assert asking == {
        "neurosnn/backends/table/engine.py",
        "neurosnn/backends/leaky/engine.py",
        "neurosnn/backends/leaky/rule.py",
        "neurosnn/core/fixed.py",
        "neurosnn/export/c/layout.py",
    }


def test_the_files_that_the_page_names_exist():
    page = (ROOT / "docs" / "architecture.md").read_text()
    names = re.findall(r"`([\w.]+/[\w./]*)`", page)
    assert len(names) > 20
    assert [name for name in names if not ((ROOT / name).exists() or (ROOT / "neurosnn" / name).exists())] == []
