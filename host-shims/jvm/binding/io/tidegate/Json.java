package io.tidegate;

/**
 * Writes requests, and adds to answers. Those need no parser: they have no spaces between tokens,
 * and a quote inside a string is escaped, so a comma and a quote can only start a key or a value.
 */
public final class Json {
    private Json() {}

    public static String quote(String text) {
        if (text == null) {
            return "null";
        }
        StringBuilder quoted = new StringBuilder("\"");
        for (char each : text.toCharArray()) {
            if (each < ' ') {
                quoted.append(String.format("\\u%04x", (int) each));
            } else {
                quoted.append(each == '"' || each == '\\' ? "\\" : "").append(each);
            }
        }
        return quoted.append('"').toString();
    }

    static String ofMonitor(String op, String monitor, String members) {
        return "{\"op\":\"" + op + "\",\"name\":" + quote(monitor) + members + "}";
    }

    /** With 0 milliseconds it lasts until a resume. */
    static String setLimit(String monitor, long limit, long milliseconds, String reason) {
        String duration = milliseconds == 0 ? "" : key("for") + milliseconds;
        return ofMonitor("set_limit", monitor,
            key("limit") + limit + duration + key("reason") + quote(reason));
    }

    static boolean isSetLimit(String request) {
        return request.matches("(?s).*\"op\"\\s*:\\s*\"set_limit\".*");
    }

    static String resume(String monitor, String reason) {
        return ofMonitor("resume", monitor, key("reason") + quote(reason));
    }

    /** At any depth, but not as the first of its object. */
    static boolean hasMember(String answer, String name) {
        return answer.contains(key(name));
    }

    /** Sets the flag wherever the answer has it. */
    static String withFlag(String answer, String name, boolean value) {
        return answer.replace(key(name) + !value, key(name) + value);
    }

    static String withMember(String answer, String name, String json) {
        return answer.substring(0, answer.length() - 1) + key(name) + json + "}";
    }

    static String error(String code, String message) {
        return "{\"error\":{\"code\":" + quote(code) + ",\"message\":" + quote(message) + "}}";
    }

    static boolean isError(String answer) {
        return answer.startsWith("{\"error\":");
    }

    private static String key(String name) {
        return ",\"" + name + "\":";
    }
}
