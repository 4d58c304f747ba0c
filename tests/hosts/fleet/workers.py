"""Greedy workers, which take from `pace` all that their members give."""

import collections
import http.client
import json
import threading
import time

# The member gave `batch` at some time between the other two, which are monotonic seconds.
Grant = collections.namedtuple("Grant", "asked answered batch")


class Workers:
    """One on each member, at work inside a `with`. Each outlasts its member's restarts."""

    def __init__(self, members, monitor="job", rest=0.02):
        self.monitor, self.rest = monitor, rest
        self.grants = {member: [] for member in members}
        self.has_ended = threading.Event()
        self.threads = [
            threading.Thread(target=self.work, args=(member,), daemon=True) for member in members
        ]

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.has_ended.set()
        for thread in self.threads:
            thread.join()

    def work(self, member):
        while not self.has_ended.is_set():
            try:
                client = http.client.HTTPConnection("localhost")
                with member.connect() as client.sock:
                    self.take_turns(client, self.grants[member])
            except (OSError, http.client.HTTPException):
                self.has_ended.wait(0.05)

    def take_turns(self, client, grants):
        batch = 0
        while client.sock and not self.has_ended.is_set():
            request = json.dumps({"name": self.monitor, "client": "worker", "done": batch})
            asked = time.monotonic()
            client.request("POST", "/v1/pace", request.encode())
            turn = json.loads(client.getresponse().read())
            if batch := turn.get("batch", 0):
                grants.append(Grant(asked, time.monotonic(), batch))
            self.has_ended.wait(max(self.rest, 0 if batch else turn.get("wait", 0) / 1000))

    def taken(self, start, end):
        """By each member's worker, between those monotonic times."""
        return [
            sum(grant.batch for grant in grants if start <= grant.answered < end)
            for grants in self.grants.values()
        ]

    def rates(self, seconds):
        """Each member's, over the next `seconds`."""
        start = time.monotonic()
        time.sleep(seconds)
        end = time.monotonic()
        return [total / (end - start) for total in self.taken(start, end)]


def rates(members, seconds, monitor="job"):
    """What a new greedy worker on each member gets, a second."""
    with Workers(members, monitor) as workers:
        return workers.rates(seconds)
