"""Tables for tests/bench/calls.md."""


def figure(value):
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def duration(seconds):
    unit, scale = (
        ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6) if seconds >= 1e-6 else ("ns", 1e9)
    )
    return f"{figure(seconds * scale)} {unit}"


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def heading(*titles):
    print()
    row(*titles)
    print("|" + "---|" * len(titles))


def target(what, cost, guide, baseline, ratio, most):
    """A row like those of bench_calls. Returns whether the ratio is within its bound."""
    verdict = f"{most:g}" if ratio <= most else f"{most:g}: FAILED"
    row(what, cost, guide, baseline, f"{ratio:.2f}", verdict)
    return ratio <= most
