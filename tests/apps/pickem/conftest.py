import pytest

from headway.files.places import cache_folder
from support.league import Site


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """Only the converted models are shared."""
    cache_folder("models").mkdir(parents=True, exist_ok=True)
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/models").symlink_to(cache_folder("models"))
    monkeypatch.setenv("HEADWAY_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def site():
    with Site() as served:
        yield served
