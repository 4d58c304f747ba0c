"""Real PostgreSQL servers in a temporary folder, reached by a socket there."""

import contextlib
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg2
from daemon import eventually, replace, text_of
from driver import BUILD, PATIENCE

NOBODY = pwd.getpwnam("nobody")
# The server refuses to run as root.
AS_OWNER = (
    {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []} if os.getuid() == 0 else {}
)


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


@contextlib.contextmanager
def installation():
    """Installs the extension, and gives a temporary folder and the server's programs.

    PG_TREE, if set, is copied first: the server's user may be unable to read the checkout.
    """
    tree, programs = os.environ["PG_TREE"], Path(os.environ["PG_CONFIG"]).parent
    with tempfile.TemporaryDirectory(prefix="tidegate-pg-") as root:
        os.chmod(root, 0o755)
        copy = root if tree else ""
        if tree:
            unused = shutil.ignore_patterns("include", "bitcode", "locale")
            shutil.copytree(tree, copy + tree, True, unused, link_or_copy)
        subprocess.run(
            ["cmake", "--install", BUILD, "--component", "postgres"],
            env={**os.environ, "DESTDIR": copy},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        yield Path(root), Path(f"{copy}{programs}")


class Session:
    """A connection that commits each statement."""

    def __init__(self, server, user="postgres", dbname="postgres", port=5432):
        self.connection = psycopg2.connect(
            host=str(server.folder), port=port, user=user, dbname=dbname, client_encoding="utf8"
        )
        self.connection.autocommit = True
        self.pid = self.connection.get_backend_pid()

    def rows(self, statement, *values):
        with self.connection.cursor() as cursor:
            cursor.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else None

    def __call__(self, statement, *values):
        """The first row, or its one value."""
        rows = self.rows(statement, *values)
        return None if not rows else rows[0][0] if len(rows[0]) == 1 else rows[0]


class Server:
    def __init__(self, installed, name):
        root, self.programs = installed
        self.folder = root / name
        self.folder.mkdir(mode=0o700)
        if AS_OWNER:
            os.chown(self.folder, NOBODY.pw_uid, NOBODY.pw_gid)
        self.data = self.folder / "data"
        self.process = None

    def spawn(self, program, *arguments, **options):
        environment = {"PGHOST": str(self.folder), "PGUSER": "postgres", "LC_ALL": "C"}
        command = [self.programs / program, *map(str, arguments)]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, **options}
        return subprocess.Popen(
            command, cwd=self.folder, env=environment, text=True, **AS_OWNER, **options
        )

    def run(self, program, *arguments):
        return output_of(self.spawn(program, *arguments))

    def create(self, **settings):
        self.run("initdb", "--no-sync", "-A", "trust", "-U", "postgres", "-E", "UTF8", self.data)
        self.set(listen_addresses="", jit="off", shared_preload_libraries="tidegate", **settings)

    def follow(self, primary, name):
        self.run("pg_basebackup", "-h", primary.folder, "-D", self.data, "-RN", "-c", "fast")
        self.set(cluster_name=name)

    def set(self, **settings):
        """For the next start."""
        with (self.data / "postgresql.conf").open("a") as file:
            file.writelines(f"{key} = '{value}'\n" for key, value in settings.items())

    def write(self, text):
        replace(self.data / "tidegate.conf", text)

    def configure(self, text):
        self.write(text)
        self.sql("SELECT tidegate.reload()")

    def log(self):
        return text_of(self.folder / "log")

    def try_session(self):
        assert self.process.poll() is None, self.log()
        with contextlib.suppress(psycopg2.OperationalError):
            return Session(self)

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = self.spawn("postgres", "-D", self.data, "-k", self.folder, stdout=log)
        self.sql = eventually(self.try_session, self.log)

    def stop(self):
        if not self.process or self.process.poll() is not None:
            return
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
            raise

    def restart(self, **settings):
        self.stop()
        self.set(**settings)
        self.start()

    def pid_of(self, kind):
        query = "SELECT pid FROM pg_stat_activity WHERE backend_type = %s"
        return eventually(lambda: self.sql(query, kind))


def output_of(process):
    output = process.communicate()[0]
    assert process.returncode == 0, output
    return output
