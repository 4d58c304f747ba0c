/* Carrying a backend's request to the worker, and the answer back. */
#ifndef POSTGRES_REQUESTS_H
#define POSTGRES_REQUESTS_H

#include "shared.h"

#include <tidegate/host/requests.h>

enum answer_form {
    ANSWER_JSON,    /* a string */
    ANSWER_VALUES,  /* a struct value */
    ANSWER_SAMPLES, /* a struct value with the metrics; the request is not read */
};

/* For a backend. Takes JSON in the database's encoding, and waits for the answer, which is in
 * UTF-8. Raises an error if the worker gives none. */
void *requests_send(const char *request, enum answer_form);

/* For the worker. It never waits for a backend. */
void requests_answer(struct tidegate *, struct tidegate_dispatcher *);

#endif
