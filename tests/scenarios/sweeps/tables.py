import pandas as pd

from scenarios import read_sweep


def assert_same(folder, expected):
    for table in ("runs", "rounds", "groups"):
        ours, theirs = (getattr(read_sweep(each), table) for each in (folder, expected))
        assert len(theirs)
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    ours, theirs = (pd.read_csv(f"{each}/summary.csv") for each in (folder, expected))
    pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
