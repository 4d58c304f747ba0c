package io.tidegate;

import java.io.IOException;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import javax.management.JMException;
import javax.management.JMX;
import javax.management.MBeanServerConnection;
import javax.management.ObjectName;
import javax.management.remote.JMXConnector;
import javax.management.remote.JMXConnectorFactory;
import javax.management.remote.JMXServiceURL;

/** `java -jar`: the controls of a daemon on this machine, with no JMX port or client. */
public final class Command {
    private static final String USAGE = String.join("\n",
        "Usage: java -jar JAR PID COMMAND, as the daemon's user",
        "",
        "  status | history | reload",
        "  pause [REASON]",
        "  resume [REASON]",
        "  set-limit LIMIT SECONDS [REASON]   With 0 seconds it lasts until a resume.",
        "  request JSON");

    private Command() {}

    public static void main(String[] arguments) throws IOException {
        Function<Controls, String> action;
        try {
            action = parse(Arrays.asList(arguments));
        } catch (IllegalArgumentException misuse) {
            exit(2, misuse.getMessage() + "\n" + USAGE);
            return;
        }
        String pid = arguments[0];
        try (JMXConnector connector = JMXConnectorFactory.connect(attach(pid))) {
            print(action.apply(controlsOf(connector.getMBeanServerConnection())));
            System.exit(0);
        } catch (CommandBean.Failure failure) {
            print(failure.getMessage());
            System.exit(1);
        } catch (ClassNotFoundException missing) {
            exit(1, "this needs the java of a JDK, 9 or later");
        } catch (AccessDeniedException denied) {
            exit(1, "process " + pid + " is another user's; run this as that user");
        } catch (InvocationTargetException failure) {
            exit(1, "cannot reach process " + pid + ": " + failure.getCause().getMessage());
        } catch (IOException | JMException | ReflectiveOperationException failure) {
            exit(1, "cannot reach process " + pid + ": " + failure.getMessage());
        }
    }

    private static Controls controlsOf(MBeanServerConnection daemon) throws IOException, JMException {
        ObjectName name = new ObjectName(CommandBean.NAME);
        if (!daemon.isRegistered(name)) {
            throw new IOException(daemon.isRegistered(new ObjectName(Bean.NAME))
                ? "it runs tidegate 1.0, so use that release's jar until it restarts"
                : "it has not loaded tidegate");
        }
        return JMX.newMBeanProxy(daemon, name, Controls.class);
    }

    private static void print(String answer) throws IOException {
        new PrintStream(System.out, true, "UTF-8").println(answer);
    }

    private static Function<Controls, String> parse(List<String> words) {
        require(words.size() >= 2 && words.get(0).matches("[0-9]+"), "give a PID and a command");
        String command = words.get(1);
        List<String> rest = words.subList(2, words.size());
        switch (command) {
            case "status":
            case "history":
            case "reload":
                require(rest.isEmpty(), command + " takes no arguments");
                return command.equals("status") ? Controls::status
                    : command.equals("history") ? Controls::history : Controls::reload;
            case "pause":
                return controls -> controls.pause(reason(rest));
            case "resume":
                return controls -> controls.resume(reason(rest));
            case "set-limit":
                require(rest.size() >= 2, "set-limit takes a limit and seconds");
                long limit = wholeNumber(rest.get(0));
                long seconds = wholeNumber(rest.get(1));
                String reason = reason(rest.subList(2, rest.size()));
                return controls -> controls.setLimit(limit, seconds, reason);
            case "request":
                require(rest.size() == 1, "request takes one JSON object");
                return controls -> controls.request(rest.get(0));
            default:
                throw new IllegalArgumentException("unknown command " + Json.quote(command));
        }
    }

    /** By reflection, since Java 8 keeps these classes off the class path. */
    private static JMXServiceURL attach(String pid)
            throws IOException, ReflectiveOperationException {
        // Attaching sends SIGQUIT, which would end a process that is not a JVM.
        Path maps = Paths.get("/proc", pid, "maps");
        if (!Files.exists(maps)) {
            throw new IOException("there is none");
        }
        if (!Native.text(Files.readAllBytes(maps)).contains("/libjvm.so")) {
            throw new IOException("it is not a JVM");
        }
        Class<?> type = Class.forName("com.sun.tools.attach.VirtualMachine");
        Object machine = type.getMethod("attach", String.class).invoke(null, pid);
        try {
            return new JMXServiceURL(
                (String) type.getMethod("startLocalManagementAgent").invoke(machine));
        } finally {
            type.getMethod("detach").invoke(machine);
        }
    }

    private static String reason(List<String> words) {
        return words.isEmpty() ? null : String.join(" ", words);
    }

    private static long wholeNumber(String word) {
        require(word.matches("[0-9]{1,18}"), Json.quote(word) + " is not a whole number");
        return Long.parseLong(word);
    }

    private static void require(boolean holds, String otherwise) {
        if (!holds) {
            throw new IllegalArgumentException(otherwise);
        }
    }

    private static void exit(int status, String message) {
        System.err.println("tidegate: " + message);
        System.exit(status);
    }
}
