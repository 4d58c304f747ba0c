package io.tidegate.pulsar;

import org.apache.pulsar.broker.service.AbstractDispatcherSingleActiveConsumer;
import org.apache.pulsar.broker.service.Consumer;
import org.apache.pulsar.broker.service.Dispatcher;
import org.apache.pulsar.broker.service.Subscription;
import org.apache.pulsar.broker.service.persistent.DispatchRateLimiter;
import org.apache.pulsar.broker.service.persistent.PersistentTopic;
import org.apache.pulsar.common.policies.data.DispatchRate;

/**
 * A background subscription's rate limiter. It wraps Pulsar's own, so a rate that an operator has
 * set still holds. Call all but {@link #wake} and {@link #backlog} under the dispatcher's lock.
 */
final class DispatchLimiter extends DispatchRateLimiter {
    private static final long NO_LIMIT = -1;

    final Dispatcher dispatcher;
    /** It was woken, and may read even if another spends the room first. Under the turns' lock. */
    boolean hasTurn;
    private final Subscription subscription;
    private final DispatchRateLimiter stock;
    private final DispatchTurns turns;
    private final DispatchInternals internals;
    /** Since the dispatcher last asked. */
    private long entries;
    private long messages;
    /** In the last read, or 0 before the first. */
    private volatile double messagesPerEntry;

    private DispatchLimiter(Subscription subscription, Dispatcher dispatcher, DispatchTurns turns,
            DispatchInternals internals) {
        super((PersistentTopic) subscription.getTopic(), subscription.getName(), Type.SUBSCRIPTION);
        this.subscription = subscription;
        this.dispatcher = dispatcher;
        this.turns = turns;
        this.internals = internals;
        stock = dispatcher.getRateLimiter().orElseGet(() -> brokerService.getDispatchRateLimiterFactory()
            .createSubscriptionDispatchRateLimiter(topic, subscriptionName));
    }

    /** Null if the dispatcher has none. */
    static DispatchLimiter of(Dispatcher dispatcher) {
        return dispatcher.getRateLimiter().orElse(null) instanceof DispatchLimiter limiter ? limiter : null;
    }

    static DispatchLimiter install(Subscription subscription, Dispatcher dispatcher, DispatchTurns turns,
            DispatchInternals internals) {
        DispatchLimiter limiter = new DispatchLimiter(subscription, dispatcher, turns, internals);
        internals.setLimiter(dispatcher, limiter);
        return limiter;
    }

    void uninstall() {
        internals.setLimiter(dispatcher, stock.isDispatchRateLimitingEnabled() ? stock : null);
        turns.leave(this);
        wake();
    }

    /** A subscription that has caught up leaves a read waiting, which would send the next messages. */
    void withdrawRead() {
        internals.cancelPendingRead(dispatcher);
        turns.join(this);
    }

    /** A grant of no permits makes a dispatcher try to read, on a thread of its own. */
    void wake() {
        Consumer consumer = dispatcher instanceof AbstractDispatcherSingleActiveConsumer single
            ? single.getActiveConsumer() : dispatcher.getConsumers().stream().findAny().orElse(null);
        if (consumer != null) {
            dispatcher.consumerFlow(consumer, 0);
        }
    }

    void noteSent(int messagesInEntry) {
        entries++;
        messages += messagesInEntry;
        turns.noteSent(messagesInEntry);
    }

    /** An estimate, in messages. */
    double backlog() {
        return subscription.getNumberOfEntriesInBacklog(false) * Math.max(messagesPerEntry, 1);
    }

    /** Pulsar reads this many entries, whatever the name says, and each may be a batch of messages. */
    @Override
    public long getAvailableDispatchRateLimitOnMsg() {
        if (entries > 0) {
            messagesPerEntry = (double) messages / entries;
            entries = 0;
            messages = 0;
        }
        long stockRoom = stock.getAvailableDispatchRateLimitOnMsg();
        long batch = stockRoom == 0 ? 0 : turns.take(this);
        if (batch == 0) {
            return 0;
        }
        double room = messagesPerEntry == 0 ? 1 : Math.max(batch / messagesPerEntry, 1);
        return (long) Math.min(room, stockRoom == NO_LIMIT ? Integer.MAX_VALUE : stockRoom);
    }

    @Override
    public long getAvailableDispatchRateLimitOnByte() {
        return stock.getAvailableDispatchRateLimitOnByte();
    }

    @Override
    public void consumeDispatchQuota(long permits, long bytes) {
        stock.consumeDispatchQuota(permits, bytes);
    }

    @Override
    public boolean isDispatchRateLimitingEnabled() {
        return true;
    }

    /** The superclass's constructor calls this too, before there is a `stock`. */
    @Override
    public void updateDispatchRate(DispatchRate rate) {
        if (stock != null) {
            stock.updateDispatchRate(rate);
        }
    }

    @Override
    public long getDispatchRateOnMsg() {
        return stock.getDispatchRateOnMsg();
    }

    @Override
    public long getDispatchRateOnByte() {
        return stock.getDispatchRateOnByte();
    }

    @Override
    public void close() {
        stock.close();
    }
}
