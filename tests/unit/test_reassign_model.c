/* Seeded histories of a partition, against the rules written out naively on sets of bits. */
#include "support/gates.h"
#include "support/test.h"

enum {
    BROKERS = 6,
    EVENTS = 12,
    HISTORIES_PER_FILE = 50,
    SEAL = 100,
    HIGH_WATERMARK = 102,
};

struct model {
    bool waits_for_added, allows_unclean;
    uint32_t storage;
    int min_isr;
    int64_t leader;
    struct tidegate_members replicas;
    unsigned isr, adding, removing, elr;
};

static unsigned set_of(const struct tidegate_members *members)
{
    unsigned set = 0;

    for (size_t index = 0; index < members->count; index++)
        set |= 1U << members->ids[index];
    return set;
}

static void append(struct tidegate_members *to, const struct tidegate_members *from, unsigned set)
{
    for (size_t index = 0; index < from->count; index++)
        if (set >> from->ids[index] & 1)
            to->ids[to->count++] = from->ids[index];
}

static struct tidegate_members among(const struct tidegate_members *members, unsigned set)
{
    struct tidegate_members kept = {0};

    append(&kept, members, set);
    return kept;
}

static bool same_order(const struct tidegate_members *one, const struct tidegate_members *other)
{
    return one->count == other->count &&
           !memcmp(one->ids, other->ids, one->count * sizeof *one->ids);
}

static int start_move(struct model *model, const struct tidegate_members *target)
{
    struct tidegate_members old = model->replicas;
    struct tidegate_members staged = among(&old, ~model->removing);

    if (!target->count)
        return TIDEGATE_BAD_REQUEST;
    if (model->adding | model->removing)
        return same_order(&staged, target) ? TIDEGATE_OK : TIDEGATE_CONFLICT;
    model->replicas = *target;
    if (model->storage == TIDEGATE_DISKLESS) {
        model->isr = set_of(target);
        return TIDEGATE_OK;
    }
    model->adding = set_of(target) & ~set_of(&old);
    model->removing = set_of(&old) & ~set_of(target);
    append(&model->replicas, &old, model->removing);
    return TIDEGATE_OK;
}

static int cancel_move(struct model *model)
{
    if (!(model->adding | model->removing) ||
        (!(model->isr & ~model->adding) && !model->allows_unclean))
        return TIDEGATE_CONFLICT;
    model->replicas = among(&model->replicas, ~model->adding);
    model->isr &= ~model->adding;
    model->adding = model->removing = 0;
    if (!model->isr) {
        struct tidegate_members eligible = among(&model->replicas, model->elr);
        model->isr = 1U << (eligible.count ? eligible.ids[0] : model->replicas.ids[0]);
    }
    return TIDEGATE_OK;
}

static int apply(struct model *model, const struct tidegate_reassignment *event)
{
    static const int64_t bars[] = {[TIDEGATE_CLASSIC] = HIGH_WATERMARK, [TIDEGATE_SWITCHED] = SEAL};
    unsigned named = set_of(&event->isr);

    if (event->event == TIDEGATE_REASSIGN_START)
        return start_move(model, &event->target);
    if (event->event == TIDEGATE_REASSIGN_CANCEL)
        return cancel_move(model);
    if (event->event == TIDEGATE_REASSIGN_ISR) {
        model->isr = named;
    } else {
        named = 1U << event->replica;
        model->isr |= event->offset >= bars[model->storage] ? named : 0;
    }
    return named & ~set_of(&model->replicas) ? TIDEGATE_BAD_REQUEST : TIDEGATE_OK;
}

static bool is_due(const struct model *model)
{
    unsigned target = set_of(&model->replicas) & ~model->removing;
    int size = __builtin_popcount(target);

    if (!model->waits_for_added ||
        __builtin_popcount(model->adding) < __builtin_popcount(model->removing))
        return !(target & ~model->isr);
    return !(model->adding & ~model->isr) && __builtin_popcount(target & model->isr) >=
                                                 (model->min_isr < size ? model->min_isr : size);
}

