"""`./run soak MINUTES`: a real `tidegate serve` under light traffic must not grow."""

import sys
import tempfile
import time
from pathlib import Path

import growth
from daemon import Daemon
from surroundings import Surroundings, exporter
from traffic import Traffic

# Of the run: histories fill, and buffers reach their largest, in this part.
WARM_UP = 1 / 5


def soak(daemon, surroundings, seconds):
    """Returns the samples that follow the warm-up."""
    traffic = Traffic(daemon, surroundings)
    samples = []

    print("Filling the table of verdicts to its cap")
    traffic.fill_verdicts()
    print(f"Soaking for {seconds / 60:g} minutes\n{growth.HEADINGS}")
    started, spent, own = time.monotonic(), growth.processor_seconds(daemon), time.process_time()
    shown = 0
    while (elapsed := time.monotonic() - started) < seconds:
        traffic.cycle()
        # Always at the same point of the cycle, so that like is compared with like.
        sample = growth.sample(daemon)
        if elapsed >= seconds * WARM_UP:
            samples.append(sample)
        if elapsed >= shown * seconds / 10:
            print(growth.row(f"{elapsed / 60:.1f} min", sample))
            shown += 1
    print(traffic.summary())
    print(
        f"Share of a core: {(growth.processor_seconds(daemon) - spent) / elapsed:.1%} for the"
        f" daemon and its commands, {(time.process_time() - own) / elapsed:.1%} for the traffic"
    )
    return samples


def main(minutes):
    with tempfile.TemporaryDirectory(prefix="tidegate-soak-") as name, exporter() as url:
        surroundings = Surroundings(Path(name), url)
        daemon = Daemon(Path(name, "soak.conf"), surroundings.config(0))
        try:
            samples = soak(daemon, surroundings, minutes * 60)
        except BaseException:
            print(*daemon.log().splitlines()[-40:], sep="\n", file=sys.stderr)
            raise
        finally:
            code = daemon.stop()
        assert code == 0, daemon.log()[-4000:]
    early, late = growth.ends(samples)
    grown = growth.grown(early, late)
    print(growth.row("early", early), growth.row("late", late), sep="\n")
    print(f"GREW: {', '.join(grown)}" if grown else "Flat.")
    return bool(grown)


sys.exit(main(int(sys.argv[1])))
