import pytest

from pcsdash.filters import bench, results
from pcsdash.filters.cases import add_starter
from pcsdash.filters.starters import STARTERS


@pytest.fixture(autouse=True)
def _every_case_runs_however_busy_the_machine(monkeypatch):
    monkeypatch.setattr(results, "TIMEOUT_SECONDS", 600)


@pytest.fixture(scope="session")
def run_once():
    """`bench.run`, which starts no process for a script and submission that it has seen."""
    run, seen = bench.run, {}

    def remembering(script, submission):
        key = (script, repr(submission))
        if key not in seen:
            seen[key] = run(script, submission)
        return seen[key]

    return remembering


@pytest.fixture
def version(operator, run_once, monkeypatch):
    """Version 1 of require-account, with its three cases."""
    monkeypatch.setattr(bench, "run", run_once)
    return add_starter(operator, STARTERS["require-account"]).version
