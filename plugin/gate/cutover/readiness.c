#include "gate/cutover/readiness.h"

/* Unsigned, so that "done" is past every frontier with no special case. */
#define PLACE_DONE UINT64_MAX

struct source {
    const struct tidegate_position *positions;
    int64_t replica;
    bool is_fresh;
};

struct sources {
    size_t count;
    struct source members[TIDEGATE_REPLICAS_MAX];
};

struct reference {
    uint64_t place;
    bool is_named;     /* by an outgoing replica */
    int64_t unread;    /* one whose reading of it is unknown or old, or TIDEGATE_NONE */
    bool has_outgoing; /* one is listed, whether or not it names this collection */
};

static bool is_known(const struct tidegate_position *position)
{
    return position->mark == TIDEGATE_DONE ||
           (position->mark == TIDEGATE_AT && position->frontier >= 0);
}

static uint64_t place_of(const struct tidegate_position *position)
{
    return position->mark == TIDEGATE_DONE ? PLACE_DONE : (uint64_t)position->frontier;
}

static void gather(const struct readiness_rules *rules, const struct tidegate_cutover *cutover,
                   enum tidegate_role role, struct sources *sources)
{
    sources->count = 0;
    for (size_t index = 0; index < cutover->replica_count; index++) {
        const struct tidegate_replica *replica = &cutover->replicas[index];

        if (replica->role == role)
            sources->members[sources->count++] =
                (struct source){replica->positions, (int64_t)index, replica->age <= rules->max_age};
    }
}

static struct reference find_reference(const struct sources *outgoing, size_t collection)
{
    struct reference reference = {.unread = TIDEGATE_NONE, .has_outgoing = outgoing->count > 0};

    for (size_t index = 0; index < outgoing->count; index++) {
        const struct source *source = &outgoing->members[index];
        const struct tidegate_position *position = &source->positions[collection];

        if (position->mark == TIDEGATE_UNNAMED)
            continue;
        reference.is_named = true;
        if (!is_known(position) || !source->is_fresh)
            reference.unread = source->replica;
        else if (place_of(position) > reference.place)
            reference.place = place_of(position);
    }
    return reference;
}

static bool any_names(const struct sources *sources, size_t collection)
{
    for (size_t index = 0; index < sources->count; index++)
        if (sources->members[index].positions[collection].mark != TIDEGATE_UNNAMED)
            return true;
    return false;
}

/* An outgoing replica with no known position may be ahead of all the others. */
static int64_t find_silent(const struct sources *outgoing, size_t collection_count)
{
    for (size_t index = 0; index < outgoing->count; index++) {
        const struct source *source = &outgoing->members[index];
        size_t collection = 0;

        while (collection < collection_count && !is_known(&source->positions[collection]))
            collection++;
        if (collection == collection_count)
            return source->replica;
    }
    return TIDEGATE_NONE;
}

static void worsen(struct target_reading *target, enum target_state state, size_t collection)
{
    if (state <= target->state)
        return;
    target->state = state;
    target->collection = (int64_t)collection;
}

static void compare(const struct tidegate_position *position, uint64_t reference, size_t collection,
                    struct target_reading *target)
{
    if (position->mark == TIDEGATE_DONE)
        return;
    if (!is_known(position)) {
        worsen(target, position->mark == TIDEGATE_UNNAMED ? TARGET_UNHYDRATED : TARGET_UNKNOWN,
               collection);
        return;
    }
    if (position->has_as_of && position->frontier <= position->as_of) {
        worsen(target, TARGET_UNHYDRATED, collection);
        return;
    }

    uint64_t lag = reference > place_of(position) ? reference - place_of(position) : 0;
    if (reference == PLACE_DONE) {
        lag = LAG_INFINITE;
        target->unfinished_count++;
        target->unfinished_frontier +=
            ((double)position->frontier - target->unfinished_frontier) / target->unfinished_count;
    }
    if (lag > target->lag && target->state == TARGET_READY) {
        target->lag = lag;
        target->collection = (int64_t)collection;
    }
}

/* A collection that no outgoing replica names may be new, or its reading may be lost. Only a
 * snapshot can show that the target has come far enough. */
