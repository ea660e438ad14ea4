"""Fixtures for every test: a clean environment, the command line, and what a machine may lack."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--require-tools", action="store_true", help="Fail, rather than skip, tests whose program is not installed."
    )


@pytest.fixture(scope="session", autouse=True)
def clean_environment():
    """Keeps the developer's own settings and cloud accounts away from the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("CACHELEAK_", "AWS_", "AZURE_", "GOOGLE_")) or name.endswith("_API_KEY"):
                patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real logs and acceptance traffic that lies beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "acceptance").is_dir():
        pytest.skip("needs the real logs and acceptance traffic in ../shared, which are not part of the project")
    return folder


@pytest.fixture(scope="session")
def program(request):
    """`program("chromium", "google-chrome")` is the path of the first one installed, or else the test skips."""

    def find(*names):
        folders = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
        for name in names:
            if path := shutil.which(name, path=folders):
                return path
        give_up = pytest.fail if request.config.getoption("--require-tools") else pytest.skip
        return give_up(f"needs {names[0]}, which is not installed")

    return find


@pytest.fixture
def cacheleak(tmp_path, monkeypatch):
    """`cacheleak("run", logs)` runs a command in `tmp_path` and gives Click's result."""
    from jobs.cli import cli

    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, **options):
        return CliRunner().invoke(cli, [str(argument) for argument in arguments], catch_exceptions=False, **options)

    return invoke
