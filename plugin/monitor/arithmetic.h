#ifndef PLUGIN_MONITOR_ARITHMETIC_H
#define PLUGIN_MONITOR_ARITHMETIC_H

#include <math.h>

/* Unlike fmin and fmax, these compile to one instruction. */
static inline double smaller(double first, double second)
{
    return first < second ? first : second;
}

static inline double larger(double first, double second)
{
    return first > second ? first : second;
}

static inline double clamp(double value, double least, double most)
{
    return smaller(larger(value, least), most);
}

/* Single precision is ample for a gain, and takes half the time. */
static inline double quick_log(double value)
{
    return logf((float)value);
}

static inline double quick_exp(double value)
{
    return expf((float)value);
}

/* One step of a moving average. */
static inline void blend(double *average, double value, double weight)
{
    *average += smaller(weight, 1) * (value - *average);
}

#endif
