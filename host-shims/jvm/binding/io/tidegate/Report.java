package io.tidegate;

import java.util.List;
import java.util.Map;

/** What a host shows of itself, beside its job. Both are called with no lock of {@link Pacing}'s. */
public interface Report {
    /** Further members of the status. */
    Map<String, Object> status();

    List<Sample> samples();
}
