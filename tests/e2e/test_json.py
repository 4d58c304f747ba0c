"""Reading and writing JSON, checked against Python's json module through `pipe`."""

import json
import random

import pytest

CONFIG = 'plugin = "classic"; monitors = { m = { enabled = true; }; };'
PIECES = [*'[]{},: -+.eE019"\\\0é', "true", "null", '"a"', '"a":', "1.5", "-0", "1e999"]
TEXTS = ['[1,-2.5e+3,{"a":0,"b":[true,null]},"x\\"1"]', '{"a":{"a":10},"":-0.0}', "12"]


def refuse(what):
    raise ValueError(what)


def unique(pairs):
    return dict(pairs) if len(dict(pairs)) == len(pairs) else refuse("a repeated key")


def is_json(text):
    try:
        json.loads(text, parse_constant=refuse, object_pairs_hook=unique)
    except ValueError:
        return False
    return True


def test_a_damaged_text_is_refused_exactly_when_python_refuses_it(pipe):
    host, chance, verdicts = pipe(CONFIG), random.Random(1), []
    for _ in range(4000):
        text = chance.choice(TEXTS)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text) + 1)
            text = text[:at] + chance.choice(PIECES) + text[at + chance.randint(0, 2) :]
        message = host.send(text.encode())["error"]["message"]
        verdicts.append(message == "op is required" or message.startswith("a request must be an"))
        assert verdicts[-1] == is_json(text), (text, message)
    assert 200 < sum(verdicts) < 3800


def test_any_text_comes_back_as_it_went(pipe):
    host = pipe(
        'routers = { r = { backends = { a = { initial = "connecting"; }; }; default = "a"; }; };'
    )
    chance, letters = random.Random(2), [*map(chr, range(1, 128)), *'""\\\\é🌊']
    ids = [str(index) + "".join(chance.choices(letters, k=50)) for index in range(100)]
    assert {host.call("route", name="r", id=each)["verdict"] for each in ids} == {"queue"}
    assert host.call("backend", name="r", backend="a", state="ready")["released"] == ids


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        (b"9007199254740993.0", 2**53 + 1),
        (b"9.223372036854775807e18", 2**63 - 1),
        (b"500e-1", 50),
    ],
)
def test_a_whole_number_is_exact_however_it_is_written(pipe, typed, value):
    request = b'{"op":"set_limit","name":"m","reason":"1 \\" 2","now":3,"limit":%s}' % typed
    assert pipe(CONFIG).send(request)["limit"] == value


def test_a_reading_may_be_larger_than_any_integer(pipe):
    assert pipe(CONFIG).call("tick", name="m", signal=10**30)["smoothed"] == 1e30


@pytest.mark.parametrize("key", [b"k" * 100, b'a\\"b', b"", b"a\\\\"])
def test_a_repeated_key_is_named_as_it_was_typed(pipe, key):
    request = b'{"op":"tick","name":"m","signals":{"%s":1,"%s":2}}' % (key, key)
    message = pipe(CONFIG).send(request)["error"]["message"]
    assert message == f"{key.decode()} is given twice, at byte {len(request) - 4}"
