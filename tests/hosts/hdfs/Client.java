import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.tools.DFSAdmin;
import org.apache.hadoop.hdfs.tools.DFSHAAdmin;
import org.apache.hadoop.hdfs.tools.DFSck;
import org.apache.hadoop.util.ToolRunner;

/** Hadoop's client and tools in one JVM, to start them once. It answers each line with a line. */
public final class Client {
    private static final int BLOCK = 512;
    private static final int BLOCKS_PER_FILE = 50;
    private static final int THREADS = 24;
    private static final Path COSTLY = new Path(CostlyAudit.PATH);

    private final Configuration conf = new HdfsConfiguration();
    private final FileSystem fs = FileSystem.get(conf);
    private final List<Thread> threads = new ArrayList<>();
    private final List<Long> latencies = Collections.synchronizedList(new ArrayList<>());
    private final AtomicInteger failures = new AtomicInteger();
    private final AtomicLong nextDue = new AtomicLong();
    private volatile long gap;
    private volatile boolean isLoading;
    private int files;

    private Client() throws IOException {}

    public static void main(String[] arguments) throws Exception {
        PrintStream answers = System.out;
        System.setOut(System.err);
        Client client = new Client();
        BufferedReader lines = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = lines.readLine()) != null;) {
            String[] words = line.split(" ");
            answers.println(client.obey(words[0], Arrays.copyOfRange(words, 1, words.length)));
        }
        System.exit(0);
    }

    private Object obey(String command, String[] words) throws Exception {
        return switch (command) {
            case "write" -> write(Integer.parseInt(words[0]));
            case "verify" -> verify();
            case "load" -> load(Double.parseDouble(words[0]));
            case "rest" -> rest(Double.parseDouble(words[0]));
            case "dfsadmin" -> ToolRunner.run(new DFSAdmin(conf), words);
            case "haadmin" -> ToolRunner.run(conf, new DFSHAAdmin(), words);
            case "dfs" -> ToolRunner.run(new FsShell(conf), words);
            case "fsck" -> fsck();
            default -> throw new IllegalArgumentException(command);
        };
    }

    private static byte[] contents(int file) {
        byte[] bytes = new byte[BLOCK * BLOCKS_PER_FILE];
        new Random(file).nextBytes(bytes);
        return bytes;
    }

    private int write(int blocks) throws IOException {
        files = blocks / BLOCKS_PER_FILE;
        fs.mkdirs(COSTLY);
        IntStream.range(0, files).parallel().forEach(file -> {
            Path path = new Path("/data/" + file);
            try (OutputStream out = fs.create(path, true, 4096, (short) 1, BLOCK)) {
                out.write(contents(file));
            } catch (IOException failure) {
                throw new IllegalStateException(failure);
            }
        });
        return files * BLOCKS_PER_FILE;
    }

    /** How many blocks are in files that read back as written. */
    private int verify() throws IOException {
        int sound = 0;
        for (int file = 0; file < files; file++) {
            try (InputStream in = fs.open(new Path("/data/" + file))) {
                sound += Arrays.equals(in.readAllBytes(), contents(file)) ? BLOCKS_PER_FILE : 0;
            }
        }
        return sound;
    }

    private String fsck() throws Exception {
        ByteArrayOutputStream report = new ByteArrayOutputStream();
        ToolRunner.run(new DFSck(conf, new PrintStream(report, true)), new String[] {"/"});
        return report.toString().replaceAll("\\s+", " ");
    }

    /** Asks for a folder's status so many times a second, or with 0 as fast as it can. */
    private double load(double rate) {
        gap = rate == 0 ? 0 : (long) (1e9 / rate);
        if (!isLoading) {
            isLoading = true;
            nextDue.set(System.nanoTime());
            for (int count = 0; count < THREADS; count++) {
                threads.add(new Thread(this::call));
            }
            threads.forEach(Thread::start);
        }
        return rate;
    }

    /** A latency counts from when its call was due, so a stall cannot hide the calls behind it. */
    private void call() {
        while (isLoading) {
            long due = gap == 0 ? System.nanoTime() : nextDue.getAndAdd(gap);
            while (System.nanoTime() < due) {
                LockSupport.parkNanos(due - System.nanoTime());
            }
            try {
                fs.getFileStatus(COSTLY);
                latencies.add(System.nanoTime() - due);
            } catch (IOException failure) {
                failures.incrementAndGet();
            }
        }
    }

    /** Ends the load, and counts its calls, its failures and the calls that took over a bound. */
    private String rest(double boundMs) throws InterruptedException {
        isLoading = false;
        for (Thread thread : threads) {
            thread.join();
        }
        long late = latencies.stream().filter(nanos -> nanos > boundMs * 1e6).count();
        String result = latencies.size() + " " + failures.getAndSet(0) + " " + late;
        threads.clear();
        latencies.clear();
        return result;
    }
}
