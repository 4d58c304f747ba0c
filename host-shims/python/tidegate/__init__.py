"""Paces a job by the shared budget of a monitor in `tidegate serve`.

    pacer = tidegate.Pacer("backfill", socket="backfill.conf.sock")
    for size in pacer.batches():
        done = do_some_work(size)
        pacer.report(done)
        if done < size:
            break

The daemon decides every batch and every wait. This package only asks.
"""

from ._daemon import Error, NotFound, Unauthorized
from ._pacer import Pacer

__all__ = ["Error", "NotFound", "Pacer", "Unauthorized"]
