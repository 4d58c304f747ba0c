package io.tidegate.kafka;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Queue;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.AlterConfigOp.OpType;
import org.apache.kafka.clients.admin.Config;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.ConfigEntry.ConfigSource;
import org.apache.kafka.clients.admin.DescribeConfigsOptions;
import org.apache.kafka.clients.admin.ListTopicsOptions;
import org.apache.kafka.clients.admin.PartitionReassignment;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.ApiException;
import org.apache.kafka.common.errors.AuthenticationException;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;

/**
 * Brings Kafka's throttle settings in line with the moves under way. A broker sets only its own
 * rates and entries, but clears any broker's entries for a move that has ended. The settings show
 * the throttle to Kafka's tools, and apply it wherever {@link Quotas} cannot.
 */
final class ThrottleSettings {
    /** A broker's view of the settings lags, so a topic stays watched after it looks clean. */
    private static final long WATCH_NANOS = TimeUnit.SECONDS.toNanos(15);
    private static final int SCAN_BATCH = 200;
    /** Kafka refuses a longer value, and with it every other change to that topic. */
    private static final int MAX_LIST_LENGTH = Short.MAX_VALUE;

    private final int broker;
    /** When each topic was last seen to move or to have an entry of ours. */
    private final Map<String, Long> watched = new HashMap<>();
    /** The topics not yet searched for entries from before this start. */
    private Queue<String> unscanned;
    private boolean mayHaveRate = true;
    private Set<String> lastNotices = Set.of();
    private Set<String> lastRefusals = Set.of();

    ThrottleSettings(int broker) {
        this.broker = broker;
    }

    /** With no rate it clears. It can be repeated after a failure at any point. */
    void apply(Admin admin, OptionalLong rate) throws ExecutionException, InterruptedException {
        if (unscanned == null) {
            unscanned = new ArrayDeque<>(
                admin.listTopics(new ListTopicsOptions().listInternal(true)).names().get());
        }
        Round round = new Round(admin, rate);
        List<String> scanned = unscanned.stream().limit(SCAN_BATCH).toList();
        Set<String> topics = new HashSet<>(scanned);
        topics.addAll(watched.keySet());
        round.planLists(topics);
        // Last before the write, since Kafka has no compare-and-set to guard an operator's rate.
        if (mayHaveRate || !watched.isEmpty()) {
            round.planRates();
        }
        round.write();
        scanned.forEach(topic -> unscanned.remove());
        watched.values().removeIf(seen -> round.started - seen > WATCH_NANOS);
        round.notices.stream().filter(notice -> !lastNotices.contains(notice))
            .forEach(notice -> Library.LOG.info("tidegate: {}", notice));
        lastNotices = round.notices;
        round.refusals.stream().filter(refusal -> !lastRefusals.contains(refusal))
            .forEach(refusal -> Library.LOG.warn("tidegate: {}", refusal));
        lastRefusals = round.refusals;
    }

    /** One reading of the cluster, and the changes that follow from it. */
    private final class Round {
        final long started = System.nanoTime();
        final Set<String> notices = new TreeSet<>();
        final Set<String> refusals = new TreeSet<>();
        private final Admin admin;
        private final OptionalLong rate;
        private final Map<TopicPartition, PartitionReassignment> moves;
        private final Set<String> moving = new HashSet<>();
        private final Set<Side> sidesInUse = EnumSet.noneOf(Side.class);
        private final Map<ConfigResource, Collection<AlterConfigOp>> changes = new HashMap<>();

        Round(Admin admin, OptionalLong rate) throws ExecutionException, InterruptedException {
            this.admin = admin;
            this.rate = rate;
            moves = admin.listPartitionReassignments().reassignments().get();
            moves.keySet().forEach(partition -> moving.add(partition.topic()));
            moving.forEach(topic -> watched.put(topic, started));
        }

        void planLists(Set<String> topics) throws ExecutionException, InterruptedException {
            if (topics.isEmpty()) {
                return;
            }
            Map<String, TopicDescription> paced = rate.isEmpty() || moving.isEmpty()
                ? Map.of() : await(admin.describeTopics(moving).topicNameValues());
            var resources =
                topics.stream().map(topic -> new ConfigResource(ConfigResource.Type.TOPIC, topic));
            await(admin.describeConfigs(resources.toList()).values()).forEach((topic, config) -> {
                for (Side side : Side.values()) {
                    planList(topic, side, config.get(side.listKey), wanted(paced.get(topic.name()), side));
                }
            });
        }

        private Set<String> wanted(TopicDescription topic, Side side) {
            Set<String> entries = new TreeSet<>();
            if (topic != null) {
                for (var partition : topic.partitions()) {
                    var move = moves.get(new TopicPartition(topic.name(), partition.partition()));
                    if (move != null && side.throttles(broker, Move.of(move, partition))) {
                        entries.add(OwnerMark.entry(partition.partition(), broker));
                    }
                }
            }
            return entries;
        }

