"""Every fuzz target takes its seeds for sound files, so that fuzzing starts deep in the parser."""

from pathlib import Path

import pytest

from tests.fuzz.targets import TARGETS
from tests.fuzz.workshop import Workshop


@pytest.mark.parametrize("name", TARGETS)
def test_the_seeds_are_sound_and_other_bytes_are_not(name, tmp_path):
    shop = Workshop(tmp_path, Path("tests/fuzz/replay").absolute())
    seeds = TARGETS[name].write_seeds(shop, tmp_path / "seeds")
    assert max(seed.stat().st_size for seed in seeds) <= TARGETS[name].max_size
    (tmp_path / "empty").write_bytes(b"")
    (tmp_path / "head").write_bytes(seeds[0].read_bytes()[:9])
    assert shop.run("", shop.replay, name, "empty", "head", *seeds) == b"empty\nhead\n"
