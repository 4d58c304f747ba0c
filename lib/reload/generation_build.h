/* The half of a reload that may fail: from a document to a generation that nobody uses yet. */
#ifndef LIB_RELOAD_GENERATION_BUILD_H
#define LIB_RELOAD_GENERATION_BUILD_H

#include "core/generation.h"
#include "reload/snapshot.h"

enum {
    KEY_STATE_DIR
};
extern const struct tidegate_setting file_settings[];

/* Gives the successor of the current generation, with one reference, and changes nothing that
 * a caller can see. Under the reload lock. `followed` is NULL unless another process accepted it.
 */
int generation_build(struct tidegate *, const struct node *root, const struct snapshot *followed,
                     struct generation **, struct tidegate_error *);

/* For one that was built but will not be committed. */
void generation_abandon(struct tidegate *, struct generation *);

#endif
