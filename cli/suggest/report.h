/* What `tidegate suggest` prints. */
#ifndef CLI_SUGGEST_REPORT_H
#define CLI_SUGGEST_REPORT_H

#include "suggest/wording.h"

/* Suggests a `busy` for each signal, and returns an exit code. `notes` are about the input. */
int report_suggestions(const struct evidence *, const struct sentences *notes, bool as_json);

#endif