        private void planList(ConfigResource topic, Side side, ConfigEntry list, Set<String> wanted) {
            List<String> entries = OwnerMark.entriesOf(list.value());
            List<String> marked = entries.stream().filter(OwnerMark::isOnEntry).toList();
            if (!marked.isEmpty()) {
                watched.put(topic.name(), started);
            }
            if (marked.size() < entries.size() && !wanted.isEmpty()) {
                notices.add("leaving alone an operator's " + side.listKey + " on " + topic.name());
                wanted.clear();
            }
            if (!wanted.isEmpty()) {
                sidesInUse.add(side);
            }
            List<String> missing = thoseThatFit(topic, side, entries, wanted);
            List<String> stale = marked.stream().filter(entry -> isStale(topic.name(), entry, wanted)).toList();
            // Kafka appends and subtracts atomically, but takes one change to a key in a request.
            if (!missing.isEmpty()) {
                change(topic, side.listKey, OpType.APPEND, String.join(",", missing));
            } else if (!stale.isEmpty()) {
                change(topic, side.listKey, OpType.SUBTRACT, String.join(",", stale));
            } else if (entries.isEmpty() && list.source() == ConfigSource.DYNAMIC_TOPIC_CONFIG
                    && watched.containsKey(topic.name())) {
                change(topic, side.listKey, OpType.DELETE, null);
            }
        }

        /** The wanted entries that the list lacks, and has room for. */
        private List<String> thoseThatFit(ConfigResource topic, Side side, List<String> entries, Set<String> wanted) {
            Set<String> present = new HashSet<>(entries);
            List<String> fitting = new ArrayList<>();
            int length = String.join(",", entries).length();
            for (String entry : wanted) {
                if (!present.contains(entry)) {
                    length += 1 + entry.length();
                    if (length > MAX_LIST_LENGTH) {
                        notices.add("no room for more " + side.listKey + " on " + topic.name());
                        break;
                    }
                    fitting.add(entry);
                }
            }
            return fitting;
        }

        private boolean isStale(String topic, String entry, Set<String> wanted) {
            int partition = OwnerMark.partitionOf(entry);
            return entry.equals(OwnerMark.entry(partition, broker))
                ? !wanted.contains(entry) : !moves.containsKey(new TopicPartition(topic, partition));
        }

        void planRates() throws ExecutionException, InterruptedException {
            var self = new ConfigResource(ConfigResource.Type.BROKER, Integer.toString(broker));
            var options = new DescribeConfigsOptions().includeSynonyms(true);
            Config config = admin.describeConfigs(List.of(self), options).values().get(self).get();
            for (Side side : Side.values()) {
                planRate(self, side, config.get(side.rateKey));
            }
            mayHaveRate = changes.containsKey(self) || !sidesInUse.isEmpty();
        }

        /**
         * Only the synonyms have the text as it was set, and a cluster-wide rate under ours. They
         * also have a rate from server.properties, which the broker ignores.
         */
        private void planRate(ConfigResource self, Side side, ConfigEntry setting) {
            String ours = null;
            boolean operatorHasOne = false;
            for (var synonym : setting == null ? List.<ConfigEntry.ConfigSynonym>of() : setting.synonyms()) {
                if (synonym.source() == ConfigSource.DYNAMIC_BROKER_CONFIG && OwnerMark.isOnRate(synonym.value())) {
                    ours = synonym.value();
                } else if (synonym.source() == ConfigSource.DYNAMIC_BROKER_CONFIG
                        || synonym.source() == ConfigSource.DYNAMIC_DEFAULT_BROKER_CONFIG) {
                    operatorHasOne = true;
                }
            }
            if (sidesInUse.contains(side)) {
                notices.add((operatorHasOne ? "leaving alone an operator's " : "pacing ") + side.rateKey);
            }
            if (sidesInUse.contains(side) && !operatorHasOne) {
                String wanted = OwnerMark.rate(rate.getAsLong());
                if (!wanted.equals(ours)) {
                    change(self, side.rateKey, OpType.SET, wanted);
                }
            } else if (ours != null) {
                change(self, side.rateKey, OpType.DELETE, null);
                notices.add("cleared " + side.rateKey);
            }
        }

        void write() throws ExecutionException, InterruptedException {
            if (!changes.isEmpty()) {
                await(admin.incrementalAlterConfigs(changes).values());
            }
        }

        /** Leaves out what was deleted or refused, so that one topic cannot hold up the others. */
        private <K, V> Map<K, V> await(Map<K, KafkaFuture<V>> futures)
                throws ExecutionException, InterruptedException {
            Map<K, V> answers = new HashMap<>();
            for (var future : futures.entrySet()) {
                try {
                    answers.put(future.getKey(), future.getValue().get());
                } catch (ExecutionException failure) {
                    Throwable cause = failure.getCause();
                    if (cause instanceof UnknownTopicOrPartitionException) {
                        continue;
                    }
                    Object name = future.getKey() instanceof ConfigResource resource
                        ? topicOf(resource) : future.getKey();
                    if (name == null || !isRefusal(cause)) {
                        throw failure;
                    }
                    refusals.add("cannot keep the throttle settings of " + name + ": " + cause);
                }
            }
            return answers;
        }

        private static String topicOf(ConfigResource resource) {
            return resource.type() == ConfigResource.Type.TOPIC ? resource.name() : null;
        }

        private static boolean isRefusal(Throwable cause) {
            return cause instanceof ApiException
                && !(cause instanceof RetriableException || cause instanceof AuthenticationException);
        }

        private void change(ConfigResource resource, String key, OpType how, String value) {
            changes.computeIfAbsent(resource, unused -> new ArrayList<>())
                .add(new AlterConfigOp(new ConfigEntry(key, value), how));
        }
    }
}
