import pytest

from engramgate.reports.wording import percent, rounded, set_percent


@pytest.mark.parametrize(
    ("value", "shown"), [(62.5, "63"), (63.5, "64"), (1234.5, "1,235"), (0.49, "0"), (-0.2, "0")]
)
def test_a_half_always_goes_up(value, shown):
    assert rounded(value) == shown


def test_a_share_is_rounded_as_it_was_written():
    assert [percent(0.285), percent(0.125), set_percent(0.025)] == ["29%", "13%", "2.5%"]
