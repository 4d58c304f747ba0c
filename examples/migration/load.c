#include "load.h"

#include <math.h>
#include <stdlib.h>

/* Among the writes. */
#define STEP_SHARE 0.5
/* Among the other writes of new-style clients. */
#define TIP_SHARE 0.5

double load_writes_per_second(const struct load_shape *shape)
{
    return shape->capacity * (LOAD_TROUGH + LOAD_PEAK) / 2 * LOAD_WRITE_SHARE;
}

static double gap_to_next(struct load *load)
{
    double height = (1 - cos(2 * M_PI * load->offset / load->shape.wave_seconds)) / 2;
    double rate = load->shape.capacity * (LOAD_TROUGH + (LOAD_PEAK - LOAD_TROUGH) * height);

    return -log(1 - erand48(load->random)) / rate;
}

static void begin_wave(struct load *load, int wave)
{
    *load = (struct load){
        .shape = load->shape, .wave = wave, .steps = load->steps, .random = {7, 11, 13}};
}

static bool chance(struct load *load, double share)
{
    return erand48(load->random) < share;
}

/* The sessions take turns, each a step ahead of the last, so some transaction is always open. */
static void choose_step(struct load *load, struct request *request)
{
    int64_t session = load->steps % SESSIONS;
    int64_t step = load->steps++ / SESSIONS + session;

    request->operation = OPERATION_STEP;
    request->client = (enum client)(session % CLIENT_KINDS);
    request->transaction = step / TRANSACTION_STEPS * SESSIONS + session;
    request->commits = step % TRANSACTION_STEPS == TRANSACTION_STEPS - 1;
}

static void choose_write(struct load *load, struct request *request)
{
    request->span = load->shape.write_span;
    request->cents = 1 + nrand48(load->random) % 1000;
    if (chance(load, STEP_SHARE))
        choose_step(load, request);
    else if (request->client == CLIENT_NEW_STYLE && chance(load, TIP_SHARE))
        request->operation = OPERATION_TIP;
    else
        request->operation = OPERATION_PAY;
}

void load_start(struct load *load, const struct load_shape *shape)
{
    *load = (struct load){.shape = *shape};
    begin_wave(load, 0);
    load_advance(load);
}

void load_advance(struct load *load)
{
    const struct load_shape *shape = &load->shape;

    load->offset += gap_to_next(load);
    if (load->offset >= shape->wave_seconds) {
        begin_wave(load, load->wave + 1);
        load->offset = gap_to_next(load);
    }
    struct request request = {
        .due = load->wave * shape->wave_seconds + load->offset,
        .client = chance(load, 0.5) ? CLIENT_OLD_STYLE : CLIENT_NEW_STYLE,
        .operation = OPERATION_REPORT,
        .span = shape->report_span,
    };
    if (chance(load, LOAD_WRITE_SHARE))
        choose_write(load, &request);
    request.first = 1 + nrand48(load->random) % (shape->rows - request.span + 1);
    load->next = request;
}
