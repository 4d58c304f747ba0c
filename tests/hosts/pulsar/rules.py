"""Files for the tests' brokers, and ways to see them at work."""

import json

from jvm import until

NO_ROUTER = 'state_dir = "state"; monitors = { other = {}; };'
AFTER_DRAIN = """
  {{ equals = {{ command = "transaction"; kind = "legacy"; }};
     after = {{ gate = "drain"; id = "{0}"; }}; reject = "legacy has ended"; }},"""


def conf(rules="", router="", top="", drain=None, gate=""):
    """Each rule ends with a comma. What they leave goes to the backend of its kind."""
    drain_id = f'drain_id = "{drain}";' if drain else ""
    return f"""{top}
state_dir = "state";
gates = {{ drain = {{ kind = "cutover"; unit = "offsets"; allowed_lag = 0; {gate} }}; }};
pulsar = {{ drain_interval = "100ms"; {drain_id} }};
routers = {{ admission = {{
  backends = {{ legacy = {{}}; scalable = {{}}; }};
  rules = ( {AFTER_DRAIN.format(drain) if drain else ""} {rules}
    {{ equals = {{ kind = "scalable"; }}; to = "scalable"; }} );
  default = "legacy";
  {router or 'queue_timeout = "10m";'}
}}; }};
"""


def refusing(text, **attributes):
    pairs = " ".join(f'{name} = "{value}";' for name, value in attributes.items())
    return f'{{ equals = {{ {pairs} }}; reject = "{text}"; }},'


def request(broker, op, **fields):
    code, answer = broker.command("request", json.dumps({"op": op, **fields}))
    assert code == 0, answer
    return answer


def set_backend(broker, backend, state):
    request(broker, "backend", name="admission", backend=backend, state=state)


def status(broker):
    return broker.command("status")[1]["pulsar"]


def await_metric(broker, series, value):
    until(lambda: broker.metrics().get(f"tidegate_{series}") == value, broker.metrics)


def await_queue(broker, backend, depth):
    await_metric(broker, f'router_queue_depth{{router="admission",backend="{backend}"}}', depth)


def await_open(broker, legacy, scalable):
    await_metric(broker, 'pulsar_open_transactions{kind="legacy"}', legacy)
    await_metric(broker, 'pulsar_open_transactions{kind="scalable"}', scalable)


def await_lag(broker, lag):
    await_metric(broker, 'cutover_lag{gate="drain",unit="offsets"}', lag)


def after_state(drain, state):
    return f'router_after_state{{router="admission",gate="drain",id="{drain}",state="{state}"}}'


def await_commit(broker, drain):
    await_metric(broker, after_state(drain, "committed"), 1)


def holds(broker, reason=""):
    labels = f'gate="drain",verdict="hold",reason="{reason}'
    return sum(value for name, value in broker.metrics().items() if labels in name)


def expect_holds(broker, drain, count=5):
    """Waits until the gate has held that many more times."""
    wanted = holds(broker) + count
    until(lambda: holds(broker) >= wanted, broker.metrics)
    assert broker.metrics()[f"tidegate_{after_state(drain, 'waiting')}"] == 1
