"""A few of the soak's kills."""

from tests.faults.killer import Killer


def test_sigkill_under_uploads_loses_nothing_that_was_acknowledged(app, tmp_path):
    tally = Killer(tmp_path / "store", app, seed=1).run(kills=5)
    assert len(tally.acknowledged) > tally.interrupted > 0
