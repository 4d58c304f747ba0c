"""`tidegate route`: one request, a sample, and a comparison."""

import collections
import json
import os
import random

import pytest
from driver import BUILD, rows, tidegate
from gates import gated
from routers import AFTER, TO_NEW, route, routed

RULES = TO_NEW + ',\n{ prefix = { url = "é,\\"x"; };\nreject = "no"; }'
CSV = 'kind,url,note\nnew,a,\nnew,,"two\nlines"\nold,"é,""x",\n,b,\n'
ATTRS = [{"kind": "new", "n": 1}, {"kind": "new", "op": "put"}, {"url": 'é,"x'}, {"kind": None}]
JSON_LINES = "".join(json.dumps(each) + "\n" for each in ATTRS)
OUTCOMES = [
    {"backend": "new", "reason": None, "requests": 2, "share": 0.5},
    {"backend": "old", "reason": None, "requests": 1, "share": 0.25},
    {"backend": None, "reason": "no", "requests": 1, "share": 0.25},
]
AS_SAVED = {
    "csv": CSV,
    "bom and crlf": "\ufeff" + CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no last newline": CSV.rstrip(),
    "semicolons": CSV.replace(",", ";").replace("é;", "é,"),
    "tabs": CSV.replace(",", "\t").replace("é\t", "é,"),
    "empty rows": "\n,,\n" + CSV.replace("a,\n", "a,\n\n , ,\n") + ",,\n\n",
    "title": 'Requests; "March", all\n\n' + CSV,
    "headings": CSV.replace("kind,url", ' Kind ,"URL"'),
    "joined": CSV.replace("old,", "\ufeffkind,url,note\nold,"),
    "psql": ' kind | url\n------+-----\n new  | a\n new  |\n old  | é,"x\n      | b\n(4 rows)\n',
    "ruled": CSV.replace("note\n", "note\n----,---,----\n"),
    "json": JSON_LINES,
    "json from windows": "\ufeff\r\n" + JSON_LINES.replace("\n", "\r\n\r\n"),
}
REFUSED = {
    "utf-16 with no bom": (CSV.encode("utf-16-le"), "sample:1: a NUL byte"),
    "cut utf-16": (CSV.encode("utf-16")[:-1], "sample:6: the UTF-16 is broken or cut short"),
    "half a pair": ("kind\n\ud83d\nb\n".encode("utf-16", "surrogatepass"), "sample:2: the UTF-16"),
    "latin-1": (CSV.encode("latin-1"), "sample:5: the url is not UTF-8"),
    "empty": (b"\n", "sample is empty"),
    "only a header": (b"kind\n", "holds no request"),
    "no header": (b"new,a\n", "no CSV header"),
    "one name twice": (b"kind,KIND\na,b\n", "two columns are named kind"),
    "long row": (b"kind,url\na,b,c\n", "sample:2: the header has 2 cells, but this row has 3"),
    "short row": (b"kind,url\na,b\na\n", "sample:3: the header has 2 cells"),
    "open quote": (b'kind\n"a\nb\n', "sample:2: a quote is not closed"),
    "endless cell": (b'kind\n"' + b"a\n" * (1 << 20) + b'"', "sample:2: a quote is not closed"),
    "stray quote": (b'kind\na"b\n', "sample:2: a stray quote"),
    "long line": (b"kind\n" + b"a" * (1 << 20) + b"a", "sample:2: the line is over 1048576"),
    "cut json": (b'{}\n{"kind":', "sample:2: each line must be one JSON object"),
    "array": (b"[{}]", "sample:1: each line must be one JSON object"),
    "number": (b'{"kind":5}', "the attribute kind must be one string"),
    "attrs": (b'{"op":"route","attrs":[]}', "attrs must be an object"),
}


@pytest.fixture
def ask(tmp_path):
    def run(*words, text=None, sample=b"", **options):
        (tmp_path / "r.conf").write_text(text or routed(RULES))
        (tmp_path / "sample").write_bytes(sample)
        return tidegate("route", "-c", "r.conf", *words, cwd=tmp_path, **options)

    return run


def test_it_gives_the_rule_its_place_and_the_verdict(ask):
    rule = r'{ prefix = { url = "é,\"x"; }; reject = "no"; }'
    assert ask("kind=new").stdout == f"rule 1, r.conf:3: {TO_NEW}\nsend to new\n"
    assert ask("r", 'url=é,"x=y').stdout == f"rule 2, r.conf:4: {rule}\nreject: no\n"
    assert ask().stdout == "no rule matches, so the default applies, r.conf:6\nsend to old\n"
    assert ask(text=routed(keys="")).stdout.endswith("no default\nreject: no_route\n")
    disabled = ask("kind=new", "--json", text=routed(new="enabled = false;"))
    assert json.loads(disabled.stdout) == {
        **{"router": "r", "verdict": "reject", "backend": "new", "reason": "disabled"},
        **{"rule": 1, "line": 3, "text": TO_NEW},
    }


