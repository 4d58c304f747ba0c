"""A backfill or a vacuum beside a foreground load."""

from bench_server import TERMS, address_of, running, under_quota
from bench_vacuum import vacuum
from cluster import installation
from native import idle_cost, main
from pacing_comparison import compare
from recovery import recovery


def idle(installed):
    stock = running(installed, "stock", shared_preload_libraries="")
    return idle_cost("postgres", (stock, running(installed, "idle")), address_of)


def pacing(installed):
    with under_quota(installed, "pacing") as stage:
        return compare(stage, TERMS)


if __name__ == "__main__":
    main(installation(), idle=idle, pacing=pacing, recovery=recovery, vacuum=vacuum)
