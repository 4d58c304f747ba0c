"""The loop around the daemon's `pace` request."""

from __future__ import annotations

import contextlib
import logging
import operator
import os
import platform
import secrets
import time
from collections.abc import Generator

from ._daemon import Away, Daemon, Error

TIMEOUT_SECONDS = 10.0
LAST_REPORT_TIMEOUT_SECONDS = 1.0
FIRST_RETRY_SECONDS = 0.05
LONGEST_RETRY_SECONDS = 1.0

log = logging.getLogger("tidegate")


def count(name: str, value: int) -> int:
    # operator.index takes any library's integers, and no float.
    whole = operator.index(value)
    if whole < 0:
        raise ValueError(f"{name} must be 0 or more, not {whole}")
    return whole


class Pacer:
    """One worker's share of a monitor's limit. Give each thread its own.

    Name the daemon by its Unix `socket`, or by its `url` and the pace token, as `token` or in
    `token_file`. `client` is the worker's name in `tidegate status`. By default it is unique to
    this object and process. Workers that have the same name count as one.
    """

    def __init__(
        self,
        monitor: str,
        *,
        socket: str | os.PathLike[str] | None = None,
        url: str | None = None,
        token: str | None = None,
        token_file: str | os.PathLike[str] | None = None,
        client: str | None = None,
    ) -> None:
        self.monitor = monitor
        self._daemon = Daemon(socket, url, token, token_file)
        self._client = client
        self._nonce = secrets.token_hex(4)
        self._done = 0  # and not yet told to the daemon
        self._remaining: int | None = None
        self._is_in_batch = False
        self._state: object = None  # the daemon's last word for it

    @property
    def client(self) -> str:
        if self._client is not None:
            return self._client
        # The process id is read late, since a worker may have been forked with this object.
        return f"{platform.node()[:64]}-{os.getpid()}-{self._nonce}"

    def batches(self, max_batch: int | None = None) -> Generator[int, None, None]:
        """Yields how many units of work to do now, for ever: leave the loop when the job is done.

        It sleeps while the daemon says to wait or is away. Each batch is at most `max_batch`, and
        counts as done in full unless `report` says otherwise. Raises `Error` if the daemon refuses.
        """
        while True:
            self._done = size = self._await_batch(max_batch)
            self._is_in_batch = True
            try:
                yield size
            except GeneratorExit:
                self._report_last_batch()
                raise
            finally:
                self._is_in_batch = False

    def report(self, done: int | None = None, *, remaining: int | None = None) -> None:
        """Says how much of the current batch was `done`, in place of any earlier report on it.

        `remaining` is this worker's part of the work that is left. The forecast takes the sum.
        """
        if done is not None:
            if not self._is_in_batch:
                raise RuntimeError("report(done) belongs inside the loop over batches()")
            self._done = count("done", done)
        if remaining is not None:
            self._remaining = count("remaining", remaining)

    def _ask(self, max_batch: int | None, timeout: float) -> tuple[int, int]:
        """Gives the batch, and the milliseconds to wait. If it fails, the work stays to be told."""
        fields = {
            "name": self.monitor,
            "client": self.client,
            "done": self._done,
            "remaining": self._remaining,
            "max_batch": max_batch,
        }
        answer = self._daemon.call("pace", fields, timeout)
        batch, wait = answer.get("batch"), answer.get("wait") or 0
        if (
            type(batch) is not int
            or type(wait) is not int
            or min(batch, wait) < 0
            or not batch + wait
        ):
            raise Error(f"{self._daemon.address} answered with neither a batch nor a wait")
        self._done, self._remaining = 0, None
        state = answer.get("state")
        if state != self._state and state not in (None, "working", "waiting"):
            log.warning("tidegate holds %s: %s", self.monitor, state)
        self._state = state
        return batch, wait

    def _ask_until_answered(self, max_batch: int | None) -> tuple[int, int]:
        delay = FIRST_RETRY_SECONDS
        has_warned = False
        while True:
            try:
                turn = self._ask(max_batch, TIMEOUT_SECONDS)
            except Away as cause:
                if not has_warned:
                    log.warning("waiting for tidegate at %s: %s", self._daemon.address, cause)
                has_warned = True
                time.sleep(delay)
                delay = min(2 * delay, LONGEST_RETRY_SECONDS)
            else:
                if has_warned:
                    log.warning("tidegate at %s answers again", self._daemon.address)
                return turn

    def _await_batch(self, max_batch: int | None) -> int:
        while True:
            batch, wait = self._ask_until_answered(max_batch)
            if batch:
                return batch
            time.sleep(wait / 1000)

    def _report_last_batch(self) -> None:
        """Tries once, since a job that has ended should not wait for the daemon."""
        with contextlib.suppress(Away, Error):
            # The daemon charges the batch that it answers with, and that one will not be done.
            self._ask(1, LAST_REPORT_TIMEOUT_SECONDS)
