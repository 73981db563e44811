"""The STATE rule, against a model that remembers every record."""

from hypothesis import given, settings
from hypothesis import strategies as st

from target_snowflake.commit.ledger import State, StateLedger

TABLES = st.integers(0, 2)
STEPS = st.one_of(
    st.tuples(st.sampled_from(["record", "record", "flush"]), TABLES),
    st.tuples(st.just("state"), st.just(0)),
    st.tuples(st.sampled_from(["commit", "commit", "commit", "fail", "skip"]), st.integers(0, 60)),
)


class Loader:
    """Batches may end in any order, which is more than checkpoints would ever do."""

    def __init__(self):
        self.ledger = StateLedger()
        self.open, self.loading, self.uncommitted = {}, [], set()
        self.states, self.skipped, self.printed = [], set(), []

    def record(self, position, table):
        if table not in self.open:
            self.ledger.hold(position)
        self.open.setdefault(table, []).append(position)
        self.uncommitted.add(position)

    def flush(self, _, table):
        if table in self.open:
            self.loading.append(self.open.pop(table))

    def state(self, position, _):
        self.ledger.add(State(position, str(position)))
        self.states.append(position)

    def commit(self, _, choice):
        if batch := self._take(choice):
            self.ledger.release(batch[0])
            self.uncommitted -= set(batch)

    def fail(self, _, choice):
        self._take(choice)

    def skip(self, _, choice):
        """As an overwrite does, whose hold lies at its start."""
        if self.loading:
            start = self.loading[choice % len(self.loading)][0]
            self.ledger.skip_after(start)
            self.skipped |= {state for state in self.states if state > start}

    def print_what_is_safe(self):
        if state := self.ledger.take_safe():
            self.printed.append(int(state.value))

    def _take(self, choice):
        return self.loading.pop(choice % len(self.loading)) if self.loading else None


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.lists(STEPS, min_size=10, max_size=60), st.randoms(use_true_random=False))
def test_a_state_is_printed_once_all_records_before_it_are_committed_and_never_sooner(steps, random):
    loader = Loader()
    for position, (action, argument) in enumerate(steps):
        getattr(loader, action)(position, argument)
        loader.print_what_is_safe()
        safe = [state for state in loader.states if state < min(loader.uncommitted, default=len(steps))]
        assert set(loader.printed) <= set(safe) - loader.skipped
        if safe and not loader.skipped:
            assert loader.printed[-1:] == safe[-1:]
    loader.ledger.end()
    loader.loading += loader.open.values()
    while loader.loading:
        loader.commit(None, random.randrange(60))
    loader.print_what_is_safe()
    assert loader.printed == sorted(set(loader.printed))
    assert all(state < record for state in loader.printed for record in loader.uncommitted)
    if not loader.uncommitted:
        assert loader.printed[-1:] == loader.states[-1:]
