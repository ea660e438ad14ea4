"""The product's diagnosis of every scenario, from one run of the real command for each mode."""

import pytest

from tests.catalogue.scenarios import SCENARIOS
from tests.catalogue.trial import MODES, Trial, applies, diagnose
from tests.catalogue.verdict import complaints, cost

SEED = 1


@pytest.fixture(scope="session")
def trials():
    return {name: Trial.of(scenario, SEED) for name, scenario in SCENARIOS.items()}


@pytest.fixture(scope="session")
def reports(trials, tmp_path_factory):
    return {mode: diagnose(trials.values(), mode, tmp_path_factory.mktemp(mode)) for mode in MODES}


@pytest.mark.parametrize(
    ("name", "mode"), [(name, mode) for name in sorted(SCENARIOS) for mode in MODES if applies(SCENARIOS[name], mode)]
)
def test_diagnosis(trials, reports, name, mode):
    assert complaints(trials[name], mode, reports[mode][name]) == []


def test_every_planted_fault_loses_money(trials):
    kept = {name: cost(trial.fixed) / cost(trial.faulty) for name, trial in trials.items() if trial.scenario.causes}
    assert {name: share for name, share in kept.items() if share > 0.9} == {}
