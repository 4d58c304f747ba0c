package org.apache.kafka.controller;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.IntPredicate;
import org.apache.kafka.common.DirectoryId;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.metadata.PartitionChangeRecord;
import org.apache.kafka.metadata.LeaderRecoveryState;
import org.apache.kafka.metadata.PartitionRegistration;
import org.apache.kafka.metadata.Replicas;
import org.apache.kafka.metadata.placement.PartitionAssignment;
import org.apache.kafka.server.common.MetadataVersion;

/**
 * Asks Kafka's controller classes what follows an event. Where the gate differs on purpose, this
 * notes the difference and amends Kafka's answer in that one respect, so the rest must still match.
 */
final class ControllerRules {
    enum Difference {
        /** Kafka sorts the removing replicas. The gate keeps their order, for a cancel to restore. */
        REMOVING_ORDER,
        /** Kafka replaces a staged move. The gate refuses, lest two operators undo each other unseen. */
        SECOND_TARGET,
        /** Kafka completes with under `min_isr` in sync. The gate waits, or writes would be refused. */
        MIN_ISR,
        /** Kafka can keep a removed replica in `elr`. Its log is deleted, so the gate never does. */
        ELR_WITHIN_REPLICAS,
        /** With an empty ISR Kafka elects from `elr`. The gate cannot know who is alive: its host elects. */
        NO_ELECTION,
        /** Kafka's unclean cancel takes the first replica. The gate prefers `elr`, which lost no commit. */
        UNCLEAN_CHOICE
    }

    /** Only the order of `replicas` has a meaning, so the other lists are kept sorted. */
    record Partition(List<Integer> replicas, List<Integer> isr, List<Integer> adding,
            List<Integer> removing, List<Integer> elr, int leader, int minIsr) {
        Partition {
            isr = isr.stream().sorted().toList();
            adding = adding.stream().sorted().toList();
            removing = removing.stream().sorted().toList();
            elr = elr.stream().sorted().toList();
        }

        boolean isStaged() {
            return !adding.isEmpty() || !removing.isEmpty();
        }

        List<Integer> target() {
            return without(replicas, removing);
        }
    }

    /** What the controller hands to PartitionChangeBuilder. */
    private record Change(List<Integer> replicas, List<Integer> isr, List<Integer> adding,
            List<Integer> removing, List<Integer> unclean) {}

    private final Partition before;
    private final Consumer<Difference> note;

    ControllerRules(Partition before, Set<Difference> differences) {
        this.before = before;
        this.note = differences::add;
    }

    /** Null stands for a refusal, here and in cancel. */
    Partition start(List<Integer> target) {
        var move = new PartitionReassignmentReplicas(assignment(before.replicas), assignment(target));
        if (before.isStaged() && !target.equals(before.target())) {
            note.accept(Difference.SECOND_TARGET);
            return null;
        }
        var replicas = new ArrayList<>(move.replicas());
        replicas.subList(target.size(), replicas.size())
                .sort((a, b) -> before.replicas.indexOf(a) - before.replicas.indexOf(b));
        // The controller keeps the old list when the new one is empty.
        var adding = move.adding().isEmpty() ? before.adding : move.adding();
        var next = apply(new Change(replicas, before.isr, adding, move.removing(), List.of()));
        if (next.isStaged() && !replicas.equals(move.replicas())) {
            note.accept(Difference.REMOVING_ORDER);
        }
        return next;
    }

    Partition setIsr(List<Integer> isr, List<Integer> unclean) {
        return apply(new Change(before.replicas, isr, before.adding, before.removing, unclean));
    }

    Partition cancel(boolean allowUnclean) {
        if (!PartitionReassignmentReplicas.isReassignmentInProgress(registration())) {
            return null;
        }
        var revert = new PartitionReassignmentRevert(registration());
        if (revert.unclean() && !allowUnclean) {
            return null;
        }
        var isr = revert.isr();
        var eligible = revert.replicas().stream().filter(before.elr::contains).limit(1).toList();
        if (revert.unclean() && !eligible.isEmpty() && !eligible.equals(isr)) {
            note.accept(Difference.UNCLEAN_CHOICE);
            isr = eligible;
        }
        return apply(new Change(revert.replicas(), isr, List.of(), List.of(), List.of()));
    }

    private Partition apply(Change change) {
        var next = build(change, true);
        if (change.isr.isEmpty() && !next.isr.isEmpty()) {
            note.accept(Difference.NO_ELECTION);
            next = build(change, false);
        }
        var adding = next.adding;
        var removing = next.removing;
        boolean completed = !next.isStaged() && change.adding.size() + change.removing.size() > 0;
        if (completed && next.isr.size() < Math.min(before.minIsr, next.replicas.size())) {
            note.accept(Difference.MIN_ISR);
            next = build(new Change(change.replicas, change.isr, List.of(), List.of(), change.unclean), true);
            adding = change.adding;
            removing = change.removing;
        }
        var strangers = without(next.elr, next.replicas);
        if (!strangers.isEmpty()) {
            note.accept(Difference.ELR_WITHIN_REPLICAS);
        }
        return new Partition(next.replicas, next.isr, adding, removing, without(next.elr, strangers),
                next.leader, before.minIsr);
    }

    private Partition build(Change change, boolean brokersAreUp) {
        var old = registration();
        // Only a leader that has gone down leaves the ISR empty.
        IntPredicate isUp = id -> brokersAreUp && (id != before.leader || !change.isr.isEmpty());
        var next = new PartitionChangeBuilder(old, Uuid.ONE_UUID, 0, isUp,
                        MetadataVersion.latestProduction(), before.minIsr, true)
                .setUseLastKnownLeaderInBalancedRecovery(false)
                .setDefaultDirProvider(id -> DirectoryId.UNASSIGNED)
                .setTargetReplicas(change.replicas)
                .setTargetIsr(change.isr)
                .setTargetAdding(change.adding)
                .setTargetRemoving(change.removing)
                .setUncleanShutdownReplicas(change.unclean)
                .build()
                .map(record -> old.merge((PartitionChangeRecord) record.message()))
                .orElse(old);
        return new Partition(list(next.replicas), list(next.isr), list(next.addingReplicas),
                list(next.removingReplicas), list(next.elr), next.leader, before.minIsr);
    }

    private PartitionRegistration registration() {
        return new PartitionRegistration.Builder()
                .setReplicas(Replicas.toArray(before.replicas))
                .setDirectories(DirectoryId.unassignedArray(before.replicas.size()))
                .setIsr(Replicas.toArray(before.isr))
                .setAddingReplicas(Replicas.toArray(before.adding))
                .setRemovingReplicas(Replicas.toArray(before.removing))
                .setElr(Replicas.toArray(before.elr))
                .setLeader(before.leader)
                .setLeaderRecoveryState(LeaderRecoveryState.RECOVERED)
                .setLeaderEpoch(0)
                .setPartitionEpoch(0)
                .build();
    }

    private static PartitionAssignment assignment(List<Integer> replicas) {
        return new PartitionAssignment(replicas, id -> DirectoryId.UNASSIGNED);
    }

    private static List<Integer> list(int[] ids) {
        return Arrays.stream(ids).boxed().toList();
    }

    static List<Integer> without(List<Integer> ids, List<Integer> dropped) {
        return ids.stream().filter(id -> !dropped.contains(id)).toList();
    }
}
