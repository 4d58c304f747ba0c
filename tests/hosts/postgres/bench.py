"""A backfill beside a foreground load."""

from cluster import installation
from contest import compare
from native import idle_cost, main
from recovery import recovery
from stage import TERMS, address_of, running, under_quota


def idle(installed):
    stock = running(installed, "stock", shared_preload_libraries="")
    return idle_cost("postgres", (stock, running(installed, "idle")), address_of)


def pacing(installed):
    with under_quota(installed, "pacing") as stage:
        return compare(stage, TERMS)


if __name__ == "__main__":
    main(installation(), idle=idle, pacing=pacing, recovery=recovery)
