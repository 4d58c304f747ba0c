package org.apache.hadoop.hdfs.server.blockmanagement;

import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.OptionalInt;
import java.util.Set;
import java.util.function.BooleanSupplier;
import org.apache.hadoop.hdfs.server.namenode.Namesystem;

/**
 * The NameNode's queue of blocks to copy, which leaves a leaving node's blocks to the monitor.
 *
 * <p>After a restart or failover, Hadoop queues every block that is short of live replicas, and
 * asks no monitor. While tidegate has a limit, this queue defers each that would be whole if no node
 * were leaving. The stock monitor has those on its own list, and queues them in turn. A block that
 * has really lost a replica is never deferred.
 *
 * <p>Nothing is forgotten: when a node stops leaving or the limit ends, Hadoop judges the deferred
 * blocks again.
 *
 * <p>Hadoop holds its write lock when it adds a block, and takes this object's lock second.
 */
final class TidegateQueue extends LowRedundancyBlocks {
    private static final int BLOCKS_PER_LOCK = 1000;

    private final BlockManager blocks;
    private final Namesystem namesystem;
    private final BooleanSupplier mayLimit;
    private Set<BlockInfo> deferred = new HashSet<>();
    private Set<DatanodeDescriptor> leaving = new HashSet<>();
    private volatile boolean isLimited;
    private volatile boolean isPaused;
    private volatile Thread monitor;
    /** How many more blocks the monitor may queue in this run. Only its thread uses it. */
    private int allowance;

    TidegateQueue(BlockManager blocks, Namesystem namesystem, BooleanSupplier mayLimit) {
        this.blocks = blocks;
        this.namesystem = namesystem;
        this.mayLimit = mayLimit;
    }

    /** The field is public, but final. */
    void install() throws ReflectiveOperationException {
        Field field = BlockManager.class.getField("neededReconstruction");
        field.setAccessible(true);
        field.set(blocks, this);
    }

    /** Call it before each run of the monitor, with no lock held. */
    void follow(OptionalInt limit) {
        boolean pauses = limit.equals(OptionalInt.of(0));
        boolean tightens = limit.isPresent() && !isLimited || pauses && !isPaused;
        isLimited = limit.isPresent();
        isPaused = pauses;
        if (tightens) {
            withdraw();
        }
        Set<DatanodeDescriptor> wereLeaving;
        synchronized (this) {
            wereLeaving = new HashSet<>(leaving);
        }
        if (!isLimited || !wereLeaving.stream().allMatch(TidegateQueue::isLeaving)) {
            blocks.processMisReplicatedBlocks(takeDeferred());
        }
    }

    /**
     * Under a limit, the stock monitor may queue `due` blocks. It would queue more when the queue also
     * holds blocks that are not its own, or when its own were withdrawn. Those are deferred, and it
     * offers them again in its next run.
     */
    void runAsMonitor(Runnable run, int due) {
        allowance = due;
        monitor = Thread.currentThread();
        try {
            run.run();
        } finally {
            monitor = null;
        }
    }

    synchronized int deferredCount() {
        return deferred.size();
    }

    /**
     * Hadoop empties the queue just before it fills it afresh. The last edits may have brought a
     * pause, which only the next run will see.
     */
    @Override
    void clear() {
        isLimited = mayLimit.getAsBoolean();
        isPaused = true;
        takeDeferred();
        super.clear();
    }

    @Override
    synchronized boolean add(BlockInfo block, int live, int readOnly, int outOfService, int expected) {
        return !defers(block) && super.add(block, live, readOnly, outOfService, expected);
    }

    @Override
    synchronized void update(BlockInfo block, int live, int readOnly, int outOfService, int expected,
            int liveChange, int expectedChange) {
        if (!defers(block)) {
            super.update(block, live, readOnly, outOfService, expected, liveChange, expectedChange);
        }
    }

    /** Every removal ends here, as when a block is deleted or has enough replicas. */
    @Override
    synchronized boolean remove(BlockInfo block, int priority, int expected) {
        deferred.remove(block);
        return super.remove(block, priority, expected);
    }

    private boolean defers(BlockInfo block) {
        if (!isLimited || !lacksOnlyLeavingReplicas(block) || spendAllowance()) {
            deferred.remove(block);
            return false;
        }
        defer(block);
        return true;
    }

    private boolean spendAllowance() {
        if (Thread.currentThread() != monitor || isPaused || allowance == 0) {
            return false;
        }
        allowance--;
        return true;
    }

    /** It may be queued already: it looked lost until the leaving node reported. */
    private void defer(BlockInfo block) {
        remove(block, LEVEL);
        deferred.add(block);
        for (DatanodeStorageInfo storage : blocks.getStorages(block)) {
            if (isLeaving(storage.getDatanodeDescriptor())) {
                leaving.add(storage.getDatanodeDescriptor());
            }
        }
    }

    private boolean lacksOnlyLeavingReplicas(BlockInfo block) {
        NumberReplicas replicas = blocks.countNodes(block);
        int live = replicas.liveReplicas();
        int expected = blocks.getExpectedRedundancyNum(block);
        return replicas.decommissioning() + replicas.liveEnteringMaintenanceReplicas() > 0
            && live < expected
            && live + replicas.decommissioning() + replicas.maintenanceReplicas() >= expected;
    }

    /** Takes back what was queued under a higher limit, or none. The monitor adds its own again. */
    private void withdraw() {
        List<BlockInfo> queued = new ArrayList<>();
        synchronized (this) {
            forEach(queued::add);
        }
        for (int start = 0; start < queued.size(); start += BLOCKS_PER_LOCK) {
            namesystem.writeLock();
            try {
                queued.subList(start, Math.min(start + BLOCKS_PER_LOCK, queued.size()))
                    .forEach(this::withdraw);
            } finally {
                namesystem.writeUnlock();
            }
        }
    }

    private synchronized void withdraw(BlockInfo block) {
        if (contains(block) && !block.isDeleted() && lacksOnlyLeavingReplicas(block)) {
            defer(block);
        }
    }

    /** New sets, since one that held millions of blocks would keep its table. */
    private synchronized List<BlockInfo> takeDeferred() {
        List<BlockInfo> taken = new ArrayList<>(deferred);
        deferred = new HashSet<>();
        leaving = new HashSet<>();
        return taken;
    }

    private static boolean isLeaving(DatanodeDescriptor node) {
        return node.isDecommissionInProgress() || node.isEnteringMaintenance();
    }
}
