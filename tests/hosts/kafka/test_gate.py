"""The reassign gate against Kafka's own controller classes."""

import json
import os
import subprocess

from cluster import TEST_JAVA
from driver import TIDEGATE

HISTORIES = int(os.environ.get("KAFKA_HISTORIES", 5000))
GATES = """gates = {
  clean = { kind = "reassign"; wait_for = "added"; };
  unclean = { kind = "reassign"; wait_for = "added"; allow_unclean = true; };
};"""
# java/ControllerRules.java gives the reason for each.
INTENDED = {
    "REMOVING_ORDER",
    "SECOND_TARGET",
    "MIN_ISR",
    "ELR_WITHIN_REPLICAS",
    "NO_ELECTION",
    "UNCLEAN_CHOICE",
}


def compare(folder, gates):
    (folder / "gates.conf").write_text(gates)
    command = [*TEST_JAVA, "org.apache.kafka.controller.GateComparison", str(HISTORIES)]
    command += [TIDEGATE, "pipe", "-c", folder / "gates.conf"]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=600)


def test_the_gate_differs_from_kafka_only_as_intended(tmp_path):
    result = compare(tmp_path, GATES)
    assert result.returncode == 0, result.stderr
    print(result.stdout)
    counts = json.loads(result.stdout)
    assert counts.keys() == INTENDED | {"events", "alike", "completed", "cancelled"}
    assert counts["events"] == 12 * HISTORIES


def test_the_comparison_catches_another_rule(tmp_path):
    result = compare(tmp_path, GATES.replace("added", "all"))
    assert "AssertionError: seed" in result.stderr
