import pytest

from benchmarks.billing import Bill, bill_for


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        pytest.param([], Bill(0, 0), id="never woken"),
        pytest.param([(10, 15)], Bill(65, 1), id="the idle minute is billed"),
        pytest.param([(0, 5), (64, 70)], Bill(130, 1), id="so is a shorter pause"),
        pytest.param([(0, 5), (66, 70)], Bill(129, 2), id="a longer pause suspends"),
        pytest.param([(0, 100), (1, 2), (150, 151)], Bill(211, 1), id="statements side by side count once"),
        pytest.param([(900, 901), (0, 1)], Bill(122, 2), id="in any order"),
    ],
)
def test_a_warehouse_is_billed_from_waking_to_suspension(statements, expected):
    assert bill_for(statements) == expected


def test_each_waking_costs_a_minute_at_least():
    assert bill_for([(0, 1), (20, 21)], auto_suspend=5) == Bill(120, 2)
