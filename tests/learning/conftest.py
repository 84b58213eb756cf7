import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """No test reads or writes the user's own cache."""
    monkeypatch.setenv("FLABM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
