package io.tidegate.pulsar;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelDuplexHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelPipeline;
import io.netty.channel.ChannelPromise;
import io.tidegate.Route;
import io.tidegate.Router;
import io.tidegate.pulsar.Request.Command;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.broker.service.PulsarCommandSender;
import org.apache.pulsar.broker.service.ServerCnx;
import org.apache.pulsar.common.api.proto.BaseCommand;
import org.apache.pulsar.common.api.proto.ServerError;

/**
 * Stands in one connection's pipeline, just before the broker's own handler. It passes on, holds or
 * answers the frames that ask for something new. Every other frame passes unparsed, even while some
 * are held, so an open transaction can always end. Only the connection's thread runs this code.
 */
final class Filter extends ChannelDuplexHandler {
    private static final String NAME = "tidegate";
    /** So `queue_limit` bounds memory too. The client of a larger frame is told to try again. */
    private static final int HELD_BYTES_MAX = 64 << 10;

    private final ServerCnx connection;
    private final Admission admission;
    private final Map<CompletableFuture<String>, Request> held = new HashMap<>();
    /** This connection's share of the {@link Openings}, by request id. Each that was passed on has a timer. */
    private final Map<Long, Future<?>> opening = new HashMap<>();

    private Filter(ServerCnx connection, Admission admission) {
        this.connection = connection;
        this.admission = admission;
    }

    static void install(ServerCnx connection, Admission admission) {
        ChannelPipeline pipeline = connection.ctx().pipeline();
        if (!connection.ctx().isRemoved() && pipeline.get(NAME) == null) {
            pipeline.addBefore(connection.ctx().name(), NAME, new Filter(connection, admission));
        }
    }

    @Override
    public void channelRead(ChannelHandlerContext context, Object message) {
        if (!(message instanceof ByteBuf frame)) {
            admission.noteFault("the broker's frames are not bytes, so requests escape the rules");
            context.fireChannelRead(message);
            return;
        }
        Request request = mayMatter(Frames.peekType(frame)) ? read(frame) : null;
        if (request == null) {
            context.fireChannelRead(frame);
        } else {
            decide(context, frame, request);
        }
    }

    @Override
    public void write(ChannelHandlerContext context, Object message, ChannelPromise promise) {
        if (!opening.isEmpty() && message instanceof ByteBuf written && written.readableBytes() > Integer.BYTES) {
            noteAnswer(Frames.ofWritten(written));
        }
        context.write(message, promise);
    }

    /** A transaction that opens after this has an id that no client knows, and so stays empty. */
    @Override
    public void channelInactive(ChannelHandlerContext context) {
        held.keySet().forEach(release -> release.cancel(false));
        held.clear();
        List.copyOf(opening.keySet()).forEach(this::endOpening);
        context.fireChannelInactive();
    }

    private boolean mayMatter(int type) {
        return switch (type) {
            case BaseCommand.Type.NEW_TXN_VALUE, BaseCommand.Type.PRODUCER_VALUE,
                BaseCommand.Type.SUBSCRIBE_VALUE, BaseCommand.Type.SCALABLE_TOPIC_SUBSCRIBE_VALUE,
                Frames.UNKNOWN_TYPE -> true;
            case BaseCommand.Type.CLOSE_PRODUCER_VALUE, BaseCommand.Type.CLOSE_CONSUMER_VALUE,
                BaseCommand.Type.SCALABLE_TOPIC_UNSUBSCRIBE_VALUE -> !held.isEmpty();
            default -> false;
        };
    }

    /** Null for a frame to pass on. The broker refuses a malformed one in its own words. */
    private Request read(ByteBuf frame) {
        try {
            BaseCommand command = Frames.parse(frame);
            if (command.getType() == BaseCommand.Type.CLOSE_PRODUCER) {
                withdraw(Command.PRODUCER, command.getCloseProducer().getProducerId());
            } else if (command.getType() == BaseCommand.Type.CLOSE_CONSUMER) {
                withdraw(Command.SUBSCRIPTION, command.getCloseConsumer().getConsumerId());
            } else if (command.getType() == BaseCommand.Type.SCALABLE_TOPIC_UNSUBSCRIBE) {
                withdraw(Command.STREAM, command.getScalableTopicUnsubscribe().getConsumerId());
            }
            return Request.of(command);
        } catch (RuntimeException malformed) {
            return null;
        }
    }

