"""Two brokers, of which only one serves the legacy coordinator."""

import subprocess
from contextlib import contextmanager

from broker import Broker, java
from client import Client
from jvm import free_ports, jni_complaints, until
from rules import await_commit, await_lag, conf, expect_holds

OPEN_HERE = 'tidegate_pulsar_open_transactions{kind="legacy"}'


@contextmanager
def zookeeper(folder):
    """Gives its metadata URL. The one in Pulsar's standalone mode would listen on every address."""
    (port,) = free_ports(1)
    settings = folder / "zoo.cfg"
    settings.write_text(
        f"dataDir={folder}\nclientPortAddress=127.0.0.1\nclientPort={port}\n"
        "admin.enableServer=false\nforceSync=no\n"
    )
    command = [*java("org.apache.zookeeper.server.ZooKeeperServerMain"), settings]
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        yield f"zk:127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


def test_each_brokers_drain_waits_for_the_whole_cluster(sdks, tmp_path_factory):
    with zookeeper(tmp_path_factory.mktemp("zookeeper")) as url:
        settings = {"metadataStoreUrl": url}
        brokers = [Broker(tmp_path_factory.mktemp("broker"), conf(), settings) for _ in range(2)]
        brokers[0].options = ["--metadata-url", url]
        brokers[1].options = ["--only-broker"]
        with brokers[0], brokers[1], Client(sdks["legacy"], brokers[0], "app") as client:
            transaction = client.begin()
            until(lambda: sorted(each.metrics()[OPEN_HERE] for each in brokers) == [0, 1])
            for broker in brokers:
                broker.load(conf(drain="both"))
                await_lag(broker, 1)
                expect_holds(broker, "both")
            client.commit(transaction)
            for broker in brokers:
                await_commit(broker, "both")
    assert [jni_complaints(each.log()) for each in brokers] == [[], []]
