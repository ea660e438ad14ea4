"""The acceptance traffic, whose true leak is known, through its own scorer."""

import pytest

from tests.acceptance.judge import make_traffic, score
from tests.catalogue.product import report_on


@pytest.mark.parametrize("options", [pytest.param([], id="with usage"), pytest.param(["--no-usage"], id="without")])
def test_every_route_is_right(shared, tmp_path, options):
    make_traffic(shared, tmp_path, *options)
    report_on(tmp_path / "logs", tmp_path)
    right, verdict = score(shared, tmp_path / "truth.json", tmp_path / "out" / "report.json")
    assert right, verdict
