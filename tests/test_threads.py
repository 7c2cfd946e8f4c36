import time

import pytest

from featrank import threads


def test_an_interrupt_while_progress_is_drawn_cancels_the_waiting_work(monkeypatch):
    def interrupted(items, task):
        raise KeyboardInterrupt

    monkeypatch.setattr(threads, "tracked", interrupted)
    done = []
    with threads.at_most(2), pytest.raises(KeyboardInterrupt):
        threads.in_parallel(lambda item: done.append(time.sleep(0.05)), range(200), "Work")
    assert len(done) < 200
