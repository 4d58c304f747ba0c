/* A bound on the log lines that clients can cause. */
#ifndef NGINX_LOG_LIMIT_H
#define NGINX_LOG_LIMIT_H

#include "conf.h"

enum {
    LOG_LIMIT_SECONDS = 60
};

/* One kind of line, in one worker. It starts as zeros. */
struct log_limit {
    time_t logged_at;
    ngx_uint_t skipped;
};

/* Counts an event. If a line is due, it gives how many events that stands for, and otherwise 0. */
static inline ngx_uint_t log_limit_count(struct log_limit *limit)
{
    time_t since = ngx_time() - limit->logged_at;
    ngx_uint_t count = ++limit->skipped;

    if (since >= 0 && since < LOG_LIMIT_SECONDS)
        return 0;
    *limit = (struct log_limit){ngx_time()};
    return count;
}

#endif
