package io.tidegate;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;

/** A request's answer as nested maps and lists, which the binding reads and adds to. Its text is JSON. */
public final class Answer {
    /** In the order of convert.c's enum value_kind. A null is a TEXT with no text. */
    private enum Kind { OBJECT, ARRAY, END, BOOLEAN, INTEGER, REAL, TEXT }

    final Map<String, Object> members = new LinkedHashMap<>();
    /** What adds a value to each object or array that is being filled, innermost first. */
    private final Deque<BiConsumer<String, Object>> open = new ArrayDeque<>();

    Answer() {}

    static Answer error(String code, String message) {
        Answer answer = new Answer();
        answer.members.put("error", Json.object("code", code, "message", message));
        return answer;
    }

    boolean isError() {
        return members.containsKey("error");
    }

    boolean isStatus() {
        return members.containsKey("monitors");
    }

    /** Whether it answers a set_limit or a resume. */
    boolean isControl() {
        return members.containsKey("min_limit");
    }

    /** The status of each monitor that it describes. */
    @SuppressWarnings("unchecked")
    Iterable<Map<String, Object>> monitors() {
        return isStatus() ? ((Map<String, Map<String, Object>>) members.get("monitors")).values()
            : Collections.singleton(members);
    }

    @Override
    public String toString() {
        return Json.write(members);
    }

    /** convert.c calls this for each value in order, starting with the outermost object. */
    private void add(int kind, byte[] keyBytes, long integer, double real, byte[] text) {
        String key = new String(keyBytes, UTF_8);
        BiConsumer<String, Object> parent = open.isEmpty() ? (unused, value) -> {} : open.peek();
        switch (Kind.values()[kind]) {
            case OBJECT:
                Map<String, Object> object = open.isEmpty() ? members : new LinkedHashMap<>();
                parent.accept(key, object);
                open.push(object::put);
                break;
            case ARRAY:
                List<Object> array = new ArrayList<>();
                parent.accept(key, array);
                open.push((unused, value) -> array.add(value));
                break;
            case END:
                open.pop();
                break;
            case BOOLEAN:
                parent.accept(key, integer != 0);
                break;
            case INTEGER:
                parent.accept(key, integer);
                break;
            case REAL:
                parent.accept(key, real);
                break;
            default:
                parent.accept(key, text == null ? null : new String(text, UTF_8));
        }
    }
}
