"""Files and readings for the tests of gates."""

DURABLE = 'state_dir = "state";'


def gated(keys="", top=DURABLE):
    """A file with the cut-over gate `g`, which allows a lag of 10, and the reassign gate `r`."""
    cutover = f'g = {{ kind = "cutover"; allowed_lag = 10; {keys} }};'
    return f'{top}\ngates = {{ {cutover} r = {{ kind = "reassign"; }}; }};\n'


def replica(name, role, frontier, **fields):
    return {"id": name, "role": role, "collections": {"log": {"frontier": frontier}}, **fields}


def behind(lag, **fields):
    return [replica("old", "outgoing", 1000), replica("new", "target", 1000 - lag, **fields)]


def ruling(answer):
    return answer["verdict"], answer["reason"]


def events(host):
    return [(entry["id"], entry["event"]) for entry in host.call("audit", name="g")["entries"]]