@pytest.mark.parametrize("locale", ["C", "C.UTF-8", "xx_XX.ISO-8859-1"])
def test_columns_line_up_in_any_locale_and_control_characters_are_escaped(ask, locale):
    # Each reason as the file has it, and as a cell that is 9 columns wide on a terminal.
    reasons = {
        "12345678": "12345678 ",
        "a\\\\x41": "a\\x41    ",
        "cafe\u0301": "cafe\u0301     ",
        "déjà vu": "déjà vu  ",
        "z\u009b": "z\\xc2\\x9b",
        "混雑中": "混雑中   ",
    }
    rules = (f'{{ equals = {{ n = "{n}"; }}; reject = "{why}"; }}' for n, why in enumerate(reasons))
    sample = "\n".join(["n", *map(str, range(len(reasons)))]).encode()
    result = ask(
        *("--sample", "sample"),
        text=routed(", ".join(rules)),
        sample=sample,
        env={**os.environ, "LC_ALL": locale},
    )
    assert result.stdout.splitlines()[2:] == [
        "OUTCOME              REQUESTS  SHARE",
        *(f"rejected: {cell}  1         16.67%" for cell in reasons.values()),
    ], result.stderr


@pytest.mark.parametrize(("initial", "backend"), [("ready", "new"), ("failed", "old")])
def test_a_policy_that_reads_states_gets_the_initial_ones(ask, initial, backend):
    text = f"""plugin = "{BUILD}/tests/unit/policies/fallback.so";
        routers = {{ r = {{ backends = {{ old = {{}}; new = {{ initial = "{initial}"; }}; }};
                          order = ("new", "old"); }}; }};"""
    expected = f"the policy chose, and names no rule\nsend to {backend}\n"
    assert ask("kind=a", text=text).stdout == expected


def test_it_hints_only_at_attributes_that_no_rule_reads(ask):
    text = routed(RULES + r', { split = { old = 1; }; by = "a.\"b\"\t"; }')
    assert ask("kind=a", "url=", 'a."b"\t=c', text=text).stderr == ""
    result = ask("knid=new", "old=1", text=text)
    assert (result.returncode, len(result.stderr.splitlines())) == (0, 2)
    assert '"knid"; the nearest that one does is kind\n' in result.stderr


