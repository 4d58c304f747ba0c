package io.tidegate.pulsar;

import io.tidegate.Job;
import io.tidegate.Log;
import io.tidegate.Pace;
import io.tidegate.Pacing;
import io.tidegate.Readings;
import io.tidegate.Sample;
import io.tidegate.Sensor;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.pulsar.PulsarVersion;
import org.apache.pulsar.broker.PulsarService;
import org.apache.pulsar.broker.service.Dispatcher;
import org.apache.pulsar.broker.service.Subscription;

/**
 * Paces the background subscriptions by the monitor named `dispatch`.
 *
 * <p>A dispatcher asks its rate limiter before each read. Each background subscription's dispatcher
 * is given a {@link DispatchLimiter}, and all of those take {@link DispatchTurns} at one budget.
 * Pulsar's factory setting would not do: it makes a limiter only where a rate is already set.
 *
 * <p>The order of locks is this object's, a subscription's, its dispatcher's, and then the turns'.
 * The broker's threads never take the first, and the tick takes only the last.
 */
final class DispatchPacing implements Job, AutoCloseable {
    /** The usual period of a CPU quota. */
    private static final long TICK_MS = 100;

    final PublishLatency latency;
    private final PulsarService pulsar;
    private final Pacing pacing;
    private final DispatchInternals internals;
    private final DispatchRules rules;
    private final DispatchTurns turns;
    /** Null without the native library. */
    private final Sensor sensor;
    /** The background subscriptions that have a consumer. */
    private final Map<Subscription, DispatchLimiter> limiters = new ConcurrentHashMap<>();
    private final Object applying = new Object();
    private volatile double backlog = Double.NaN;
    private volatile String fault;
    private String lastNote;

    private DispatchPacing(PulsarService pulsar, Library library, DispatchInternals internals) {
        this.pulsar = pulsar;
        this.internals = internals;
        boolean hasLibrary = library.tidegate.problem() == null;
        pacing = library.pacing;
        rules = new DispatchRules(library.tidegate, Library.record("tidegate.background"));
        turns = new DispatchTurns(pulsar.getBrokerService().executor().next(), hasLibrary);
        latency = new PublishLatency(internals);
        sensor = hasLibrary ? new Sensor(latency::snapshot) : null;
    }

    /** Null if it cannot work in this broker. The log, the status and each pause then say why. */
    static DispatchPacing start(PulsarService pulsar, Library library) {
        DispatchPacing started;
        try {
            started = new DispatchPacing(pulsar, library, new DispatchInternals());
            started.follow();
        } catch (ReflectiveOperationException | LinkageError | RuntimeException failure) {
            String problem = mismatch(failure);
            Library.log(Log.Level.ERROR, problem);
            library.pacing.setNote(problem);
            library.pacing.setJob(new Unpaced(problem));
            return null;
        }
        library.pacing.setJob(started);
        library.repeat(started::follow);
        if (started.sensor != null) {
            started.sensor.start(TICK_MS, started::tick, Library::log);
        }
        return started;
    }

    private record Unpaced(String follow) implements Job {
        @Override
        public List<Sample> samples() {
            return List.of(isPacing(false));
        }
    }

    /** Gives its dispatcher a limiter or takes that away, as the rules now say. */
    void review(Subscription subscription) {
        try {
            Dispatcher dispatcher = subscription.getDispatcher();
            // The broker is its own client on system topics, and must never wait for those.
            if (dispatcher != null && subscription.getTopic().isPersistent()
                    && !pulsar.getBrokerService().isSystemTopic(subscription.getTopicName())) {
                synchronized (dispatcher) {
                    review(subscription, dispatcher);
                }
            }
        } catch (LinkageError | RuntimeException failure) {
            fault = mismatch(failure);
        }
    }

    /** An entry is about to be sent. It is counted here, since Pulsar's count may be of entries. */
    void noteSent(Subscription subscription, int messages) {
        DispatchLimiter limiter = limiters.get(subscription);
        if (limiter != null) {
            limiter.noteSent(messages);
        }
    }

    @Override
    public synchronized String follow() {
        Pace pace = applyLimit();
        if (rules.takeChange()) {
            pulsar.getBrokerService().forEachTopic(topic -> topic.getSubscriptions().values().forEach(this::review));
        }
        limiters.forEach(this::maintain);
        backlog = limiters.values().stream().mapToDouble(DispatchLimiter::backlog).sum();
        rules.save(limiters.keySet());

        String shortfall = shortfall();
        String note = pace == null ? null : shortfall;
        if (note != null && !note.equals(lastNote)) {
            Library.log(Log.Level.WARNING, note);
        }
        lastNote = note;
        pacing.setNote(note);
        return shortfall;
    }

    @Override
    public List<Sample> samples() {
        Pace pace = pacing.pace();
        return List.of(isPacing(pace != null && !pace.isHeld() && shortfall() == null),
            new Sample("tidegate_pulsar_background_subscriptions",
                "Background subscriptions that have a consumer, counted in each partition", limiters.size()),
            Sample.counter("tidegate_pulsar_background_messages_total",
                "Messages sent to background subscriptions", turns.sent()));
    }

    @Override
    public void close() {
        if (sensor != null) {
            sensor.close();
        }
    }

    private void review(Subscription subscription, Dispatcher dispatcher) {
        // It may have been replaced. If it has not, its next consumer brings it here again.
        if (!dispatcher.isConsumerConnected()) {
            return;
        }
        DispatchLimiter limiter = DispatchLimiter.of(dispatcher);
        if (rules.isBackground(subscription)) {
            limiters.put(subscription,
                limiter != null ? limiter : DispatchLimiter.install(subscription, dispatcher, turns, internals));
        } else {
            limiters.remove(subscription);
            if (limiter != null) {
                limiter.uninstall();
            }
        }
    }

    private void maintain(Subscription subscription, DispatchLimiter limiter) {
        Dispatcher dispatcher = limiter.dispatcher;
        synchronized (dispatcher) {
            if (!dispatcher.isConsumerConnected()) {
                limiters.remove(subscription, limiter);
                turns.leave(limiter);
            } else if (DispatchLimiter.of(dispatcher) != limiter) {
                // Pulsar takes no lock when it makes a limiter for a new rate of its own.
                review(subscription, dispatcher);
            } else if (turns.isPaused()) {
                limiter.withdrawRead();
            }
        }
    }

    private void tick() {
        Readings readings = sensor.take();
        readings.used = turns.takeUsed();
        readings.remaining = backlog;
        pacing.tick(readings);
        applyLimit();
    }

    /** It asks afresh under a lock, or a tick's answer could overwrite a pause that came just after. */
    private Pace applyLimit() {
        synchronized (applying) {
            Pace pace = pacing.pace();
            turns.setLimit(pace == null ? DispatchTurns.UNLIMITED : pace.limit);
            return pace;
        }
    }

    /** Null, or what the limit fails to hold back. */
    private String shortfall() {
        if (fault != null) {
            return fault;
        }
        if (!pulsar.getConfiguration().isDispatchThrottlingOnNonBacklogConsumerEnabled()) {
            return "subscriptions that Pulsar thinks are caught up are not paced, since"
                + " dispatchThrottlingOnNonBacklogConsumerEnabled is false";
        }
        return rules.whyIdle();
    }

    private static Sample isPacing(boolean isTrue) {
        return new Sample("tidegate_pulsar_pacing", "1 while the monitor's limit governs background subscriptions",
            isTrue);
    }

    private static String mismatch(Throwable failure) {
        return "dispatch is not paced, since the internals of Pulsar " + PulsarVersion.getVersion()
            + " are not as expected: " + failure;
    }
}
