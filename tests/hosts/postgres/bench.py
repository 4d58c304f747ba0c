"""A backfill beside pgbench, whose load alternates between 10% and 70% of capacity.

PHASE_SECONDS and ROUNDS in the environment make it longer or shorter. It leaves adaptive's
histories in the build folder, for `tidegate replay`.
"""

import contextlib
import os
import re
import statistics
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from cluster import Server, Session, installation
from driver import BUILD
from psycopg2 import errors

PHASE = int(os.environ.get("PHASE_SECONDS", "4"))
ROUNDS = int(os.environ.get("ROUNDS", "3"))
CLIENTS = 16
SCALE = 4
ROWS = 500000
MOST = 1000000
UNTHROTTLED = 2**62
# The bound is this many times the p99 at 70% load with no job.
ALLOWANCE = 2

READS = (
    f"\\set id random(1, {SCALE} * 100000 - 100)\nBEGIN;\n"
    + "".join(f"SELECT abalance FROM pgbench_accounts WHERE aid = :id + {n};\n" for n in range(4))
    + "SELECT sum(abalance) FROM pgbench_accounts WHERE aid BETWEEN :id AND :id + 99;\nEND;\n"
)
ENDLESS_BACKFILL = """DO $$ BEGIN LOOP
    CALL tidegate.backfill(clock_timestamp()::text, 'items', 'touched = touched + 1',
                           monitor => '%s');
END LOOP; END $$"""


def p99(latencies):
    return statistics.quantiles(latencies, n=100)[-1]


def spread(values, digits=0):
    middle, least, most = (f"{pick(values):,.{digits}f}" for pick in (statistics.median, min, max))
    return f"{middle} ({least} to {most})"


@dataclass
class Load:
    server: Server
    script: tuple[str, ...]
    capacity: float = 0

    def pgbench(self, seconds, *options):
        return self.server.run(
            "pgbench", "-n", "-M", "prepared", "-c", CLIENTS, "-T", seconds, *self.script, *options
        )

    def throughput(self, seconds):
        return float(re.search(r"tps = ([\d.]+)", self.pgbench(seconds))[1])

    def p99_at(self, share, seconds):
        """In milliseconds from when a transaction was due, so queueing in the client counts."""
        self.pgbench(seconds, "-R", share * self.capacity, "-l", "--log-prefix=latency")
        (log,) = self.server.folder.glob("latency.*")
        latencies = [int(line.split()[2]) / 1000 for line in log.read_text().splitlines()]
        log.unlink()
        return p99(latencies)


def configure(server, busy):
    paced = f"enabled = true; busy = {busy:.3f}; min_limit = 100; max_limit = {MOST};"
    server.configure(
        f"""plugin = "adaptive"; monitors = {{
        adaptive = {{ {paced} }}; classic = {{ plugin = "classic"; {paced} }}; fixed = {{}}; }};"""
    )
    for monitor in ("adaptive", "classic"):
        hold(server, monitor)


def hold(server, monitor):
    """Keeps a policy from learning from other contenders' runs."""
    server.sql(
        'SELECT tidegate.set_limit(monitor, "limit") FROM tidegate.status WHERE monitor = %s',
        monitor,
    )


@contextlib.contextmanager
def backfilling(server, contender):
    """Gives a function that counts the rows done. A contender is a monitor or a fixed rate."""
    monitor = contender if isinstance(contender, str) else "fixed"
    if monitor == "fixed":
        server.sql("SELECT tidegate.set_limit('fixed', %s)", contender)
    else:
        server.sql("SELECT tidegate.resume(%s)", monitor)
    server.sql("TRUNCATE tidegate.backfills")
    session = Session(server)
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(session, ENDLESS_BACKFILL % monitor)
        try:
            yield lambda: server.sql(
                "SELECT coalesce(sum(rows_changed), 0)::float8, clock_timestamp() "
                "FROM tidegate.backfills"
            )
        finally:
            hold(server, monitor)
            session.connection.cancel()
        if not isinstance(job.exception(), errors.QueryCanceled):
            job.result()
    session.connection.close()


def run(load, contender, phase):
    """Rows a second, and the p99 of the quiet phase and of the busy one."""
    load.server.sql("CHECKPOINT")
    with backfilling(load.server, contender) as done:
        before, began = done()
        quiet, busy = load.p99_at(0.1, phase), load.p99_at(0.7, phase)
        after, ended = done()
    return (after - before) / (ended - began).total_seconds(), quiet, busy


def calibrate(load):
    """Fixes the client's bound, and `busy` by the same rule from what the server sees."""
    sql = load.server.sql
    load.capacity = statistics.median(load.throughput(1) for _ in range(3))
    began = sql("SELECT now()")
    bound = ALLOWANCE * statistics.median(load.p99_at(0.7, 1) for _ in range(5))
    busy = ALLOWANCE * sql(
        "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY signal) FROM tidegate.history "
        "WHERE monitor = 'fixed' AND at > %s AND demand > 0",
        began,
    )
    # Drops what the policies learned under another load.
    load.server.configure("monitors = { fixed = {}; };")
    configure(load.server, busy)
    return bound, busy


