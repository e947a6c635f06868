import pytest

from edge_runtime.errors import KithError
from tests.training.history.reading import lines, noted, rows, values


def with_third_row(cells):
    return lines("time,rh,volts,temp", lambda t, n: f"{t},{cells if n == 2 else '40,3.3,20.5'}", 6)


def test_values_that_have_moved_left_are_missing_and_the_others_kept(read):
    loaded = read(with_third_row("41,20.6"))
    assert [row[1:] for row in rows(loaded)[6:9]] == [("rh", 41), ("temp", None), ("volts", None)]
    assert noted(loaded, "line 4: a cell is lacking")


@pytest.mark.parametrize("cells", ["41,3.2", "41,3.2,"])
def test_a_row_that_only_lacks_its_last_cell_is_kept(read, cells):
    assert values(read(with_third_row(cells)), "volts")[2] == 3.2


def test_a_name_with_no_cells_in_any_row_is_refused_unless_it_is_for_remarks(read):
    with pytest.raises(KithError, match="every row has 1 cell fewer"):
        read(lines("time,note,rh,volts", lambda t, n: f"{t},40,3.3"))
    assert values(read(lines("time,rh,volts,note", lambda t, n: f'{t},40,"3.3"', 1))) == [40, 3.3]
