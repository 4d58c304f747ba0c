package io.tidegate.pulsar;

import io.netty.buffer.ByteBuf;
import org.apache.pulsar.common.api.proto.BaseCommand;

/** Reads a frame of Pulsar's protocol, from the command's size on, and leaves it as it was. */
final class Frames {
    /** The frame must be parsed to learn its type. */
    static final int UNKNOWN_TYPE = -1;

    /** Protobuf's tag for field 1 as a varint. */
    private static final byte TYPE_TAG = 0x08;

    private Frames() {}

    /** Encoders write the type first, and every type fits in a byte, so this parses nothing. */
    static int peekType(ByteBuf frame) {
        int command = frame.readerIndex() + Integer.BYTES;
        if (command + 2 > frame.writerIndex() || frame.getByte(command) != TYPE_TAG) {
            return UNKNOWN_TYPE;
        }
        return Math.max(frame.getByte(command + 1), UNKNOWN_TYPE);
    }

    /** The command's strings are valid only as long as the frame is. */
    static BaseCommand parse(ByteBuf frame) {
        ByteBuf view = frame.duplicate();
        BaseCommand command = new BaseCommand();
        command.parseFrom(view, view.readInt());
        return command;
    }

    /** What the broker writes starts with the frame's own size, which it strips from what it reads. */
    static ByteBuf ofWritten(ByteBuf written) {
        return written.duplicate().skipBytes(Integer.BYTES);
    }
}
