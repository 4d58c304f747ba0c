"""The tests' tidegate file."""

FLOOR = 100_000
CEILING = 400_000


def conf(plugin="classic", floor=FLOOR, ceiling=CEILING, keys="enabled = true;", batch="follower"):
    """Any measurable request time is busy, so no test depends on the machine's speed."""
    return f"""
plugin = "{plugin}";
monitors = {{ reassignment = {{
  {keys} busy = 0.01; limit = {floor}; min_limit = {floor}; max_limit = {ceiling};
  ramp_up = 100000; ramp_down = 200000;
}}; }};
routers = {{ fetch = {{
  backends = {{ leader = {{}}; follower = {{}}; same_rack = {{}}; broker_3 = {{}}; broker_9 = {{}};
               rack_r2 = {{}}; folower = {{}}; }};
  rules = (
    {{ prefix = {{ client_id = "batch-"; }}; to = "{batch}"; }},
    {{ equals = {{ client_id = "é😀"; principal = "User:ANONYMOUS"; listener = "PLAINTEXT";
                  address = "127.0.0.1"; topic = "read"; partition = "0"; }}; to = "broker_3"; }},
    {{ equals = {{ client_id = "racked"; }}; to = "rack_r2"; }},
    {{ equals = {{ client_id = "absent"; }}; to = "broker_9"; }},
    {{ equals = {{ client_id = "misspelt"; }}; to = "folower"; }},
    {{ equals = {{ client_id = "rejected"; }}; reject = "no"; }}
  );
  default = "same_rack";
}}; }};
"""


def fixed(rate):
    return conf(floor=rate, ceiling=rate)
