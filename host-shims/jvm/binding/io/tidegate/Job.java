package io.tidegate;

import java.util.List;

/** For a host that can apply a limit at any moment, and so can answer for a pause. */
public interface Job {
    /** Applies {@link Pacing#pace}. Gives null, or what that limit fails to hold back. */
    String follow();

    /** The host's own metrics. */
    List<Sample> samples();
}
