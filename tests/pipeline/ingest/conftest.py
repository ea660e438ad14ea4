import pytest


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


@pytest.fixture
def small_shards(monkeypatch):
    """Splits even a small log, for an executor that claims several workers."""
    monkeypatch.setattr("pipeline.ingest.shards.LEAST_SHARD_BYTES", 200)
    monkeypatch.setattr("pipeline.ingest.shards.FILE_COST_BYTES", 0)
