"""The parts of `./run soak`, which is too long to run with the tests."""

import contextlib

import growth
from daemon import eventually, paced
from surroundings import Surroundings, exporter
from traffic import Traffic


def test_a_cycle_of_the_soaks_traffic_gets_the_answers_that_it_expects(serve, tmp_path):
    with exporter() as url:
        surroundings = Surroundings(tmp_path, url)
        traffic = Traffic(serve(surroundings.config(0)), surroundings)
        traffic.cycle()
        status = traffic.call("status")
    assert (status["generation"], status["failed_reloads"], status["plugin"]) == (4, 3, "classic")


def test_the_soak_sees_memory_and_descriptors_that_are_held(serve):
    daemon = serve(paced())
    before = growth.sample(daemon)
    assert growth.grown(before, before) == []
    with contextlib.ExitStack() as held:
        for _ in range(4):
            held.enter_context(daemon.connect()).sendall(
                b"POST /v1/tick HTTP/1.1\r\nHost: a\r\nContent-Length: 2000000\r\n\r\n"
                + b" " * 1000000
            )
        wanted = {"resident KiB", "descriptors"}
        eventually(lambda: wanted <= set(growth.grown(before, growth.sample(daemon))))
