/* What the library knows of each kind of instance. Loading, swapping and publishing are the same
 * for all of them. */
#ifndef LIB_CORE_KIND_H
#define LIB_CORE_KIND_H

#include <tidegate/policy.h>

struct binding;
struct instance;
struct preparation;
struct sample_writer;
struct store;

enum section {
    SECTION_MONITORS,
    SECTION_GATES,
    SECTION_ROUTERS,
    SECTION_COUNT,
};

struct section_traits {
    const char *key;  /* "monitors" */
    const char *noun; /* "monitor" */
};

/* Zeroed memory that each instance of a section has for as long as any handle does, even while the
 * file does not define it. The calls are optional, and run under the library's lock. */
struct section_state_type {
    size_t size;
    bool (*start)(struct instance *);
    void (*end)(struct instance *);
};

struct kind {
    enum section section;
    const char *name; /* the value of a gate's `kind` */
    const char *hook_id;
    const struct tidegate_setting *settings; /* the keys that the library itself acts on */
    const struct tidegate_metric *metrics;   /* all that `publish` may write */
    size_t state_size;
    bool takes_shadow; /* its first key then names a second policy */

    bool (*calls_are_whole)(const void *calls);
    /* Readies a new state that is all zeros. Optional, as is all but `prepare` and `publish`. */
    void (*start)(void *state);
    /* Builds the binding's `rules` and `config`. It may fail, so it changes nothing else. */
    int (*prepare)(struct preparation *, struct binding *);
    /* Fills a new state from the store, inside a transaction. Fails only for want of memory; the
     * store keeps its own faults. */
    int (*restore)(struct binding *, struct store *);
    /* Fits the state to a new binding, under the instance's lock. It cannot fail. `previous` is
     * NULL when the state is new. */
    void (*adopt)(struct binding *, const struct binding *previous);
    /* A reload would drop the state, and may be refused for that; false calls it off. Under the
     * instance's lock. */
    int (*set_leaving)(const struct binding *, bool is_leaving, struct tidegate_error *);
    /* A gate's clock takes up any step of the system's. Under its lock, before each call. */
    void (*correct_clock)(const struct binding *);
    /* Takes up any step of the system's clock, and stores what the store lacks. Says whether the
     * store is now up to date. With no lock held. */
    bool (*catch_up)(struct instance *);
    /* The file no longer has the instance. Under its lock. */
    void (*drop)(const struct binding *);
    /* Undoes `prepare`, even one that failed. On any thread, with no lock. */
    void (*release)(const struct binding *);
    /* Under the instance's lock. */
    void (*publish)(const struct binding *, struct sample_writer *);
    /* Frees what a state owns, once no binding shares it. */
    void (*discard)(void *state);
};

extern const struct section_traits sections[SECTION_COUNT];

/* The keys that choose a policy, for the file or for one instance. */
enum {
    KEY_PLUGIN,
    KEY_PLUGIN_SHA256,
};
extern const struct tidegate_setting plugin_settings[];

#endif
