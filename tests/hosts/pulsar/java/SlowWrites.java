import io.netty.buffer.ByteBuf;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.locks.LockSupport;
import org.apache.pulsar.broker.service.Topic.PublishContext;
import org.apache.pulsar.common.intercept.ManagedLedgerPayloadProcessor;

/**
 * For `brokerEntryPayloadProcessors`. A message from the producer named "costly" takes the broker
 * 2 ms of work, and one from "stuck" waits while its working folder has a file of that name.
 */
public final class SlowWrites implements ManagedLedgerPayloadProcessor, ManagedLedgerPayloadProcessor.Processor {
    @Override
    public Processor inputProcessor() {
        return this;
    }

    @Override
    public ByteBuf process(Object context, ByteBuf payload) {
        String producer = context instanceof PublishContext publish ? publish.getProducerName() : null;
        if ("costly".equals(producer)) {
            Work.spend(2000);
        }
        while ("stuck".equals(producer) && Files.exists(Path.of(producer))) {
            LockSupport.parkNanos(10_000_000);
        }
        return payload;
    }

    @Override
    public void release(ByteBuf payload) {}
}
