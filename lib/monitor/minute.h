/* Sums up one minute of ticks in a few bytes. The command does the same to a recording's rows. */
#ifndef LIB_MONITOR_MINUTE_H
#define LIB_MONITOR_MINUTE_H

#include <tidegate/host/minutes.h>

enum {
    MINUTE_MS = 60000,
    /* The first tick of each slot is a sample. A slot is just under a second, so that samples do
     * not always fall at the same point of something that repeats every second. */
    MINUTE_SLOT_MS = 953,
    MINUTE_SLOTS = (MINUTE_MS + MINUTE_SLOT_MS - 1) / MINUTE_SLOT_MS,
};

/* A reading to three significant digits, from 1e-36 to 9.99e35. Zeroed, it is missing. */
typedef uint16_t short_reading;

short_reading reading_shorten(struct tidegate_reading);
struct tidegate_reading reading_lengthen(short_reading);

struct minute {
    uint8_t samples; /* 0 if there was no tick */
    uint8_t job;     /* enum tidegate_job_activity */
    short_reading limit;
};

struct spread {
    short_reading median;
    short_reading p90;
    short_reading max;
};

/* The two open_ structs collect a minute that has not ended. Zeroed, each is empty. */
struct open_minute {
    uint8_t samples;
    bool has_worked; /* set on any tick, since a short batch may fall between samples */
    bool knows_use;
    bool was_stopped;
    double limit_sum;
};

struct open_spread {
    size_t count;
    double values[MINUTE_SLOTS];
};

/* When the slot after the one that holds `time` begins. */
static inline uint64_t minute_next_slot(uint64_t time)
{
    uint64_t within = time % MINUTE_MS;
    uint64_t next = (within / MINUTE_SLOT_MS + 1) * MINUTE_SLOT_MS;

    return time - within + (next < MINUTE_MS ? next : MINUTE_MS);
}

/* Each takes at most one sample a slot. */
static inline void minute_add(struct open_minute *minute, double limit,
                              struct tidegate_reading used)
{
    minute->samples++;
    minute->limit_sum += limit;
    minute->knows_use |= used.known;
}

static inline void spread_add(struct open_spread *spread, struct tidegate_reading reading)
{
    if (reading.known)
        spread->values[spread->count++] = reading.value;
}

/* Each leaves its argument empty. */
struct minute minute_close(struct open_minute *);
struct spread spread_close(struct open_spread *);

#endif
