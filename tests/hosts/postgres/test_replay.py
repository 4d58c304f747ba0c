import json

import pytest
from daemon import eventually
from driver import tidegate

EXPORTS = {
    "aligned": ["-c", "TABLE saved"],
    "unaligned": ["-A", "-c", "TABLE saved"],
    "csv": ["--csv", "-c", "TABLE saved"],
    "copy": ["-c", "COPY saved TO STDOUT (FORMAT csv, HEADER)"],
}


@pytest.mark.parametrize("form", EXPORTS)
def test_replay_reads_the_history_as_psql_exports_it(server, sql, form):
    ticks = "SELECT count(*) FROM tidegate.history WHERE event = 'tick'"
    eventually(lambda: sql(ticks) > 2)
    sql("""SELECT tidegate.pause('backfill', reason => 'a "big" sale, today')""")
    sql("CREATE TABLE saved AS TABLE tidegate.history")
    text = server.run("psql", "-Xq", "-c", "SET timezone = 'Asia/Kolkata'", *EXPORTS[form])
    done = tidegate("replay", "-c", server.data / "tidegate.conf", "-", "--json", input=text)
    assert done.returncode == 0, done.stderr
    answer = json.loads(done.stdout)
    assert (answer["ticks"], answer["end"]) == sql(
        "SELECT count(*), round(extract(epoch FROM max(at)) * 1000) FROM saved WHERE event = 'tick'"
    )
