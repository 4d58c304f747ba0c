"""A request cannot take much of its host's memory, and the limit on that is above real use."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from driver import TIDEGATE
from gates import gated

MIB = 1 << 20
# The limit, pipe's copy of the request, and the process itself.
PEAK_MAX = (128 + 16 + 24) * MIB
GREEDY = {
    "objects": lambda: "[" + "{}," * 1_999_000 + "0]",
    "objects and arrays": lambda: "[" + "{},[]," * 999_000 + "0]",
    "strings": lambda: "[" + '"a",' * 1_999_000 + "0]",
    "keys": lambda: "{" + ",".join(f'"{number:x}":0' for number in range(1_500_000)) + "}",
}


def peak(host):
    status = Path(f"/proc/{host.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) << 10


def cutover(collections):
    def replica(number):
        position = {"frontier": 10**12} | ({"as_of": 10**8} if number % 2 else {})
        named = {f"public.t{index}": position for index in range(collections)}
        role = "target" if number % 2 else "outgoing"
        return {"id": str(number), "role": role, "collections": named}

    request = {"op": "cutover", "name": "g", "id": "x", "replicas": [*map(replica, range(8))]}
    return json.dumps(request, separators=(",", ":")).encode()


@pytest.mark.parametrize("shape", GREEDY)
def test_a_request_is_refused_at_the_limit_and_the_next_is_served(pipe, shape):
    host = pipe(gated(top=""))
    error = host.send(f'{{"op":"status","junk":{GREEDY[shape]()}}}'.encode())["error"]
    assert error["code"] == "too_large" and "128 MiB" in error["message"]
    assert peak(host) < PEAK_MAX
    assert host.call("status", junk=1)["error"]["code"] == "bad_request"


def test_a_cutover_of_250000_positions_fits_again_and_again(pipe):
    host, request = pipe(gated(top="")), cutover(31_250)
    for _ in range(3):
        assert "verdict" in host.send(request)
    assert peak(host) < PEAK_MAX


def test_the_limit_loses_no_id_that_leaves_a_queue(tmp_path):
    count = 500_000
    (tmp_path / "a.conf").write_text(
        'routers = { r = { backends = { a = { initial = "connecting"; }; }; default = "a";'
        f"queue_limit = {count}; }}; }};"
    )
    with open(tmp_path / "requests", "w+") as requests:
        for number in range(count):
            requests.write(f'{{"op":"route","name":"r","now":0,"id":"{number:0256}"}}\n')
        requests.write('{"op":"backend","name":"r","backend":"a","state":"ready"}')
        requests.seek(0)
        output = subprocess.check_output(
            [TIDEGATE, "pipe", "-c", tmp_path / "a.conf"], stdin=requests
        )
    (tmp_path / "requests").unlink()
    assert len(json.loads(output.splitlines()[-1])["released"]) == count
