"""Every feature through every interface."""

import contextlib
import functools

import markdown
from interfaces import C, Http, Jni, Json, Pipe, Redis, Sql
from timing import Benchmark, measure
from workloads import SIZES, workloads

INTERFACES = {"c": C, "pipe": Pipe, "http": Http, "sql": Sql, "redis": Redis, "jni": Jni}
# A call's cost, against the sum of its interface's baseline, the C call and the JSON alone.
RATIO_MAX = {Pipe: 2, Http: 3, Sql: 10, Redis: 4, Jni: 3}
# In C, a large input's cost against the small one's, for each time that it is larger.
GROWTH_MAX = 3


def costs_at(size, kinds):
    """The workloads, and seconds by interface and feature. The baseline's feature is None."""
    offered = workloads(size)
    benchmarks = {}
    with contextlib.ExitStack() as stack:
        for kind in kinds:
            way = kind(stack, size, offered)
            if kind.baseline:
                benchmarks[kind, None] = Benchmark(way.baseline_pids, way.idle)
            for each in filter(way.offers, offered):
                run = functools.partial(way.call, each)
                benchmarks[kind, each.feature] = Benchmark(way.pids, run, len(each.requests))
        measure(benchmarks.values())
    return offered, {key: benchmark.seconds for key, benchmark in benchmarks.items()}


def cell(seconds, ratio, most):
    return f"{markdown.duration(seconds)} ({ratio:.1f}{'' if ratio <= most else ': FAILED'})"


def interface_cell(costs, kind, feature):
    if (kind, feature) not in costs:
        return ""
    parts = costs[kind, None] + costs[C, feature] + costs[Json, feature]
    return cell(costs[kind, feature], costs[kind, feature] / parts, RATIO_MAX[kind])


def print_table(names):
    """Returns whether every ratio is within its bound."""
    others = [kind for name, kind in INTERFACES.items() if name in names and kind is not C]
    (few, small), (many, large) = (costs_at(size, [C, Json, *others]) for size in SIZES)

    def baseline(kind):
        return f"{markdown.duration(min(small[kind, None], large[kind, None]))}: {kind.baseline}"

    rows = [["Baseline", "", baseline(C), "", *map(baseline, others)]]
    for lesser, greater in zip(few, many, strict=True):
        feature = lesser.feature
        growth = large[C, feature] / small[C, feature] / (greater.scale / lesser.scale)
        for workload, costs, in_c in (
            (lesser, small, markdown.duration(small[C, feature])),
            (greater, large, cell(large[C, feature], growth, GROWTH_MAX)),
        ):
            cells = [interface_cell(costs, kind, feature) for kind in others]
            json_alone = markdown.duration(costs[Json, feature])
            rows.append([feature.capitalize(), workload.input, in_c, json_alone, *cells])
    rows.append(["Bound", "", f"({GROWTH_MAX})", "", *(f"({RATIO_MAX[kind]})" for kind in others)])

    markdown.heading("feature", "input", *(kind.title for kind in (C, Json, *others)))
    for row in rows:
        markdown.row(*row)
    return not any("FAILED" in text for row in rows for text in row)
