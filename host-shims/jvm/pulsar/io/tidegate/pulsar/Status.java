package io.tidegate.pulsar;

import static io.tidegate.Json.object;

import io.tidegate.Report;
import io.tidegate.Sample;
import java.util.List;
import java.util.Map;
import org.apache.pulsar.broker.PulsarService;

/** The status's `pulsar` object, and the coordinators' metrics. */
final class Status implements Report {
    private final LegacyCoordinators legacy;
    private final ScalableCoordinator scalable;
    private final Admission admission;
    private final Drain drain;

    Status(PulsarService pulsar, Admission admission, Drain drain) {
        legacy = new LegacyCoordinators(pulsar);
        scalable = new ScalableCoordinator(pulsar);
        this.admission = admission;
        this.drain = drain;
    }

    @Override
    public Map<String, Object> status() {
        String note = admission.whyIdle();
        return object("pulsar", object("enforcing", note == null, "note", note,
            "open_transactions", object("legacy", legacy.openHere(), "scalable", scalable.openHere()),
            "drain", drain.status()));
    }

    @Override
    public List<Sample> samples() {
        return List.of(open("legacy", legacy.openHere()), open("scalable", scalable.openHere()));
    }

    private static Sample open(String kind, Long count) {
        Sample sample = new Sample("tidegate_pulsar_open_transactions",
            "Open transactions in this broker's partitions of a coordinator", count == null ? Double.NaN : count);
        sample.labels.put("kind", kind);
        return sample;
    }
}
