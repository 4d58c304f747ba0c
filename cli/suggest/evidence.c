#include "suggest/evidence.h"

#include <stdlib.h>

bool evidence_add(struct evidence *evidence, const struct evidence_minute *minute)
{
    if (evidence->minute_count == evidence->capacity) {
        size_t capacity = 2 * evidence->capacity + 1024;
        struct evidence_minute *grown = reallocarray(evidence->minutes, capacity, sizeof *grown);

        if (!grown)
            return false;
        evidence->minutes = grown;
        evidence->capacity = capacity;
    }
    evidence->minutes[evidence->minute_count++] = *minute;
    return true;
}

void evidence_free(struct evidence *evidence)
{
    free(evidence->minutes);
}
