import os
from importlib.metadata import PackageNotFoundError, version

import pytest

from tests.scenarios.dashboard.browser import chromium_path


def require(*packages, browser=False):
    """Skip without these, except in CI, where a skipped test would pass unseen."""
    missing = ["Chromium"] if browser and not chromium_path() else []
    for package in packages:
        try:
            version(package)
        except PackageNotFoundError:
            missing.append(package)
    if missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {', '.join(missing)}")


@pytest.fixture(scope="session")
def with_solara():
    require("solara")


@pytest.fixture(scope="session")
def with_browser():
    require("solara", "solara-assets", "playwright", browser=True)
