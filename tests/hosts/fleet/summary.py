"""Prints results as Markdown."""

import statistics

from faults import FAULTS

TAKEOVER_AIM = 5


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def heading(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def spread(seconds):
    return f"{statistics.median(seconds):.2f}, {max(seconds):.2f}" if seconds else ""


def summarise_runs(reports):
    episodes = [episode for report in reports for episode in report["episodes"]]

    def times(key, fault=None):
        return [each[key] for each in episodes if key in each and fault in (None, each["fault"])]

    def total(count):
        return sum(report[count] for report in reports)

    heading("fault", "times", "takeover, s: median, most", "all back, s: median, most")
    for name in sorted(FAULTS):
        rejoins = times("rejoin", name)
        row(name, len(rejoins), spread(times("takeover", name)), spread(rejoins))

    worst = max(report["worst"] for report in reports)
    in_time = sum(seconds < TAKEOVER_AIM for seconds in times("takeover"))
    heading(f"in {len(reports)} seeds", "count")
    row("windows", f"{total('windows')}, the fullest at {worst:.3f} of the bound")
    row("acknowledged pauses", total("pauses"))
    row("contested ids", f"{total('ids')}, of which {total('commits')} committed")
    row("leaders' writes in etcd's history", total("writes"))
    row("deposed leaders' writes delivered late", total("late_writes"))
    row("takeovers", f"{len(times('takeover'))}, of which {in_time} in under {TAKEOVER_AIM} s")
    row("new leaders' limits compared", len(times("new_limit")))
    row("broken promises", sum(len(report["problems"]) for report in reports))
