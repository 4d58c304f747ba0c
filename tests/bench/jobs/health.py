"""A health endpoint that makes one query for each request: health.py CONNECTION_STRING

It prints its URL.
"""

import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

import psycopg2


class Health(BaseHTTPRequestHandler):
    def do_GET(self):
        with database.cursor() as cursor:
            cursor.execute("SELECT abalance FROM pgbench_accounts WHERE aid = 1")
        self.send_response(HTTPStatus.NO_CONTENT)
        self.end_headers()

    def log_message(self, *_):
        pass


database = psycopg2.connect(sys.argv[1])
database.autocommit = True
server = HTTPServer(("127.0.0.1", 0), Health)
print(f"http://127.0.0.1:{server.server_port}/health", flush=True)
server.serve_forever()
