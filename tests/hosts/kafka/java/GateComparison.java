package org.apache.kafka.controller;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.apache.kafka.controller.ControllerRules.Difference;
import org.apache.kafka.controller.ControllerRules.Partition;

/**
 * GateComparison HISTORIES COMMAND... plays seeded histories to `tidegate pipe` and to Kafka's
 * classes, and prints counts as JSON. It fails at the first difference that is not intended.
 */
public final class GateComparison {
    private static final int EVENTS = 12;
    private static final int BROKERS = 7;
    private static final int HIGH_WATERMARK = 100;
    /** Histories that advance together. One round's answers must fit in a pipe's buffer. */
    private static final int BATCH = 100;

    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Map<String, Integer> COUNTS = new TreeMap<>();

    private final int seed;
    private final Random random;
    private final boolean allowUnclean;
    private final Set<Difference> differences = EnumSet.noneOf(Difference.class);
    private Partition partition;
    private Partition expected;
    private String request;

    private GateComparison(int seed) {
        this.seed = seed;
        // The first numbers from neighbouring seeds are alike, so spread the seeds.
        random = new Random(seed * 0x9E3779B97F4A7C15L);
        allowUnclean = random.nextBoolean();
        var replicas = someBrokers();
        partition = new Partition(replicas, replicas, List.of(), List.of(), List.of(),
                replicas.get(0), 1 + random.nextInt(3));
    }

    private List<Integer> someBrokers() {
        var ids = new ArrayList<>(IntStream.range(0, BROKERS).boxed().toList());
        Collections.shuffle(ids, random);
        return ids.subList(0, 1 + random.nextInt(5));
    }

    private List<Integer> someOf(List<Integer> ids, double share) {
        return ids.stream().filter(id -> random.nextDouble() < share).toList();
    }

    private String nextEvent(ControllerRules kafka) {
        int dice = random.nextInt(10);
        if (dice < (partition.isStaged() ? 1 : 6)) {
            var target = random.nextInt(4) == 0 ? partition.target() : someBrokers();
            expected = kafka.start(target);
            return "\"start\",\"target\":" + target;
        }
        if (dice == 9) {
            expected = kafka.cancel(allowUnclean);
            return "\"cancel\"";
        }
        if (dice >= 6) {
            var isr = someOf(partition.replicas(), 0.6);
            var unclean = someOf(ControllerRules.without(partition.replicas(), isr), 0.2);
            expected = kafka.setIsr(isr, unclean);
            return "\"isr\",\"isr\":" + isr + ",\"unclean\":" + unclean;
        }
        // In Kafka the leader judges progress, and the controller sees only the ISR that results.
        int replica = partition.replicas().get(random.nextInt(partition.replicas().size()));
        int offset = HIGH_WATERMARK - 1 + random.nextInt(4);
        var isr = new ArrayList<>(partition.isr());
        if (offset >= HIGH_WATERMARK && !isr.contains(replica)) {
            isr.add(replica);
        }
        expected = kafka.setIsr(isr, List.of());
        return "\"progress\",\"replica\":" + replica + ",\"offset\":" + offset;
    }

    private String nextRequest() {
        differences.clear();
        request = "{\"op\":\"reassign\",\"name\":\"" + (allowUnclean ? "unclean" : "clean")
                + "\",\"event\":" + nextEvent(new ControllerRules(partition, differences))
                + ",\"partition\":{\"storage\":\"classic\",\"high_watermark\":" + HIGH_WATERMARK
                + ",\"replicas\":" + partition.replicas() + ",\"isr\":" + partition.isr()
                + ",\"adding\":" + partition.adding() + ",\"removing\":" + partition.removing()
                + ",\"elr\":" + partition.elr() + ",\"min_isr\":" + partition.minIsr()
                + ",\"leader\":" + (partition.leader() < 0 ? null : partition.leader()) + "}}\n";
        return request;
    }

    private void judge(JsonNode answer) {
        boolean refused = answer.at("/error/code").asText().equals("conflict");
        var next = refused || answer.has("error") ? null : read(answer.get("partition"));
        if (!Objects.equals(next, expected) || next == null && !refused) {
            throw new AssertionError("seed " + seed + ": " + request + "gate: " + answer + "\nKafka: " + expected);
        }
        count("events");
        if (differences.isEmpty()) {
            count("alike");
        }
        differences.forEach(difference -> count(difference.name()));
        if (next != null) {
            if (partition.isStaged() && !next.isStaged()) {
                count(request.contains("cancel") ? "cancelled" : "completed");
            }
            partition = next;
        }
    }

    private static Partition read(JsonNode given) {
        return new Partition(ids(given, "replicas"), ids(given, "isr"), ids(given, "adding"),
                ids(given, "removing"), ids(given, "elr"), given.get("leader").asInt(-1),
                given.get("min_isr").asInt());
    }

    private static List<Integer> ids(JsonNode given, String key) {
        var ids = new ArrayList<Integer>();
        given.get(key).forEach(id -> ids.add(id.asInt()));
        return ids;
    }

    private static void count(String what) {
        COUNTS.merge(what, 1, Integer::sum);
    }

    public static void main(String[] arguments) throws IOException {
        int histories = Integer.parseInt(arguments[0]);
        var gate = new ProcessBuilder(List.of(arguments).subList(1, arguments.length))
                .redirectError(ProcessBuilder.Redirect.INHERIT).start();
        try (var requests = gate.outputWriter(); var answers = gate.inputReader()) {
            for (int first = 0; first < histories; first += BATCH) {
                var batch = IntStream.range(first, Math.min(first + BATCH, histories))
                        .mapToObj(GateComparison::new).toList();
                for (int event = 0; event < EVENTS; event++) {
                    for (var history : batch) {
                        requests.write(history.nextRequest());
                    }
                    requests.flush();
                    for (var history : batch) {
                        history.judge(JSON.readTree(answers.readLine()));
                    }
                }
            }
        }
        System.out.println(JSON.writeValueAsString(COUNTS));
    }
}
