/* The gate hook, and the handover that follows its commit. */
#ifndef MIGRATION_CUTOVER_H
#define MIGRATION_CUTOVER_H

#include "backfill.h"
#include "feed.h"
#include "routing.h"

enum phase {
    PHASE_COPYING,  /* the old store serves */
    PHASE_DRAINING, /* the gate has committed, so all but pinned requests queue */
    PHASE_MOVED,    /* the new store serves */
};

struct cutover {
    /* The caller sets these. */
    struct tidegate_gate *gate;
    struct backfill *backfill;
    struct routing *routing;
    struct feed *feed;
    double explain_every; /* seconds between explanations of a lag, which keeps changing */
    struct tidegate_error *error;

    enum phase phase;
    uint32_t reasons_explained; /* a bit for each */
    double explained_at;
    double committed_at;
};

/* While copying, tells the gate where both stores stand. */
bool cutover_ask_gate(struct cutover *);

/* While draining, hands over if the old store has nothing left to do. Call it between requests. */
bool cutover_try_handover(struct cutover *);

#endif
