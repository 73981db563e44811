from tests.endurance.soak import run_trials

# A seed picks its first stream's method: in a pipe hard deletes and an overwrite, under run an append and a history.
TRIALS = [("pipe", 3), ("pipe", 6), ("run", 4), ("run", 7)]


def test_tables_equal_the_model_through_faults_and_kills():
    failures = [f"{trial}: {failure}" for trial, _, failure in run_trials(TRIALS, len(TRIALS)) if failure]
    assert not failures, "\n".join(failures)