static int call_model(struct model *model, const struct tidegate_reassignment *event)
{
    struct model next = *model;
    unsigned unclean = event->event == TIDEGATE_REASSIGN_ISR ? set_of(&event->unclean) : 0;
    int result = apply(&next, event);

    if (result)
        return result;
    if (is_due(&next)) {
        next.replicas = among(&next.replicas, ~next.removing);
        next.isr &= ~next.removing;
        next.adding = next.removing = 0;
    }
    next.elr = (model->elr | model->isr) & ~next.isr & ~unclean & set_of(&next.replicas);
    if (__builtin_popcount(next.isr) >= next.min_isr)
        next.elr = 0;
    if (next.leader == TIDEGATE_NONE || !(next.isr >> next.leader & 1))
        next.leader = next.isr ? among(&next.replicas, next.isr).ids[0] : TIDEGATE_NONE;
    *model = next;
    return TIDEGATE_OK;
}

static struct tidegate_members draw_members(int draws)
{
    struct tidegate_members members = {0};

    while (draws--) {
        int64_t id = random_between(0, BROKERS - 1);
        if (!tidegate_members_have(&members, id))
            members.ids[members.count++] = id;
    }
    return members;
}

static struct tidegate_reassignment draw_event(const struct model *model)
{
    struct tidegate_reassignment event = {.event = (uint32_t)random_between(0, 3)};

    event.target = one_in(5) ? among(&model->replicas, ~model->removing)
                             : draw_members((int)random_between(0, 5));
    event.replica = random_between(0, BROKERS - 1);
    event.offset = random_between(SEAL - 2, HIGH_WATERMARK + 1);
    event.isr = one_in(10) ? draw_members(3) : among(&model->replicas, (unsigned)random_bits());
    event.unclean = draw_members(one_in(2));
    return event;
}

static bool agrees(const struct tidegate_partition *partition, const struct model *model)
{
    return same_order(&partition->replicas, &model->replicas) &&
           partition->leader == model->leader && set_of(&partition->isr) == model->isr &&
           set_of(&partition->elr) == model->elr && set_of(&partition->adding) == model->adding &&
           set_of(&partition->removing) == model->removing;
}

static void play_history(struct model model, long seed)
{
    model.storage = (uint32_t)random_between(0, 2);
    model.min_isr = (int)random_between(1, 3);
    model.replicas = draw_members(4);
    model.isr = set_of(&model.replicas);
    model.leader = model.replicas.ids[0];
    struct tidegate_partition partition = {0,
                                           model.storage,
                                           HIGH_WATERMARK,
                                           SEAL,
                                           model.min_isr,
                                           model.leader,
                                           model.replicas,
                                           model.replicas};
    bool is_switched = model.storage == TIDEGATE_SWITCHED;

    for (int step = 0; step < EVENTS; step++) {
        struct tidegate_reassignment event = draw_event(&model);
        unsigned isr_before = set_of(&partition.isr);
        int result = try_reassign(event, &partition);

        if (result != call_model(&model, &event) || !agrees(&partition, &model))
            fail_test("seed %ld, step %d: the model differs on %s", seed, step,
                      tidegate_reassign_event_name(event.event));
        assert_false((set_of(&partition.isr) | set_of(&partition.elr)) &
                     ~set_of(&partition.replicas));
        if (is_switched && event.event == TIDEGATE_REASSIGN_PROGRESS && event.offset < SEAL)
            assert_false(set_of(&partition.isr) & ~isr_before);
        if (!result)
            assert_int_equal(set_of(&partition.hand_off), is_switched ? model.isr : 0);
    }
}

TEST(the_gate_moves_a_partition_as_the_model_does)
{
    struct model model = {0};

    for (long seed = 0, count = history_count(); seed < count; seed++) {
        random_seed((uint64_t)seed * UINT64_C(0x9e3779b97f4a7c15));
        if (seed % HISTORIES_PER_FILE == 0) {
            model.waits_for_added = one_in(2);
            model.allows_unclean = one_in(2);
            start(text(REASSIGN("wait_for = \"%s\"; allow_unclean = %s;"),
                       model.waits_for_added ? "added" : "all",
                       model.allows_unclean ? "true" : "false"));
        }
        play_history(model, seed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUN_TEST(the_gate_moves_a_partition_as_the_model_does),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
