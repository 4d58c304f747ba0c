/* The least policy with each hook that the example lacks. It overwrites its answers whole, `size`
 * included, which must not reach the host. It fails on a question that lacks a member which its
 * headers have. */
#include <tidegate/policy.h>

#define IS_WHOLE(question) ((question)->size >= sizeof *(question))

static int cut_over(const struct tidegate_cutover_call *call, struct tidegate_verdict *verdict)
{
    *verdict = (struct tidegate_verdict){.replica = TIDEGATE_NONE, .collection = TIDEGATE_NONE};
    return IS_WHOLE(call->cutover) && call->cutover->need == 1 ? TIDEGATE_OK : TIDEGATE_BAD_REQUEST;
}

static int reassign(const struct tidegate_reassign_call *call, struct tidegate_partition *next,
                    struct tidegate_error *refusal)
{
    (void)refusal;
    *next = (struct tidegate_partition){
        .min_isr = 1, .leader = TIDEGATE_NONE, .replicas = call->reassignment->target};
    return IS_WHOLE(call->reassignment) && IS_WHOLE(call->partition) ? TIDEGATE_OK
                                                                     : TIDEGATE_CONFLICT;
}

static int admit(const struct tidegate_admission *admission, struct tidegate_progress *progress,
                 struct tidegate_error *refusal)
{
    (void)refusal;
    *progress = (struct tidegate_progress){.max_hold = admission->submission->max_hold};
    return IS_WHOLE(admission->submission) ? TIDEGATE_OK : TIDEGATE_CONFLICT;
}

static int cancel(const struct tidegate_step *step, struct tidegate_progress *progress,
                  struct tidegate_error *refusal)
{
    (void)refusal;
    *progress = (struct tidegate_progress){
        .state = TIDEGATE_RUN_CANCELLED, .unit = TIDEGATE_NONE, .stopped_at = TIDEGATE_NONE};
    return IS_WHOLE(step->event) && step->event->op == TIDEGATE_RUN_CANCEL ? TIDEGATE_OK
                                                                           : TIDEGATE_CONFLICT;
}

static int find_backend(struct tidegate_prepare *prepare, struct tidegate_router_setup *setup)
{
    int32_t *index = prepare->allocate(prepare, sizeof *index);

    prepare->config = index;
    return index ? setup->backend(setup, prepare->settings, "only", index) : TIDEGATE_NO_MEMORY;
}

static int route(const struct tidegate_route_call *call, struct tidegate_choice *choice)
{
    choice->backend = *(const int32_t *)call->config;
    return TIDEGATE_OK;
}

#define HOOK(hook_id, type, ...)                                                                   \
    &(const struct tidegate_hook)                                                                  \
    {                                                                                              \
        .size = sizeof(struct tidegate_hook), .id = (hook_id), .calls = &(const struct type)       \
        {                                                                                          \
            .size = sizeof(struct type), __VA_ARGS__                                               \
        }                                                                                          \
    }

static const struct tidegate_hook *const hooks[] = {
    HOOK(TIDEGATE_CUTOVER_HOOK, tidegate_cutover_calls, .target_layout = "", .decide = cut_over),
    HOOK(TIDEGATE_REASSIGN_HOOK, tidegate_reassign_calls, .decide = reassign),
    HOOK(TIDEGATE_MAINTENANCE_HOOK, tidegate_maintenance_calls, .admit = admit, .step = cancel),
    HOOK(TIDEGATE_ROUTER_HOOK, tidegate_router_calls, .prepare = find_backend, .route = route),
    NULL,
};

const struct tidegate_policy tidegate_policy = {
    TIDEGATE_POLICY_ABI,
    .name = "other_hooks",
    .version = "1",
    .hooks = hooks,
};
