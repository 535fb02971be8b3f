import os

import pytest
from hypothesis import HealthCheck, settings

from neurosnn import kernels

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(params=kernels.portable.instruction_sets())
def instruction_set(request, monkeypatch):
    monkeypatch.setenv("NEUROSNN_SIMD", request.param)
    assert kernels.active().__name__.endswith(request.param)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """On a user's machine a test may skip for want of a tool. In CI nothing may."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr[-1]}"
    return report
