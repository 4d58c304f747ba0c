package io.tidegate.kafka;

import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;

/**
 * Our values have two leading zeros, which Kafka stores as given and reads past. So a value and
 * its owner change in one write, and any broker can tell the owner after any crash.
 */
final class OwnerMark {
    private static final String ZEROS = "00";
    private static final Pattern RATE = Pattern.compile(ZEROS + "[1-9][0-9]*");
    private static final Pattern ENTRY = Pattern.compile("[0-9]{1,9}:" + ZEROS + "(0|[1-9][0-9]*)");

    private OwnerMark() {}

    /** Kafka takes no rate under one byte a second. */
    static String rate(long bytesPerSecond) {
        return ZEROS + Math.max(1, bytesPerSecond);
    }

    static boolean isOnRate(String value) {
        return value != null && RATE.matcher(value).matches();
    }

    /** A member of a topic's list of throttled replicas. */
    static String entry(int partition, int broker) {
        return partition + ":" + ZEROS + broker;
    }

    /** A list's members, whoever wrote them. The list may be null. */
    static List<String> entriesOf(String list) {
        return list == null ? List.of()
            : Arrays.stream(list.split(",")).map(String::trim).filter(entry -> !entry.isEmpty()).toList();
    }

    static boolean isOnEntry(String entry) {
        return ENTRY.matcher(entry).matches();
    }

    static int partitionOf(String entry) {
        return Integer.parseInt(entry.substring(0, entry.indexOf(':')));
    }
}
