"""`tidegate serve`: starting, reloading and stopping."""

from daemon import TCP


def test_it_answers(serve):
    daemon = serve(f"monitors = {{ m = {{}}; }}; serve = {{ {TCP} }};")
    assert daemon.http("GET", "/healthz", tcp=True).text == "ok\n"
    assert daemon.monitor()["action"] == "off"
