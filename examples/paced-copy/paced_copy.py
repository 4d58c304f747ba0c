#!/usr/bin/python3
"""Copies a file, and slows down while a reader of the same disk is kept waiting.

It never overwrites. The bytes go to TARGET.part, which gets its name once it is whole and on disk.
"""

import argparse
import json
import mmap
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import BinaryIO

HERE = Path(__file__).resolve().parent
TICK_SECONDS = 0.25
CHUNK_BYTES = 256 << 10
PAGE_BYTES = 4096


class Reader(threading.Thread):
    """Stands for the foreground: times small random reads that bypass the page cache."""

    def __init__(self, path: Path) -> None:
        super().__init__(daemon=True)
        self.file = os.open(path, os.O_RDONLY | os.O_DIRECT)
        self.latencies: list[float] = []
        self.waiting_since: float | None = None

    def run(self) -> None:
        pages = os.fstat(self.file).st_size // PAGE_BYTES or 1
        aligned = mmap.mmap(-1, PAGE_BYTES)
        while True:
            self.waiting_since = began = time.monotonic()
            os.preadv(self.file, [aligned], random.randrange(pages) * PAGE_BYTES)
            self.waiting_since = None
            self.latencies.append(time.monotonic() - began)
            time.sleep(0.01)

    def take_latency_ms(self) -> float | None:
        taken, self.latencies = self.latencies, []
        if not taken and (since := self.waiting_since):
            taken = [time.monotonic() - since]  # A stuck read is bad news, not a lack of news.
        return 1000 * sum(taken) / len(taken) if taken else None


def ask_limit(pipe: "subprocess.Popen[bytes]", latency_ms: float | None) -> int:
    assert pipe.stdin and pipe.stdout
    request = {"op": "tick", "name": "copy", "signal": latency_ms}
    pipe.stdin.write(json.dumps(request).encode() + b"\n")
    answer = json.loads(pipe.stdout.readline() or '{"error": {"message": "it has exited"}}')
    if "error" in answer:
        raise OSError(f"tidegate: {answer['error']['message']}")
    return int(answer["limit"])


def copy_for_a_tick(source: BinaryIO, target: BinaryIO, bytes_a_second: int) -> bool:
    """Spreads one tick's allowance over the tick. False once the source has ended."""
    began, allowance, done = time.monotonic(), int(bytes_a_second * TICK_SECONDS), 0
    if not allowance:
        time.sleep(TICK_SECONDS)
    while done < allowance and time.monotonic() < began + TICK_SECONDS:
        chunk = source.read(min(CHUNK_BYTES, allowance - done))
        if not chunk:
            return False
        done += target.write(chunk)
        time.sleep(max(0, began + done / bytes_a_second - time.monotonic()))
    return True


def copy(source: BinaryIO, target: BinaryIO, reader: Reader, command: list[str]) -> None:
    with subprocess.Popen(
        command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as pipe:
        print("seconds latency_ms limit_KiB/s copied_KiB")
        began, more = time.monotonic(), True
        while more:
            latency = reader.take_latency_ms()
            limit = ask_limit(pipe, latency)
            more = copy_for_a_tick(source, target, limit << 10)
            # Otherwise the kernel would save the writes up, and send them in one unpaced burst.
            target.flush()
            os.fdatasync(target.fileno())
            shown = "-" if latency is None else f"{latency:.2f}"
            seconds = time.monotonic() - began
            print(f"{seconds:7.2f} {shown:>10} {limit:11} {target.tell() >> 10:10}", flush=True)


def copy_safely(source: Path, target: Path, command: list[str]) -> None:
    if os.path.lexists(target):
        raise OSError(f"{target} exists")
    if not source.is_file():
        raise OSError(f"{source} is not a regular file")
    before = source.stat()
    reader = Reader(source)
    reader.start()
    part = Path(f"{target}.part")
    created = os.open(part, os.O_WRONLY | os.O_CREAT | os.O_EXCL, before.st_mode & 0o777)
    try:
        with open(created, "wb") as writing, source.open("rb") as reading:
            copy(reading, writing, reader, command)
        after = source.stat()
        if (after.st_size, after.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
            raise OSError(f"{source} changed during the copy")
    except BaseException:
        part.unlink()
        raise
    os.link(part, target)  # Unlike a rename, this fails if the name was taken in the meantime.
    part.unlink()


def main() -> None:
    in_prefix = (HERE / "../../../../bin/tidegate").resolve()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("-c", "--config", default=str(HERE / "paced_copy.conf"))
    parser.add_argument("--tidegate", default=str(in_prefix) if in_prefix.exists() else "tidegate")
    given = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        copy_safely(given.source, given.target, [given.tidegate, "pipe", "-c", given.config])
    except (OSError, KeyboardInterrupt) as error:
        sys.exit(f"{parser.prog}: {str(error) or 'interrupted'}")


if __name__ == "__main__":
    main()
