"""Whatever the interleaving with Spring, nothing live is lost and all garbage goes in the end.

SPRINGCLEAN_MODEL_SEEDS sets the number of trials. A seed fixes the random choices, but not the
daemon's timing, so a failure may take several runs to show again.
"""

import os

import pytest

from model.trial import Trial

SEEDS = range(int(os.environ.get("SPRINGCLEAN_MODEL_SEEDS", 3)))


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_live_is_lost_and_all_garbage_goes(springclean, server, seed):
    seen = Trial(springclean, server, seed).run()

    print(f"\nseed {seed}: {dict(seen)}")
    removals = ("sentinels", "index_members", "bucket_members", "expiration_members", "index_lists")
    assert all(seen[what] for what in (*removals, "SIGKILL")), seen
