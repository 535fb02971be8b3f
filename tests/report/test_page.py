"""The report in a browser."""

import json
import os
import re
from urllib.parse import unquote

import pytest
from inputs import HOSTILE
from tools import require, shell


@pytest.mark.parametrize("width", [1280, 360])
def test_the_report_in_a_browser(built, tmp_path, width):
    require("chromium")
    page = (built / "out" / "report.html").read_text()
    assert not re.search(r"""(src|href)=["'](?!data:)|url\(|<script""", page)
    (tmp_path / "report.html").write_text(page)
    (tmp_path / "probe.html").write_text(
        f"""<iframe src="report.html" style="width:{width}px;height:800px;border:0"></iframe><pre></pre><script>
        onload = () => {{
            const page = frames[0].document;
            document.querySelector("pre").textContent = encodeURIComponent(JSON.stringify({{
                scrolls: page.documentElement.scrollWidth > frames[0].innerWidth,
                drawn: [...page.images].filter(image => image.naturalWidth).length,
                injected: page.scripts.length + page.querySelectorAll("li b, p b").length,
                classes: [...page.querySelectorAll("#classes td:first-child")].map(cell => cell.textContent),
                verdict: page.querySelector("#verdict").offsetTop < page.images[0].offsetTop,
            }}));
        }};</script>"""
    )
    quiet = [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
    dom = shell(
        "chromium",
        "--headless",
        *quiet,
        *sandbox,
        f"--user-data-dir={tmp_path / 'profile'}",
        "--allow-file-access-from-files",
        "--dump-dom",
        (tmp_path / "probe.html").as_uri(),
    )
    found = json.loads(unquote(re.search("<pre>(.+)</pre>", dom)[1]))
    assert found == {"scrolls": False, "drawn": 7, "injected": 0, "classes": sorted(HOSTILE), "verdict": True}
