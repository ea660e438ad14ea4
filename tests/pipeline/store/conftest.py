from tests.pipeline.ingest.conftest import logs, small_shards, store  # noqa: F401
