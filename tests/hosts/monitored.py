"""What the tests and benchmarks of HDFS and Kafka share."""

import signal
import time

# A monitor that leaves the file forgets what it has learned.
FORGETTING = "monitors = { other = {}; };"
# On a disk, the kernel would write back a long run's copies, and not a short one's.
IN_MEMORY = "/dev/shm"
COLUMNS = ("now", "signal", "used", "demand", "limit", "action")


def on_off_keys(threshold, floor, full_speed):
    """With these `classic` is the on-off rule, on the same signal as `adaptive` has."""
    levels = f"busy = {threshold:f}; healthy = {0.999 * threshold:f};"
    limits = f"limit = {floor}; min_limit = {floor}; max_limit = {full_speed};"
    return f"enabled = true; {levels} {limits} ramp_up = {full_speed}; ramp_down = {full_speed};"


def ticks_of(history):
    return [entry for entry in history["entries"] if entry["event"] == "tick"]


def tick_rows(ticks):
    return [COLUMNS, *([tick.get(column) for column in COLUMNS] for tick in ticks)]


def freeze(process, seconds):
    """Stops every thread, as a spent CPU quota does."""
    process.send_signal(signal.SIGSTOP)
    try:
        time.sleep(seconds)
    finally:
        process.send_signal(signal.SIGCONT)
