"""poller.py HOST:PORT SQL: polls /check as gh-ost does, and runs SQL flat out while it saw 200."""

import http.client
import sqlite3
import sys
import threading
import time

address, batch = sys.argv[1:]
may_work = threading.Event()


def work():
    database = sqlite3.connect("job.db")
    while may_work.wait():
        database.executescript(batch)
        print(flush=True)


threading.Thread(target=work, daemon=True).start()
connection = http.client.HTTPConnection(address)
while True:
    connection.request("HEAD", "/check/poller/mysql/copy")
    with connection.getresponse() as response:
        if response.status == 200:
            may_work.set()
        else:
            may_work.clear()
    time.sleep(0.1)
