/* Between a gate's own records and an arbiter's. All of it needs the gate's lock. */
#ifndef LIB_GATE_CUTOVER_AGREED_H
#define LIB_GATE_CUTOVER_AGREED_H

#include "gate/cutover/cutover.h"

/* What was wrong with the records that were taken, to be logged once the gate is unlocked. */
struct discord {
    size_t count;
    struct tidegate_error first;
};

/* Puts an arbiter's records in force. Fails only for want of memory. */
int agreed_take(const struct binding *, const struct tidegate_cutover_record *const *, size_t count,
                struct discord *, struct tidegate_error *);
/* The arbiter has no record of an id that it had at `version`. */
void agreed_forget(const struct binding *, const char *id, int64_t version);
/* With no lock held. */
void discord_log(const struct instance *, const struct discord *);

bool agreed_is_readable(const struct tidegate_cutover_record *);
/* Fails if the arbiter's verdict is another than the record's. Accepts NULL. */
int agreed_check(const struct cutover_record *, struct tidegate_error *);
/* Whether it is open here, and the gate has yet to find out if the arbiter has that id, never had
 * it, or has forgotten its verdict. Accepts NULL. */
bool agreed_is_in_doubt(const struct cutover_state *, const struct cutover_record *);
/* Whether the arbiter lacks something of it that is to be offered. */
bool agreed_is_owed(const struct cutover_state *, const struct cutover_record *);

/* What the arbiter is to have for `stored`, at the version last seen. The record may be NULL. */
struct tidegate_cutover_record agreed_draft(const struct cutover_state *, const char *id,
                                            const struct cutover_record *,
                                            const struct stored_cutover *stored, const char *why);
/* Adds to a draft what a hold has found out. */
void agreed_note_hold(struct tidegate_cutover_record *, const struct tidegate_verdict *,
                      const struct target_set *);
bool agreed_would_change(const struct cutover_record *, const struct tidegate_cutover_record *);
/* The frontier at which any host has seen that target diverge, or 0. */
int64_t agreed_divergence(const struct cutover_record *, const char *target);

#endif
