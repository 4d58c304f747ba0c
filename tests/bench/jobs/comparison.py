"""tar and pg_dump in the service's container, under tidegate and under the usual alternatives."""

import shlex
from contextlib import contextmanager
from dataclasses import dataclass, replace

from bench_server import TERMS, address_of
from native import QUOTA_CORES, load_client
from pacing_comparison import Contest, chosen_by, judge
from pipeline import pipeline
from quota import cpu_quota
from service import serving

CONTENDERS = ("none", "unthrottled", "nice", "cpulimit", "pv", "adaptive", "outside")
JOB_TERMS = replace(TERMS, unit="kB/s", warm_up_rounds=1, rounds=3, rival_share=0.8)
NICE = "nice -n 19 ionice -c 3"
# Far more than pg_dump can write.
THROTTLE_MAX = 10**9
ORDERS = """CREATE UNLOGGED TABLE orders AS
    SELECT n AS id, hashint4(n) AS customer, (n %% 99991 * 0.01)::numeric(8, 2) AS total,
        timestamptz '2020-01-01' + n * interval '1.7 s' AS placed
    FROM generate_series(1, %s) n"""
ARCHIVED_ROWS = 200_000
ARCHIVED_COPIES = 1000
DUMPED_ROWS = 5_000_000


@dataclass(frozen=True)
class Scripts:
    """A job under each kind of pacing. LIMIT stands for a fixed limit, and ENTER for a command that
    moves its shell under the quota. All but `outside` run wholly under it."""

    unthrottled: str
    nice: str
    cpulimit: str
    pv: str
    adaptive: str
    outside: str
    reader: str | None = None


class Stage:
    def __init__(self, service, quota, load):
        self.folder, self.load = service.server.folder, load
        self.enter = f"echo $BASHPID >{quota.members}"

    def job(self, script, reader):
        return pipeline(script.replace("ENTER", self.enter), self.folder, reader)

    def history(self):
        return ()


@contextmanager
def container(installed, name, rows):
    with cpu_quota(QUOTA_CORES) as quota, serving(installed, name) as service:
        server = service.server
        server.sql(ORDERS, rows)
        # Or else the first dump would pay for marking the rows as visible.
        server.sql("VACUUM (FREEZE, ANALYZE)")
        with load_client("postgres", address_of(server), bound=TERMS.bound) as load:
            quota.add(server.process.pid)
            quota.add(service.health.pid)
            yield service, Stage(service, quota, load)


def compare(title, stage, scripts):
    chosen = chosen_by("CONTENDERS", CONTENDERS)
    contest = Contest(stage, replace(JOB_TERMS, title=title))

    def inside(script, limit=0):
        return stage.job(f"ENTER; {script}".replace("LIMIT", str(limit)), scripts.reader)

    contest.print_heading()
    rivals = []
    if "none" in chosen:
        no_job = contest.no_job()
    if chosen & {"unthrottled", "pv"}:
        unthrottled = contest.rival("Unthrottled", inside(scripts.unthrottled))
    if "nice" in chosen:
        rivals.append(contest.rival("`nice`", inside(scripts.nice)))
    if "cpulimit" in chosen:
        # It takes whole percentages, and only the lowest few can be safe.
        for limit in range(1, round(100 * QUOTA_CORES)):
            rivals.append(contest.rival(f"`cpulimit -l {limit}`", inside(scripts.cpulimit, limit)))
            if not rivals[-1].is_safe:
                break
    if "pv" in chosen:
        rivals += contest.bisect(
            "`pv -L {}`", lambda limit: inside(scripts.pv, limit), 1000 * unthrottled.rate
        )
    if "adaptive" in chosen:
        adaptive = contest.learner("tidegate", inside(scripts.adaptive))
    if "outside" in chosen:
        contest.learner("tidegate, outside the quota", stage.job(scripts.outside, scripts.reader))
    if chosen != set(CONTENDERS):
        print("\nNo verdict, since some contenders were left out.")
        return True
    passed, reason = judge(no_job, unthrottled, rivals, [], adaptive)
    print(f"\n{'Passed' if passed else 'Failed'}. {reason}")
    return passed


def tar(installed):
    with container(installed, "tar", ARCHIVED_ROWS) as (service, stage):
        service.server.sql("COPY orders TO %s CSV", str(stage.folder / "orders.csv"))
        (stage.folder / "files").write_text("orders.csv\n" * ARCHIVED_COPIES)
        # Without this option, tar stores a file that it has seen as a link.
        files = "--hard-dereference -T files"
        job, run = f"tar czf - {files}", service.tidegate("run")
        # Each limiter is put right before gzip, which does nearly all of the work.
        scripts = Scripts(
            unthrottled=job,
            nice=f"{NICE} {job}",
            cpulimit=f"tar cf - {files} | cpulimit -q -f -l LIMIT -- gzip",
            pv=f"tar cf - {files} | pv -q -L LIMIT | gzip",
            adaptive=f"{run} -- {job}",
            outside=f"{run} -- bash -c 'ENTER; exec {job}'",
            reader="tar",
        )
        return compare("tar", stage, scripts)


def pg_dump(installed):
    with container(installed, "pg_dump", DUMPED_ROWS) as (service, stage):
        dump = shlex.join(
            [str(service.server.programs / "pg_dump"), "-t", "orders", address_of(service.server)]
        )
        throttle = f"{service.tidegate('throttle')} --max {THROTTLE_MAX}"

        def job(wrapper=""):
            return f"while {wrapper} {dump}; do :; done"

        scripts = Scripts(
            unthrottled=job(),
            nice=job(NICE),
            cpulimit=job("cpulimit -q -f -l LIMIT --"),
            pv=f"{job()} | pv -q -L LIMIT",
            adaptive=f"{job()} | {throttle}",
            outside=f"(ENTER; {job()}) | {throttle}",
        )
        return compare("pg_dump", stage, scripts)
