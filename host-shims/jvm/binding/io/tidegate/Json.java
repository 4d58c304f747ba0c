package io.tidegate;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Writes JSON. It is in Java because a host must answer even when the native library cannot load. */
public final class Json {
    private Json() {}

    /** The arguments are each key and then its value. */
    public static Map<String, Object> object(Object... members) {
        Map<String, Object> object = new LinkedHashMap<>();
        for (int index = 0; index < members.length; index += 2) {
            object.put((String) members[index], members[index + 1]);
        }
        return object;
    }

    /** The value is null, a map, a list, a string, a boolean or a finite number. */
    static String write(Object value) {
        if (value instanceof Map) {
            return ((Map<?, ?>) value).entrySet().stream()
                .map(member -> write(member.getKey()) + ":" + write(member.getValue()))
                .collect(Collectors.joining(",", "{", "}"));
        }
        if (value instanceof List) {
            return ((List<?>) value).stream().map(Json::write).collect(Collectors.joining(",", "[", "]"));
        }
        if (value instanceof Double && (Double) value == ((Double) value).longValue()) {
            return Long.toString(((Double) value).longValue());
        }
        return value instanceof String ? quote((String) value) : String.valueOf(value);
    }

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

    /** With 0 milliseconds it lasts until a resume. */
    static String setLimit(String monitor, long limit, long milliseconds, String reason) {
        return write(object("op", "set_limit", "name", monitor, "limit", limit,
            "for", milliseconds == 0 ? null : milliseconds, "reason", reason));
    }

    static String resume(String monitor, String reason) {
        return write(object("op", "resume", "name", monitor, "reason", reason));
    }
}