    private void decide(ChannelHandlerContext context, ByteBuf frame, Request request) {
        if (!context.channel().isActive()) {
            frame.release();
            return;
        }
        CompletableFuture<String> release =
            frame.readableBytes() > HELD_BYTES_MAX ? null : new CompletableFuture<>();
        Route route;
        if (request.isLegacyTransaction()) {
            synchronized (admission.openings) {
                CompletableFuture<Void> pause = admission.openings.pause();
                if (pause != null) {
                    pause.thenRunAsync(() -> decide(context, frame, request), context.executor());
                    return;
                }
                route = route(request, release);
                // One that is refused never counts, or a client that keeps trying would hold the gate.
                if (route == null || route.isSend() || route.isQueued()) {
                    beginOpening(request.requestId());
                }
            }
        } else {
            route = route(request, release);
        }
        if (route == null || route.isSend()) {
            admit(context, frame, request);
            return;
        }
        if (route.isQueued() && release != null) {
            // The frame is a slice, which would keep a whole read buffer from its pool.
            hold(context, Unpooled.copiedBuffer(frame), request, route, release);
        } else {
            refuse(request, route.isRejected() ? ServerError.NotAllowedError : ServerError.ServiceNotReady,
                Admission.explain(route));
        }
        frame.release();
    }

    private Route route(Request request, CompletableFuture<String> release) {
        return admission.route(request, connection.getPrincipal(), connection.getClientVersion(), release);
    }

    private void admit(ChannelHandlerContext context, ByteBuf frame, Request request) {
        // A full coordinator never answers. Past its timeout, a transaction could only be aborted.
        if (request.isLegacyTransaction() && opening.containsKey(request.requestId())) {
            opening.computeIfAbsent(request.requestId(), id ->
                context.executor().schedule(() -> endOpening(id), request.timeoutMs(), TimeUnit.MILLISECONDS));
        }
        context.fireChannelRead(frame);
    }

    private void hold(ChannelHandlerContext context, ByteBuf frame, Request request, Route route,
            CompletableFuture<String> release) {
        held.put(release, request);
        release.thenAcceptAsync(how -> {
            if (held.remove(release) == null) {
                return;
            }
            if (how.equals(Router.RELEASED)) {
                admit(context, frame, request);
            } else {
                refuse(request, ServerError.NotAllowedError, Admission.aboutBackend(route, "the wait " + how));
            }
        }, context.executor());
    }

    /** A client that gives up sends a close. Overtaking its request, that would leave a stray behind. */
    private void withdraw(Command command, long subject) {
        Map.copyOf(held).forEach((release, request) -> {
            if (request.command() == command && request.subject() == subject) {
                held.remove(release);
                release.cancel(false);
                refuse(request, ServerError.ServiceNotReady, "tidegate: closed while it was held");
            }
        });
    }

    /** Clients give up at once on NotAllowedError, and try again on ServiceNotReady. */
    private void refuse(Request request, ServerError error, String text) {
        PulsarCommandSender sender = connection.getCommandSender();
        switch (request.command()) {
            case TRANSACTION -> sender.sendNewTxnErrorResponse(request.requestId(), request.subject(), error, text);
            case STREAM -> sender.sendScalableTopicSubscribeError(request.requestId(), error, text);
            default -> sender.sendErrorResponse(request.requestId(), error, text);
        }
    }

    private void noteAnswer(ByteBuf frame) {
        int type = Frames.peekType(frame);
        if (type == BaseCommand.Type.NEW_TXN_RESPONSE_VALUE) {
            endOpening(Frames.parse(frame).getNewTxnResponse().getRequestId());
        } else if (type == BaseCommand.Type.ERROR_VALUE) {
            endOpening(Frames.parse(frame).getError().getRequestId());
        }
    }

    private void beginOpening(long requestId) {
        if (!opening.containsKey(requestId)) {
            opening.put(requestId, null);
            admission.openings.enter();
        }
    }

    private void endOpening(long requestId) {
        if (!opening.containsKey(requestId)) {
            return;
        }
        Future<?> timer = opening.remove(requestId);
        if (timer != null) {
            timer.cancel(false);
        }
        admission.openings.leave();
    }
}
