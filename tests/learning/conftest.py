import pytest
import torch


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """No test reads or writes the user's own cache."""
    monkeypatch.setenv("FLABM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def one_thread():
    """torch's own threads crawl on small tensors when other tests hold the cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(params=["torch", "openblas", "onednn"])
def library(request, monkeypatch):
    """Send products to each library in turn, whatever this processor would choose."""
    if request.param == "onednn" and not torch.backends.mkldnn.is_available():
        pytest.skip("needs oneDNN")
    monkeypatch.setattr("learning.engine.products.USES_OPENBLAS", request.param == "openblas")
    monkeypatch.setattr("learning.engine.products.USES_ONEDNN", request.param == "onednn")
    monkeypatch.setattr("learning.engine.products.LEAST_FOR_ONEDNN", 1)
