import os
import shutil
import signal

import pytest
from cluster import PATIENCE, Cluster
from moves import SETTINGS
from rules import conf

# tidegate refuses world-writable files, so the caller's umask must not reach the tests.
os.umask(0o022)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kafka")
    login = folder / "admin.properties"
    login.touch()
    options = ["-Xcheck:jni", "-Dtidegate.interval.ms=300", f"-Dtidegate.admin.config={login}"]
    with Cluster(folder, 3, conf(), SETTINGS, options) as running:
        yield running
        assert [node.id for node in running.nodes if node.process.poll() is not None] == []
        running.brokers[-1].process.terminate()
        assert running.brokers[-1].process.wait(PATIENCE) == 128 + signal.SIGTERM
    for node in running.nodes:
        shutil.rmtree(node.folder / "data")
    assert running.jni_complaints() == []
