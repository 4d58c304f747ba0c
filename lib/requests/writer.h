/* What the dispatcher needs of a writer, beyond <tidegate/host/writer.h>. */
#ifndef LIB_REQUESTS_WRITER_H
#define LIB_REQUESTS_WRITER_H

#include <tidegate/host/requests.h>

/* The first failure since the last reset, or TIDEGATE_OK. A caller's mistake gets `mistake_code`,
 * and anything else is TIDEGATE_NO_MEMORY. */
int writer_check(const struct tidegate_writer *, int mistake_code, struct tidegate_error *);

/* Put these around a host's hook. It can then end only what it opened, and what it leaves open is
 * ended for it. */
void writer_lend(struct tidegate_writer *);
void writer_take_back(struct tidegate_writer *);

/* As tidegate_answer_visit. All that was opened must have ended, with no failure. */
int writer_visit(const struct tidegate_writer *, const char *member,
                 const struct tidegate_visitor *, void *context);

#endif
