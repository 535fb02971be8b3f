"""The manual's commands and code run, page by page, and its links lead somewhere.

A block whose first line is a comment naming a file is saved as that file. `console`, `py` and `text` blocks are only
shown: they install, need other programs, or take minutes.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from inputs import FIXTURES
from tools import require, shell

import neurosnn
from neurosnn.cli.main import main
from neurosnn.data import Dataset
from neurosnn.support import limits

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python|toml|c)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def write_what_snntorch_would(folder):
    """A recorded network of the tutorial's shape, as the tests run without PyTorch."""
    shutil.copy(FIXTURES / "nir" / "snntorch_leaky.nir", folder / "net.nir")
    traces = np.load(FIXTURES / "nir" / "traces.npz")
    sample, step, neuron = np.nonzero(traces["inputs"])
    rows = {"sample": sample, "neuron": neuron, "time_ms": step / 10, "label": traces["labels"][sample]}
    pd.DataFrame(rows).to_csv(folder / "spikes.csv", index=False)


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    if page.name == "nir.md":
        write_what_snntorch_would(tmp_path)
    for language, code in blocks(page):
        if "verilog check" in code or "rtl check" in code:
            require("iverilog")
        if named := re.match(r"(?:#|/\*) (\w+\.\w+)", code):
            (tmp_path / named[1]).write_text(code)
        else:
            command = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}[language]
            assert "Traceback" not in shell(*command, code, cwd=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / file if file else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.+)", prose_of(target), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_stated_limits_are_the_real_ones():
    rows = dict(re.findall(r"^\| (.+?) \| (.+?) \|$", (ROOT / "docs" / "limits.md").read_text(), re.MULTILINE))
    real = {
        "Steps in a run": limits.STEPS,
        "Layers": limits.LAYERS,
        "Neurons in a layer, or inputs": limits.NEURONS,
        "Neurons × steps": limits.NEURON_STEPS,
        "Weights in a network": limits.WEIGHTS,
        "Frames in a window": limits.WINDOW_FRAMES,
        "Links of a convolution or a pooling": limits.WINDOW_LINKS,
        "Entries in a NIR file": limits.GRAPH_ENTRIES,
        "Numbers in a NIR file": limits.GRAPH_NUMBERS,
        "Classes": limits.CLASSES,
        "Categories in a column": limits.CATEGORIES,
        "Features × samples × frames": limits.FEATURE_VALUES,
        "Samples in one batch": limits.SAMPLES,
        "Spikes arriving at a layer in one sample": limits.ARRIVALS_PER_SAMPLE,
        "Spikes held in memory": limits.SPIKES_IN_MEMORY,
        "Recorded potentials (samples × steps × neurons)": limits.RECORDED_POTENTIALS,
        "A spec or profile": limits.TOML_BYTES >> 20,
        "A model file, unpacked": limits.MODEL_BYTES >> 30,
    }
    assert {what: int(re.match(r"[\d,]+", rows[what])[0].replace(",", "")) for what in real} == real


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.toml")), ids=lambda path: path.name)
def test_example_specs_train(path):
    data = neurosnn.read_data("iris")
    if "convolution" in path.name:
        rng = np.random.default_rng(0)
        events = neurosnn.SpikeTimes(np.arange(4000) % 4, rng.integers(2312, size=4000), rng.uniform(0, 300, 4000))
        data = Dataset(events, np.array(list("abab")), sensor_size=(34, 34, 2))
    assert neurosnn.train(data, spec=path, epochs=2).fixed


@pytest.mark.parametrize("name", main.commands)
def test_the_command_reference_has_every_word_of_the_help(name):
    """`python docs/make_pages.py` writes it again. The layout is Click's, and may change with its version."""
    section = (ROOT / "docs" / "commands.md").read_text("utf-8").split(f"## `{name}`")[1].split("\n## ")[0]
    command = main.commands[name]
    options = [option for option in command.params if option.param_type_name == "option"]
    for text in (command.help, *(part for option in options for part in (*option.opts, option.help or ""))):
        assert re.sub(r"[\s\x08]", "", text) in "".join(section.split())