def test_it_tells_routers_apart_from_each_other_and_from_gates(ask, tmp_path):
    first = 'q = { backends = { z = {}; }; rules = ( { equals = { a = "b"; }; to = "z"; } ); };'
    text = routed(f"{TO_NEW}, {AFTER}", top=gated()).replace("routers = {", "routers = {" + first)
    assert ask("kind=new", text=text).returncode == 2
    assert ask("r", "kind=new", text=text).stdout.endswith(f"{TO_NEW}\nsend to new\n")
    assert "no rule of q reads" in ask("q", "kind=new", text=text).stderr
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        (["rr"], 4, "the nearest is r"),
        (["r", "kind"], 2, "not NAME=VALUE"),
        (["a=1", "a=2"], 2, "given twice"),
        (["--compare", "r.conf"], 2, "needs --sample"),
        (["a=1", "--sample", "sample"], 2, "either"),
        (["--sample", "absent"], 1, "cannot open absent"),
        (["--sample", "."], 1, "cannot read ."),
        (["--sample", "sample", "--compare", "absent.conf"], 1, "absent.conf"),
    ],
)
def test_a_wrong_command_line_names_its_cause(ask, words, code, cause):
    result = ask(*words, "--json")
    assert (result.returncode, result.stdout, cause in result.stderr) == (code, "", True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("form", AS_SAVED)
def test_a_sample_as_people_save_it_gives_the_same_result(ask, form, encoding):
    result = ask("--sample", "sample", "--json", sample=AS_SAVED[form].encode(encoding))
    assert (result.stderr, json.loads(result.stdout)["outcomes"]) == ("", OUTCOMES)


def test_utf16_is_decoded_whole_wherever_a_read_ends(ask):
    lengths = random.Random(1)
    rows = "".join(f"new,{'😀' * lengths.randrange(9)}{'a' * (n % 2)}\n" for n in range(5000))
    for encoding in ("utf-16-le", "utf-16-be"):
        sample = f"\ufeffkind,url\n{rows}".encode(encoding)
        (outcome,) = json.loads(ask("--sample", "sample", "--json", sample=sample).stdout)[
            "outcomes"
        ]
        assert (outcome["backend"], outcome["requests"]) == ("new", 5000)


@pytest.mark.parametrize(
    ("text", "skipped", "line"),
    [
        (CSV + "Total,,4\n", 1, 7),
        (CSV + '\n,TOTAL:,"1,204.5"\nAverage,,3\n,,\n', 2, 8),
        (CSV + "Sum\n", 1, 7),
        (CSV.replace("old,", "Subtotal,,2\nold,") + "Grand Total,,4\n", 2, 5),
        (CSV.replace("old,", "total,,2\nkind,url,note\nold,"), 1, 5),
        (CSV.replace("note\n", "note\n,,ms\n"), 1, 2),
        (CSV.replace("note\n", "note\n-,[text],(MB/s)\n"), 1, 2),
        (CSV.replace("note\n", "note\n,,-\n"), 1, 2),
    ],
)
def test_a_row_of_totals_or_units_is_no_request(ask, text, skipped, line):
    result = ask("--sample", "sample", "--json", sample=text.encode())
    answer = json.loads(result.stdout)
    assert (answer["outcomes"], answer["skipped"]) == (OUTCOMES, skipped)
    assert f"rows skipped as units or totals: {skipped}, from line {line}" in result.stderr


@pytest.mark.parametrize(
    "rows",
    [
        ["total,1", "new,a"],
        ["sum,1"] * 9 + ["new,a"],
        ["new,a", "total,/cart"],
        ["new,3", "old,4", "sum,12"],
        ["new,3", "old,4", "sum,3.5", "avg,7", "total,"],
        ["-,-", "new,a"],
        ["new,a", "s,ms"],
    ],
)
def test_a_request_that_only_looks_like_totals_or_units_counts(ask, rows):
    result = ask("--sample", "sample", "--json", sample="\n".join(["kind,url", *rows]).encode())
    assert (json.loads(result.stdout)["requests"], result.stderr) == (len(rows), "")


@pytest.mark.parametrize("last", ["sum,0.7", "total,3", "avg,0.233", "total:,9", "total", "Sum,9"])
def test_a_last_row_in_lower_case_is_skipped_if_it_adds_up(ask, last):
    sample = f"kind,url\nnew,0.1\nnew,0.2\nold,0.4\n{last}\n"
    answer = json.loads(ask("--sample", "sample", "--json", sample=sample.encode()).stdout)
    assert (answer["requests"], answer["skipped"]) == (3, 1)


@pytest.mark.parametrize("form", REFUSED)
def test_a_bad_sample_names_its_cause_and_gives_no_figures(ask, form):
    sample, cause = REFUSED[form]
    result = ask("--sample", "sample", sample=sample)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr


def test_a_log_of_requests_counts_only_this_routers_routes(ask):
    requests = [
        {"op": "route", "name": "r", "attrs": {"kind": "new"}, "id": "a", "now": 5},
        {"op": "route", "name": "r"},
        {"op": "route", "name": "other", "attrs": {"kind": "new"}},
        {"op": "sweep", "name": "r"},
    ]
    result = ask("--sample", "-", input="\n".join(map(json.dumps, requests)))
    assert rows(result.stdout.split("\n\n")[1]) == [
        {"OUTCOME": name, "REQUESTS": "1", "SHARE": "50.00%"} for name in ("new", "old")
    ]
    assert '"url", but no request has it' in result.stderr
    assert "another op or router: 2" in result.stderr


def test_a_comparison_counts_what_two_hosts_answer(ask, pipe):
    split = '{{ split = {{ old = {}; new = {}; }}; by = "key"; }}'.format
    before = pipe(routed(split(9, 1)))
    after = pipe(routed('{ equals = { zone = "0"; }; reject = "closed"; },' + split(1, 1)))
    requests = [{"key": str(number), "zone": str(number % 7)} for number in range(300)]
    pairs = [(route(before, **each)[1:], route(after, **each)[1:]) for each in requests]
    moves = collections.Counter(pair for pair in pairs if pair[0] != pair[1])

    words = ("--sample", "-", "--compare", after.config)
    options = {"text": before.config.read_text(), "input": "\n".join(map(json.dumps, requests))}
    answer = json.loads(ask(*words, "--json", **options).stdout)
    assert answer["moved"] == {"requests": moves.total(), "share": moves.total() / 300}
    assert [
        ((tuple(move["from"].values()), tuple(move["to"].values())), move["requests"])
        for move in answer["moves"]
    ] == moves.most_common()
    table = rows(ask(*words, **options).stdout.split("\n\n")[2])
    assert [(row["FROM"], row["TO"]) for row in table] == [
        ("old", "new"),
        ("old", "rejected: closed"),
        ("new", "rejected: closed"),
    ]


def test_one_move_among_many_is_not_shown_as_none(ask, tmp_path):
    (tmp_path / "other.conf").write_text(routed(""))
    sample = b"kind\nnew\n" + b"old\n" * 50000
    result = ask("--sample", "sample", "--compare", "other.conf", sample=sample)
    assert result.stdout.startswith("1 of 50001 requests would move (<0.01%)\n")
