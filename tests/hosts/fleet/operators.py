"""Sends controls and cut-overs to members that may be dead or frozen, and notes the answers."""

import http.client
import itertools
import threading
import time

from checks import Control, Ruling
from cluster import replicas


def answer_of(member, op, **fields):
    try:
        return member.call(op, **fields)
    except (OSError, http.client.HTTPException) as error:
        return {"error": {"message": repr(error)}}


def reach_of(answer, names):
    """Control's `reach`, `pending` and `error`."""
    if "error" in answer:
        return None, (), answer["error"]["message"]
    unapplied = answer["fleet"]["unapplied"]
    reach = "fleet" if answer["fleet"]["shared"] else "member"
    return reach, tuple(names if unapplied is None else unapplied), answer["fleet"]["error"]


class Operators:
    def __init__(self, members):
        self.names = [member.name for member in members]
        self.controls, self.rulings, self.ids = [], [], []
        self.numbers = itertools.count()
        self.threads = []

    def meanwhile(self, action, *arguments):
        """A frozen member answers only once it is thawed."""
        thread = threading.Thread(target=action, args=arguments, daemon=True)
        thread.start()
        self.threads.append(thread)

    def await_answers(self):
        while self.threads:
            self.threads.pop().join()

    def control(self, member, limit):
        """0 pauses, and None resumes."""
        sent = time.monotonic()
        if limit is None:
            answer = answer_of(member, "resume", name="job")
        else:
            answer = answer_of(member, "set_limit", name="job", limit=limit)
        control = Control(sent, time.monotonic(), member, limit, *reach_of(answer, self.names))
        self.controls.append(control)
        return control

    def note(self, id, member, answer):
        if answer.get("verdict") in ("commit", "rollback"):
            self.rulings.append(Ruling(id, member, answer["verdict"]))

    def ask(self, id, member, has_caught_up=True, delay=0):
        time.sleep(delay)
        answer = answer_of(member, "cutover", name="g", id=id, replicas=replicas(has_caught_up))
        self.note(id, member, answer)
        return answer

    def abort(self, id, member, delay):
        time.sleep(delay)
        self.note(id, member, answer_of(member, "abort", name="g", id=id))

    def contest(self, opener, aborter, committers, abort_delay):
        """Opens a new cut-over, and then races an abort against calls that would commit it."""
        id = f"id{next(self.numbers)}"
        self.ids.append(id)
        self.ask(id, opener, has_caught_up=False)
        self.meanwhile(self.abort, id, aborter, max(abort_delay, 0))
        for member in committers:
            self.meanwhile(self.ask, id, member, True, max(-abort_delay, 0))
