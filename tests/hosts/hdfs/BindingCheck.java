import io.tidegate.Bean;
import io.tidegate.Log;
import io.tidegate.Pacing;
import io.tidegate.Readings;
import io.tidegate.RecordFile;
import io.tidegate.Route;
import io.tidegate.Tidegate;
import io.tidegate.Timers;
import java.nio.file.Path;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;

/** A bare host for test_binding.py. It prints each answer, and stays until its input ends. */
public final class BindingCheck {
    private static final int THREADS = 4;

    private BindingCheck() {}

    public static void main(String[] arguments) throws Exception {
        Log failing = (level, line) -> {
            throw new IllegalStateException(line);
        };
        Tidegate tidegate = Tidegate.open(arguments[0], 700, failing);
        Readings readings = new Readings();
        System.out.println(tidegate.tick("m", readings).action + " " + tidegate.pace("m").limit);
        readings.signals.put("lag", 0.9);
        System.out.println(tidegate.tick("m", readings).action + " " + tidegate.pace("m").limit);
        readings.signals.put("lag", 9.0);
        System.out.println(tidegate.tick("m", readings).action + " " + tidegate.pace("absent"));
        for (String who : new String[] {"\u00e9\ud83c\udf0a", "\u00e9\ud83c\udf0a\0x", "", null}) {
            Route route = tidegate.route("r", new String[] {"x", "who"}, new String[] {"\0", who});
            System.out.println(route.routing + " " + route.backend);
        }
        System.out.println(closeUnderCalls(Tidegate.open(arguments[0], 700, (level, line) -> {})));
        RecordFile record = new RecordFile(Path.of(arguments[0] + ".limit"));
        checkSnapshots(Tidegate.open(arguments[0], 700, (level, line) -> {}), record);
        Timers.surviving(() -> {
            throw new OutOfMemoryError("for now");
        }, (level, line) -> System.out.println(line)).run();
        Bean.register(new Pacing(tidegate, "m", record, failing), failing);
        System.out.println("ready");
        System.in.read();
    }

    /** A slow machine can outlast a snapshot, so sharing has many tries. */
    private static void checkSnapshots(Tidegate tidegate, RecordFile record) throws Exception {
        String name = "tidegate_generation";
        Log quiet = (level, line) -> {};
        try (tidegate; Bean bean = Bean.register(new Pacing(tidegate, "m", record, quiet), quiet)) {
            Object before = null;
            boolean isShared = false;
            for (int tries = 0; tries < 100 && !isShared; tries++) {
                before = bean.getAttribute(name);
                tidegate.reload();
                isShared = before.equals(bean.getAttribute(name));
            }
            Thread.sleep(150);
            Object later = bean.getAttribute(name);
            bean.reload();
            System.out.println("shared " + isShared + ", expires " + !later.equals(before)
                + ", follows an operation " + !later.equals(bean.getAttribute(name)));
        }
    }

    private static String closeUnderCalls(Tidegate tidegate) throws InterruptedException {
        CountDownLatch busy = new CountDownLatch(THREADS * 50);
        CountDownLatch ended = new CountDownLatch(THREADS);
        IntStream.range(0, THREADS).forEach(thread -> new Thread(() -> {
            while (tidegate.tick("m", new Readings()) != null) {
                tidegate.reload();
                tidegate.samples();
                tidegate.route("r", new String[0], new String[0]);
                tidegate.request("{\"op\":\"status\"}");
                busy.countDown();
            }
            ended.countDown();
        }).start());
        busy.await();
        tidegate.close();
        tidegate.close();
        ended.await();
        return tidegate.reload();
    }
}
