"""Reads members' metrics again and again, as a monitoring system would."""

import collections
import http.client
import threading
import time

# `state` is "connected", "cut off" or "down". Times are monotonic seconds.
Sighting = collections.namedtuple("Sighting", "asked answered state leads limit")


def sight(member):
    asked = time.monotonic()
    try:
        metrics = member.metrics()
    except (OSError, http.client.HTTPException):
        return Sighting(asked, time.monotonic(), "down", False, None)
    except ValueError:
        # Just after a freeze, it answers that its ticks are late.
        metrics = {}
    is_connected = metrics.get("tidegate_fleet_connected")
    return Sighting(
        asked,
        time.monotonic(),
        "connected" if is_connected else "cut off",
        bool(is_connected and metrics.get('tidegate_fleet_leader{monitor="job"}')),
        metrics.get('tidegate_monitor_limit{monitor="job"}'),
    )


class Watcher:
    """At work inside a `with`."""

    def __init__(self, members, interval=0.1):
        self.interval = interval
        self.sightings = {member: [] for member in members}
        self.has_ended = threading.Event()
        self.threads = [
            threading.Thread(target=self.watch, args=(member,), daemon=True) for member in members
        ]

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.has_ended.set()
        for thread in self.threads:
            thread.join()

    def watch(self, member):
        while not self.has_ended.wait(self.interval):
            self.sightings[member].append(sight(member))

    def since(self, member, start):
        return [each for each in self.sightings[member] if each.asked >= start]
