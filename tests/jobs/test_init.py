import re
import tomllib
from pathlib import Path

from pipeline.settings import Settings, load_settings


def test_the_file_changes_nothing_as_written(cacheleak):
    assert cacheleak("init").exit_code == 0
    assert Path("cacheleak.toml").stat().st_size
    assert load_settings() == Settings()


def test_uncommented_it_loads_and_shows_every_setting(cacheleak):
    cacheleak("init", "mine.toml")
    text = re.sub(r"(?m)^# ", "", Path("mine.toml").read_text("utf-8"))
    Path("mine.toml").write_text(text, "utf-8")
    assert set(tomllib.loads(text)) == set(Settings.__struct_fields__)
    assert load_settings(path=Path("mine.toml")).discounts[0].percent == 15


def test_a_file_is_never_replaced(cacheleak):
    Path("cacheleak.toml").write_text("stroe = 'broken, but mine'")
    result = cacheleak("init")
    assert (result.exit_code, Path("cacheleak.toml").read_text()) == (2, "stroe = 'broken, but mine'")
    assert "cacheleak.toml exists" in result.stderr
