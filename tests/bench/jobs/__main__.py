"""`tidegate run` and `tidegate throttle` beside a real service. ../jobs.md has the method."""

from cluster import installation
from comparison import pg_dump, tar
from native import main
from overhead import run_cost, throttle_speed

main(installation(), tar=tar, pg_dump=pg_dump, run=run_cost, throttle=throttle_speed)
