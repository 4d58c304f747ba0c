package io.tidegate;

/** What an operator can do to a host's monitor. Each answer is JSON. */
public interface Controls {
    String status();

    String history();

    String pause(String reason);

    /** With 0 seconds it lasts until a resume. */
    String setLimit(long limit, long seconds, String reason);

    String resume(String reason);

    String reload();

    String request(String json);
}
