import io.tidegate.Log;
import io.tidegate.Readings;
import io.tidegate.Tidegate;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import java.util.function.BooleanSupplier;

/** Calls CONFIG WORKLOAD...: what calls_in_c does, through the Java binding. */
public final class Calls {
    private static Tidegate tidegate;
    private static long pass;

    private Calls() {}

    private static native void nothing();

    private static BooleanSupplier tick(String[] fields) {
        Readings readings = new Readings();
        readings.signal = Double.parseDouble(fields[2]);
        readings.used = Double.parseDouble(fields[3]);
        readings.demand = Double.parseDouble(fields[4]);
        for (int index = 5; index < fields.length; index += 2) {
            readings.signals.put(fields[index], Double.parseDouble(fields[index + 1]));
        }
        return () -> tidegate.tick(fields[1], readings).isActive();
    }

    private static BooleanSupplier route(String[] fields) {
        String[] names = new String[fields.length / 2 - 1];
        String[] values = new String[names.length];
        for (int index = 0; index < names.length; index++) {
            names[index] = fields[2 + 2 * index];
            values[index] = fields[3 + 2 * index];
        }
        return () -> tidegate.route(fields[1], names, values).isSend();
    }

    private static BooleanSupplier request(String json) {
        boolean needsId = json.contains("@id");
        return () -> !tidegate.request(needsId ? json.replace("@id", Long.toString(pass)) : json)
            .startsWith("{\"error\"");
    }

    /** Gives a call that says whether it succeeded. */
    private static BooleanSupplier prepare(String line) {
        String[] fields = line.split("\t");
        return switch (fields[0]) {
            case "tick" -> tick(fields);
            case "route" -> route(fields);
            case "metrics" -> () -> !tidegate.samples().isEmpty();
            case "reload" -> () -> tidegate.reload() == null;
            default -> request(fields[1]);
        };
    }

    private static void call(List<BooleanSupplier> workload, long passes) {
        for (long end = pass + passes; pass < end; pass++) {
            for (BooleanSupplier call : workload) {
                if (!call.getAsBoolean()) {
                    throw new IllegalStateException("a call failed");
                }
            }
        }
    }

    private static void idle(long calls) {
        for (long call = 0; call < calls; call++) {
            nothing();
        }
    }

    public static void main(String[] arguments) throws IOException {
        System.loadLibrary("empty_jni");
        tidegate = Tidegate.open(arguments[0], 0, (level, line) -> {
            if (level == Log.Level.ERROR) {
                System.err.println(line);
            }
        });
        List<List<BooleanSupplier>> workloads = new ArrayList<>();
        for (int index = 1; index < arguments.length; index++) {
            List<String> lines = Files.readAllLines(Path.of(arguments[index]));
            workloads.add(lines.stream().map(Calls::prepare).toList());
        }
        for (Scanner orders = new Scanner(System.in); orders.hasNext();) {
            int number = orders.nextInt();
            if (number < 0) {
                idle(orders.nextLong());
            } else {
                call(workloads.get(number), orders.nextLong());
            }
            System.out.println("done");
        }
    }
}
