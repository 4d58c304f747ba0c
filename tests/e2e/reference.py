"""The metrics that the reference lists, and those that a daemon publishes."""

import re

from driver import ROOT

PAGE = ROOT / "docs/reference.md"


def listed_metrics():
    """{name: (type, labels)}, by the rules that the page itself states."""
    listed = {}
    for section in PAGE.read_text().split("\n## "):
        shared = re.findall(r"Its metrics have the label `(\w+)`", section)
        for name, kind, meaning in re.findall(
            r"^\| `(tidegate_\w+)` \| (\w+) \| (.*)", section, re.M
        ):
            own = re.findall(r"`(\w+)`", meaning.partition(" by ")[2])
            listed[name] = (kind, {*shared, *own})
    return listed


def published_metrics(daemon):
    text = daemon.call("metrics")["text"]
    kinds = dict(re.findall(r"^# TYPE (\w+) (\w+)", text, re.M))
    return {
        name: (kinds[name], set(re.findall(r'(\w+)="', labels)))
        for name, labels in re.findall(r"^(\w+)(\S*) ", text, re.M)
    }
