package io.tidegate.kafka;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.image.MetadataDelta;
import org.apache.kafka.image.MetadataImage;
import org.apache.kafka.image.TopicImage;

/** This broker's moves and the throttle settings, from its own copy of the cluster's metadata. */
final class ClusterView {
    private final int broker;
    /** By topic, then by partition. */
    private final Map<String, Map<Integer, Move>> moves = new TreeMap<>();
    private final Set<String> listedTopics = new HashSet<>();
    private MetadataImage image = MetadataImage.EMPTY;

    ClusterView(int broker) {
        this.broker = broker;
    }

    /** False if nothing that matters here has changed. It reads only the topics that move or changed. */
    boolean update(MetadataDelta delta, MetadataImage next) {
        image = next;
        if (delta.topicsDelta() == null && delta.configsDelta() == null && delta.clusterDelta() == null) {
            return false;
        }
        Set<String> topics = new HashSet<>(moves.keySet());
        if (delta.topicsDelta() != null) {
            delta.topicsDelta().changedTopics().values().forEach(topic -> topics.add(topic.name()));
        }
        topics.forEach(this::readMoves);
        if (delta.configsDelta() != null) {
            delta.configsDelta().changes().keySet().stream()
                .filter(resource -> resource.type() == ConfigResource.Type.TOPIC)
                .forEach(topic -> readLists(topic.name()));
        }
        return true;
    }

    /** By topic, the partitions that this side should throttle. */
    Map<String, List<Integer>> throttled(Side side) {
        Map<String, List<Integer>> found = new HashMap<>();
        moves.forEach((topic, partitions) -> partitions.forEach((partition, move) -> {
            if (side.throttles(broker, move)) {
                found.computeIfAbsent(topic, unused -> new ArrayList<>()).add(partition);
            }
        }));
        return found;
    }

    /** The partitions that this broker is sending to a new replica, and must not throttle. */
    List<String> unthrottledSends() {
        List<String> found = new ArrayList<>();
        moves.forEach((topic, partitions) -> partitions.forEach((partition, move) -> {
            if (move.isOldReplicaCatchingUp() && move.live().stream().anyMatch(move::isCopyingTo)
                    && image.topics().getTopic(topic).partitions().get(partition).leader == broker) {
                found.add(topic + "-" + partition);
            }
        }));
        return found;
    }

    /** Those with a list of throttled replicas, whoever wrote it. */
    Set<String> listedTopics() {
        return listedTopics;
    }

    boolean hasOurRate(Side side) {
        return OwnerMark.isOnRate(ownRate(side));
    }

    /** The broker's own or else the cluster's default, or null. The broker ignores server.properties. */
    Long operatorsRate(Side side) {
        String rate = ownRate(side) == null || hasOurRate(side)
            ? setting(ConfigResource.Type.BROKER, "", side.rateKey) : ownRate(side);
        return rate == null ? null : Long.valueOf(rate.trim());
    }

    boolean listsAll(Side side, String topic) {
        return entries(side, topic).anyMatch("*"::equals);
    }

    /** The partitions that an operator has listed by number for this broker. */
    List<Integer> operatorsPartitions(Side side, String topic) {
        return entries(side, topic)
            .filter(entry -> !OwnerMark.isOnEntry(entry) && entry.matches("0*[0-9]{1,9}:0*" + broker))
            .map(OwnerMark::partitionOf).toList();
    }

    private void readMoves(String name) {
        TopicImage topic = image.topics().getTopic(name);
        moves.remove(name);
        if (topic != null) {
            topic.partitions().forEach((number, partition) -> {
                if (partition.addingReplicas.length > 0
                        && Arrays.stream(partition.replicas).anyMatch(id -> id == broker)) {
                    moves.computeIfAbsent(name, unused -> new TreeMap<>())
                        .put(number, Move.of(partition, image.cluster()));
                }
            });
        }
    }

    private void readLists(String topic) {
        if (Stream.of(Side.values()).anyMatch(side -> list(side, topic) != null)) {
            listedTopics.add(topic);
        } else {
            listedTopics.remove(topic);
        }
    }

    private Stream<String> entries(Side side, String topic) {
        return OwnerMark.entriesOf(list(side, topic)).stream();
    }

    private String list(Side side, String topic) {
        return setting(ConfigResource.Type.TOPIC, topic, side.listKey);
    }

    private String ownRate(Side side) {
        return setting(ConfigResource.Type.BROKER, Integer.toString(broker), side.rateKey);
    }

    private String setting(ConfigResource.Type type, String name, String key) {
        return image.configs().configMapForResource(new ConfigResource(type, name)).get(key);
    }
}
