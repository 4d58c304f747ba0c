"""Greedy workers, which take from `pace` all that their members give."""

import collections
import json
import threading
import time

# The member gave `batch` at some time between the other two, which are monotonic seconds.
Grant = collections.namedtuple("Grant", "asked answered batch")


def post(connection, answers, path, body):
    """Much cheaper than http.client, which matters to fifty workers on the members' cores."""
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    connection.sendall((head + body).encode())
    length = 0
    while line := answers.readline().strip().lower():
        if line.startswith(b"content-length:"):
            length = int(line.removeprefix(b"content-length:"))
    answer = answers.read(length)
    if not length or len(answer) < length:
        raise ConnectionError("the member closed the connection")
    return json.loads(answer)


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
                with member.connect() as connection, connection.makefile("rb") as answers:
                    self.take_turns(connection, answers, self.grants[member])
            except OSError:
                self.has_ended.wait(0.05)

    def take_turns(self, connection, answers, grants):
        batch = 0
        while not self.has_ended.is_set():
            request = json.dumps({"name": self.monitor, "client": "worker", "done": batch})
            asked = time.monotonic()
            turn = post(connection, answers, "/v1/pace", request)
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
