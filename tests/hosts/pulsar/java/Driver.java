import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.concurrent.Callable;

/**
 * Lets client.py use a Pulsar client. A line is an id, an op and its arguments, between tabs. Each
 * runs on a thread of its own, and is answered with the id, "ok" or "error", and a text.
 */
abstract class Driver {
    static final int PATIENCE_SECONDS = 90;

    abstract void connect(String client, String url, String token) throws Exception;

    abstract void disconnect(String client) throws Exception;

    abstract void begin(String client, String transaction) throws Exception;

    abstract void end(String transaction, boolean commits) throws Exception;

    /** Through a new producer. The transaction may be "". */
    abstract void send(String client, String topic, String value, String transaction) throws Exception;

    /** The topic's first values, through a new subscription. */
    abstract String[] read(String client, String topic, int count) throws Exception;

    /** The same through a consumer that keeps their order, which only v5 tells apart. */
    String[] stream(String client, String topic, int count) throws Exception {
        return read(client, topic, count);
    }

    static String[] take(int count, Callable<String> next) throws Exception {
        String[] values = new String[count];
        for (int index = 0; index < count; index++) {
            values[index] = next.call();
        }
        return values;
    }

    final void serve() throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null;) {
            String[] words = line.split("\t", -1);
            new Thread(() -> answer(words[0], words[1], Arrays.copyOfRange(words, 2, words.length))).start();
        }
        System.exit(0);
    }

    private void answer(String id, String op, String[] arguments) {
        try {
            System.out.println(id + "\tok\t" + run(op, arguments));
        } catch (Throwable failure) {
            var causes = new StringBuilder();
            for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
                causes.append(cause).append("; ");
            }
            System.out.println(id + "\terror\t" + causes.toString().replace('\n', ' '));
        }
    }

    private String run(String op, String[] words) throws Exception {
        switch (op) {
            case "connect" -> connect(words[0], words[1], words[2]);
            case "disconnect" -> disconnect(words[0]);
            case "begin" -> begin(words[0], words[1]);
            case "commit", "abort" -> end(words[1], op.equals("commit"));
            case "send" -> send(words[0], words[1], words[2], words[3]);
            case "read" -> {
                return String.join(" ", read(words[0], words[1], Integer.parseInt(words[2])));
            }
            case "stream" -> {
                return String.join(" ", stream(words[0], words[1], Integer.parseInt(words[2])));
            }
            default -> throw new IllegalArgumentException(op);
        }
        return "";
    }
}
