"""What a fleet promises, judged from what its workers, operators and etcd saw.

Times are monotonic seconds. Each check returns how much it looked at, and what it found wrong."""

import collections
import itertools
import json
import math

WINDOW = 5
STEP = 0.1
TOLERANCE = 0.1
# The default, which the members run with.
LEASE = 3

# `limit` is 0 for a pause and None for a resume. `reach` is "fleet" if the member acknowledged it
# for all but those `pending`, "member" if only for itself, and None if it did not.
Control = collections.namedtuple(
    "Control", "sent answered member limit reach pending error", defaults=[None]
)
Ruling = collections.namedtuple("Ruling", "id member verdict")


def held_by_all_at(control):
    """A member that has not heard of a control goes on with its share until its lease ends."""
    if control.reach != "fleet":
        return math.inf
    return control.answered + (LEASE if control.pending else 0)


def limit_at(moment, controls, first_limit):
    """The highest that may be in force, if the policy holds still. Pauses are judged apart.

    A limit counts from when it is sent, until one sent after its answer holds on all. A resume
    goes on from the last limit that the leader applied, so only one that all did rules it out."""
    sent = [each for each in controls if each.sent <= moment and each.limit != 0]
    latest_resume = max((each.answered for each in sent if each.limit is None), default=-math.inf)
    limits = [each for each in sent if each.limit]
    settled = [
        each.sent
        for each in limits
        if held_by_all_at(each) <= moment and (not each.pending or each.sent > latest_resume)
    ]
    if not settled:
        return max([first_limit, *(each.limit for each in limits)])
    return max(each.limit for each in limits if each.answered >= max(settled))


def cut_off_spans(sightings):
    """From the sighting before each that shows it cut off, to the one after."""
    padded = [*sightings[:1], *sightings, *sightings[-1:]]
    return [
        (before.asked, after.answered)
        for before, each, after in zip(padded, padded[1:], padded[2:], strict=False)
        if each.state == "cut off"
    ]


def window_totals(steps):
    sums = [0, *itertools.accumulate(steps)]
    return [late - early for early, late in zip(sums, sums[round(WINDOW / STEP) :], strict=False)]


def window_ratios(grants, rate_at, start, end):
    """For a window from each step: when it starts, and its work over what `rate_at` gives."""
    count = int((end - start) / STEP)
    done = [0] * count
    for grant in itertools.chain(*grants.values()):
        if 0 <= (step := math.floor((grant.answered - start) / STEP)) < count:
            done[step] += grant.batch
    allowed = [STEP * rate_at(start + (step + 0.5) * STEP) for step in range(count)]
    pairs = zip(window_totals(done), window_totals(allowed), strict=True)
    return [(start + step * STEP, work / bound) for step, (work, bound) in enumerate(pairs)]


def bound_ratios(grants, sightings, controls, first_limit, floor, start, end):
    """As window_ratios, against the limit plus the cut-off members' parts of the floor."""
    spans = [cut_off_spans(each) for each in sightings.values()]

    def bound_at(moment):
        cut_off = sum(any(begin <= moment <= stop for begin, stop in each) for each in spans)
        return limit_at(moment, controls, first_limit) + floor * cut_off / len(spans)

    return window_ratios(grants, bound_at, start, end)


def binds_from(pause, member, sightings):
    """A member that is cut off cannot know of a pause, so it is bound once it is back."""
    if member is pause.member:
        return pause.answered
    if pause.reach != "fleet":
        return math.inf
    heard = pause.answered + (LEASE if member.name in pause.pending else 0)
    moments = (
        each.answered for each in sightings if each.asked >= heard and each.state != "cut off"
    )
    return next(moments, math.inf)


def lost_pauses(grants, sightings, controls):
    """Counts the acknowledged pauses that had time to bind, and lists members that broke any.

    Only a resume or limit that was still unanswered when the pause was sent, or later, lifts it."""
    count, faults = 0, []
    for pause in (each for each in controls if each.limit == 0 and each.reach):
        lifting = (each for each in controls if each.limit != 0 and each.answered >= pause.sent)
        end = min((each.sent for each in lifting), default=math.inf)
        count += end > pause.answered
        for member, given in grants.items():
            start = binds_from(pause, member, sightings[member])
            if work := [each for each in given if start <= each.asked and each.answered <= end]:
                faults.append(f"{member} granted {len(work)} batches from {work[0]} under {pause}")
            # With no share it would give no work, even if it had forgotten the pause.
            seen = (
                each for each in sightings[member] if start <= each.asked and each.answered <= end
            )
            later = itertools.dropwhile(lambda each: each.limit != 0, seen)
            if lapse := next((each for each in later if each.limit), None):
                faults.append(f"{member} dropped {pause}: {lapse}")
    return count, faults


def split_verdicts(rulings):
    """Counts the ids that got a verdict, and lists those that got two."""
    by_id = collections.defaultdict(list)
    for ruling in rulings:
        by_id[ruling.id].append(ruling)
    split = [each for each in by_id.values() if len({ruling.verdict for ruling in each}) > 1]
    return len(by_id), [f"two verdicts: {each}" for each in split]


def deposed_writes(changes):
    """From a fleet's history in etcd: counts the limit's writes, and lists those that were not made
    by the leader of the time. A leader writes the limit with each change of shares."""
    term, count, faults = None, 0, []
    for key, pair in changes:
        if key == "common/leaders/job":
            term = pair and pair["create_revision"]
        elif key == "common/limits/job" and pair:
            count += 1
            if json.loads(pair["value"])["term"] != term:
                faults.append(f"a deposed leader wrote {pair} in the term {term}")
    return count, faults
