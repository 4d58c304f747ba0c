package io.tidegate;

import java.nio.ByteBuffer;

/**
 * The library's pacer, for a host that keeps a job to its limit by itself. It starts paused. One
 * thread at a time may use it. It needs the native library, so make one only if
 * {@link Tidegate#problem} is null.
 */
public final class Budget {
    private final ByteBuffer state = ByteBuffer.allocateDirect(Native.budgetSize());
    private final long batchMicros;

    /** A batch is this long's worth of the limit. */
    public Budget(long batchMicros) {
        this.batchMicros = batchMicros;
    }

    /** In units a second. */
    public void setLimit(long limit) {
        Native.budgetSetLimit(state, limit);
    }

    /** Charges work that has been done. */
    public void spend(long done) {
        Native.budgetSpend(state, done);
    }

    /** The units to do now or, if it is negative, the microseconds to wait. */
    public long ask() {
        return Native.budgetAsk(state, batchMicros);
    }

    /** Units a second since the last take, or NaN at the first. */
    public double takeUsed() {
        return Native.budgetTakeUsed(state);
    }
}