def fixed_rates(load, bound):
    """Three rates, each twice the last, about the highest that keeps the bound in a short trial."""
    low, high = 1000, MOST / 2
    for _ in range(4):
        rate = round((low * high) ** 0.5)
        with backfilling(load.server, rate):
            low, high = (rate, high) if load.p99_at(0.7, 2) <= bound else (low, rate)
    middle = int(round(low, -2))
    return [middle // 2, middle, middle * 2]


def label(contender):
    if isinstance(contender, str):
        return f"`{contender}`"
    return "unthrottled" if contender == UNTHROTTLED else f"fixed at {contender:,}"


def compare(title, load, phase, rounds):
    bound, busy = calibrate(load)
    print(f"\n{title}: capacity {load.capacity:,.0f} transactions/s; p99 bound {bound:.1f} ms;")
    print(f"`busy` {busy:.1f} ms; {rounds} rounds of two {phase} s phases; median (range).\n")
    rates = fixed_rates(load, bound)
    runs = {contender: [] for contender in [*rates, "adaptive", "classic", UNTHROTTLED]}
    for turn in range(rounds):
        for contender in list(runs)[:: -1 if turn % 2 else 1]:
            runs[contender].append(run(load, contender, phase))
            if contender == "adaptive":
                history = load.server.sql("SELECT tidegate.report('history', 'adaptive')::text")
                (BUILD / f"adaptive-{title.lower()}-{turn}.json").write_text(history)

    print("| pacing | rows/s | p99 at 10%, ms | p99 at 70%, ms | keeps the bound |")
    print("|---|---|---|---|---|")
    done, keeps = {}, {}
    for contender, results in runs.items():
        rows, quiet, loaded = zip(*results, strict=True)
        done[contender] = statistics.median(rows)
        keeps[contender] = max(statistics.median(quiet), statistics.median(loaded)) <= bound
        cells = [label(contender), spread(rows), spread(quiet, 1), spread(loaded, 1)]
        print("|", " | ".join(cells), "|", "yes" if keeps[contender] else "no", "|")

    kept = [rate for rate in [*rates, UNTHROTTLED] if keeps[rate]]
    if not kept:
        print("\nNone of these fixed rates kept the bound.")
        return
    print(
        f"\n`adaptive` did {done['adaptive'] / done[kept[-1]]:.1f}x the work of {label(kept[-1])},"
        f" and {'kept' if keeps['adaptive'] else 'broke'} the bound."
    )
    if kept[-1] == rates[-1]:
        print("A higher fixed rate may keep the bound too.")


def idle_cost(server):
    """One-row reads make the most transactions, and so the most work for the extension."""
    load = Load(server, ("-S",))
    runs = {"": [], "tidegate": []}
    for turn in range(ROUNDS + 2):
        for libraries in list(runs)[:: -1 if turn % 2 else 1]:
            server.restart(shared_preload_libraries=libraries)
            runs[libraries].append(load.throughput(max(PHASE // 2, 1)))
    print("\n| with no job | `pgbench -S`, transactions/s |\n|---|---|")
    print(f"| stock | {spread(runs[''])} |\n| extension loaded | {spread(runs['tidegate'])} |")
    stock, loaded = map(statistics.median, runs.values())
    width = (max(runs[""]) - min(runs[""])) / stock
    print(f"\nThe extension cost {1 - loaded / stock:.1%}; the stock runs spread over {width:.1%}.")


def prepare(server):
    server.create(shared_buffers="512MB", min_wal_size="2GB", max_wal_size="4GB", autovacuum="off")
    server.start()
    server.sql("CREATE EXTENSION tidegate; SET tidegate.foreground = off")
    configure(server, 1000)
    server.run("pgbench", "-iq", "-s", SCALE)
    (server.folder / "reads.sql").write_text(READS)
    # Room in each page keeps the table the same from pass to pass.
    server.sql(
        "CREATE TABLE items (id int PRIMARY KEY, touched int, note text) WITH (fillfactor = 45);"
        "INSERT INTO items SELECT n, 0, md5(n::text) FROM generate_series(1, %s) n",
        ROWS,
    )
    server.sql("VACUUM ANALYZE")
    # This also leaves segments of WAL to reuse, so that no run pays for new ones.
    for _ in range(3):
        server.sql("UPDATE items SET touched = 0")


def main():
    with installation() as installed:
        server = Server(installed, "bench")
        try:
            prepare(server)
            compare("Reads", Load(server, ("-f", "reads.sql")), PHASE, ROUNDS)
            compare("Writes", Load(server, ("-N",)), max(PHASE // 2, 1), min(ROUNDS, 2))
            idle_cost(server)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
