package io.tidegate.pulsar;

import io.netty.buffer.ByteBuf;
import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.bookkeeper.mledger.Entry;
import org.apache.pulsar.broker.intercept.BrokerInterceptor;
import org.apache.pulsar.broker.service.Consumer;
import org.apache.pulsar.broker.service.Dispatcher;
import org.apache.pulsar.broker.service.Producer;
import org.apache.pulsar.broker.service.ServerCnx;
import org.apache.pulsar.broker.service.Subscription;
import org.apache.pulsar.broker.service.Topic.PublishContext;
import org.apache.pulsar.broker.service.persistent.DispatchRateLimiter;
import org.apache.pulsar.broker.service.persistent.PersistentDispatcherMultipleConsumers;
import org.apache.pulsar.broker.service.persistent.PersistentDispatcherSingleActiveConsumer;
import org.apache.pulsar.common.api.proto.MessageMetadata;

/** The private members of the broker that pacing needs. The constructor fails if one has changed. */
final class DispatchInternals {
    /** Every dispatcher of a persistent topic is one of these, or extends one. */
    private static final List<Class<?>> DISPATCHERS =
        List.of(PersistentDispatcherSingleActiveConsumer.class, PersistentDispatcherMultipleConsumers.class);

    private record Members(Class<?> owner, Field limiter, Method cancelPendingRead) {}

    private final List<Members> members = new ArrayList<>();
    private final Method pendingPublishes = opened(Producer.class.getDeclaredMethod("getPendingPublishAcks"));

    DispatchInternals() throws ReflectiveOperationException {
        for (Class<?> owner : DISPATCHERS) {
            Field limiter = opened(owner.getDeclaredField("dispatchRateLimiter"));
            if (limiter.getType() != Optional.class) {
                throw new NoSuchFieldException(limiter.toString());
            }
            members.add(new Members(owner, limiter, opened(owner.getDeclaredMethod("cancelPendingRead"))));
        }
        for (Method method : DispatchLimiter.class.getMethods()) {
            if (Modifier.isAbstract(method.getModifiers())) {
                throw new NoSuchMethodException(method.toString());
            }
        }
        // If one of these changed, the broker would call the interface's own, which does nothing.
        Class<?> hooks = BrokerInterceptor.class;
        hooks.getMethod("consumerCreated", ServerCnx.class, Consumer.class, Map.class);
        hooks.getMethod("beforeSendMessage",
            Subscription.class, Entry.class, long[].class, MessageMetadata.class, Consumer.class);
        hooks.getMethod("onMessagePublish", Producer.class, ByteBuf.class, PublishContext.class);
        hooks.getMethod("messageProduced",
            ServerCnx.class, Producer.class, long.class, long.class, long.class, PublishContext.class);
    }

    /** The limiter may be null. */
    void setLimiter(Dispatcher dispatcher, DispatchRateLimiter limiter) {
        try {
            membersOf(dispatcher).limiter.set(dispatcher, Optional.ofNullable(limiter));
        } catch (IllegalAccessException failure) {
            throw new IllegalStateException(failure);
        }
    }

    /** It cancels only a read that waits for new entries. */
    void cancelPendingRead(Dispatcher dispatcher) {
        call(membersOf(dispatcher).cancelPendingRead, dispatcher);
    }

    boolean hasPendingPublish(Producer producer) {
        return ((Number) call(pendingPublishes, producer)).longValue() > 0;
    }

    private Members membersOf(Dispatcher dispatcher) {
        return members.stream().filter(each -> each.owner.isInstance(dispatcher)).findAny()
            .orElseThrow(() -> new IllegalStateException("a new kind of dispatcher, " + dispatcher.getClass()));
    }

    private static Object call(Method method, Object target) {
        try {
            return method.invoke(target);
        } catch (ReflectiveOperationException failure) {
            throw new IllegalStateException(method.getName() + " failed", failure);
        }
    }

    private static <T extends AccessibleObject> T opened(T member) {
        member.setAccessible(true);
        return member;
    }
}