static void require_snapshot(const struct tidegate_position *position,
                             const struct reference *reference, size_t collection,
                             struct target_reading *target)
{
    if (position->mark == TIDEGATE_UNNAMED ||
        (position->mark == TIDEGATE_DONE && reference->has_outgoing))
        return;
    if (!position->has_as_of || position->as_of < 0)
        worsen(target, TARGET_UNKNOWN, collection);
}

/* A copy with another history stands still, and would look ready as its source passed by. So it
 * stays diverged until it moves, or is exactly level, as after readings that were only skewed. */
static void check_lead(const struct readiness_rules *rules,
                       const struct tidegate_position *position, uint64_t reference,
                       size_t collection, struct target_reading *target)
{
    uint64_t place = place_of(position);

    if (position->mark != TIDEGATE_AT || position->frontier <= 0 || place == reference)
        return;
    if (position->frontier == target->diverged_at ||
        (place > reference && place - reference > (uint64_t)rules->allowed_lag)) {
        if (target->state != TARGET_DIVERGED)
            target->diverged_at = position->frontier;
        worsen(target, TARGET_DIVERGED, collection);
    }
}

static void judge(const struct readiness_rules *rules, const struct tidegate_position *position,
                  const struct reference *reference, size_t collection,
                  struct target_reading *target)
{
    compare(position, rules->lag_gate ? reference->place : 0, collection, target);
    if (rules->lag_gate && !reference->is_named)
        require_snapshot(position, reference, collection, target);
    if (rules->lag_gate && rules->copies_bytes && reference->is_named)
        check_lead(rules, position, reference->place, collection, target);
}

static void conclude(const struct readiness_rules *rules, struct readiness *readiness)
{
    for (size_t index = 0; index < readiness->target_count; index++) {
        struct target_reading *target = &readiness->targets[index];

        if (readiness->lacks_reference)
            target->state = TARGET_UNKNOWN;
        else if (target->state == TARGET_READY && target->lag > (uint64_t)rules->allowed_lag)
            target->state = TARGET_LAGGING;
        if (target->state <= TARGET_LAGGING)
            target->diverged_at = 0;
    }
}

/* For each collection, the reference is the furthest outgoing replica, and each target is compared
 * with it. A target takes the state of its worst collection. If any outgoing replica's reading is
 * missing or old, the reference could be further than it seems, so every target is unknown. */
void readiness_assess(const struct readiness_rules *rules, const struct tidegate_cutover *cutover,
                      const int64_t *diverged_at, struct readiness *readiness)
{
    struct sources outgoing;
    struct sources targets;
    bool has_collections = false;

    gather(rules, cutover, TIDEGATE_OUTGOING, &outgoing);
    gather(rules, cutover, TIDEGATE_TARGET, &targets);
    readiness->missing_replica = readiness->missing_collection = TIDEGATE_NONE;
    readiness->target_count = targets.count;
    for (size_t index = 0; index < targets.count; index++)
        readiness->targets[index] = (struct target_reading){
            .state = targets.members[index].is_fresh ? TARGET_READY : TARGET_UNKNOWN,
            .replica = targets.members[index].replica,
            .collection = TIDEGATE_NONE,
            .diverged_at = diverged_at[index],
        };

    for (size_t collection = 0; collection < cutover->collection_count; collection++) {
        struct reference reference = find_reference(&outgoing, collection);

        if (!reference.is_named && !any_names(&targets, collection))
            continue;
        has_collections = true;
        if (rules->lag_gate && reference.unread != TIDEGATE_NONE) {
            readiness->missing_replica = reference.unread;
            readiness->missing_collection = (int64_t)collection;
            break;
        }
        for (size_t index = 0; index < targets.count; index++)
            judge(rules, &targets.members[index].positions[collection], &reference, collection,
                  &readiness->targets[index]);
    }
    if (rules->lag_gate && has_collections && readiness->missing_replica == TIDEGATE_NONE)
        readiness->missing_replica = find_silent(&outgoing, cutover->collection_count);
    readiness->lacks_reference = !has_collections || readiness->missing_replica != TIDEGATE_NONE;
    conclude(rules, readiness);
}
