#include "load.h"

#include <math.h>
#include <stdlib.h>

double load_rate(const struct load_shape *shape, double seconds)
{
    double height = (1 - cos(2 * M_PI * seconds / shape->wave_seconds)) / 2;

    return shape->capacity * (LOAD_TROUGH + (LOAD_PEAK - LOAD_TROUGH) * height);
}

static void begin_wave(struct load *load, int wave)
{
    *load = (struct load){
        .shape = load->shape, .waves = load->waves, .wave = wave, .random = {7, 11, 13}};
}

void load_start(struct load *load, const struct load_shape *shape, int waves)
{
    *load = (struct load){.shape = *shape, .waves = waves};
    begin_wave(load, 0);
    load_advance(load);
}

void load_advance(struct load *load)
{
    const struct load_shape *shape = &load->shape;

    load->offset -= log(1 - erand48(load->random)) / load_rate(shape, load->offset);
    if (load->offset >= shape->wave_seconds) {
        begin_wave(load, load->wave + 1);
        load->offset = -log(1 - erand48(load->random)) / load_rate(shape, 0);
    }
    load->due =
        load->wave < load->waves ? load->wave * shape->wave_seconds + load->offset : INFINITY;
    load->first = 1 + nrand48(load->random) % (shape->rows - shape->span + 1);
}
