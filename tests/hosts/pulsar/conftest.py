import os
import shutil
import signal

import pytest
from broker import Broker
from client import Client, Sdk
from jvm import PATIENCE, jni_complaints
from rules import NO_ROUTER, conf

# tidegate refuses world-writable files, so the caller's umask must not reach the tests.
os.umask(0o022)


@pytest.fixture(scope="session")
def sdks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clients")
    with Sdk("legacy", folder) as v4, Sdk("scalable", folder) as v5:
        yield {"legacy": v4, "scalable": v5}


@pytest.fixture(scope="session")
def shared_broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("pulsar"), conf()) as running:
        yield running
        running.process.terminate()
        assert running.process.wait(PATIENCE) == 128 + signal.SIGTERM
    shutil.rmtree(running.folder / "data")
    assert jni_complaints(running.log()) == []


@pytest.fixture
def broker(shared_broker):
    """With nothing to refuse. Dropping the router first makes it forget its backends' states."""
    shared_broker.load(NO_ROUTER)
    shared_broker.load(conf())
    return shared_broker


@pytest.fixture
def v4(sdks, broker):
    with Client(sdks["legacy"], broker, "app") as client:
        yield client


@pytest.fixture
def v5(sdks, broker):
    with Client(sdks["scalable"], broker, "app") as client:
        yield client


@pytest.fixture(params=["v4", "v5"])
def either(request):
    return request.getfixturevalue(request.param)
