from tests.endurance.model import METHODS
from tests.endurance.soak import run_trials


def test_every_load_method_survives_faults_and_kills():
    """A seed picks the first stream's method, so these meet them all. The two modes take turns."""
    trials = [("run" if seed % 2 else "pipe", seed) for seed in range(len(METHODS))]
    failures = [f"{trial}: {failure}" for trial, _, failure in run_trials(trials, 3) if failure]
    assert not failures, "\n".join(failures)
