/* What `run` and its watchdog share, and the messages between them. */
#ifndef CLI_RUN_WATCHDOG_LINK_H
#define CLI_RUN_WATCHDOG_LINK_H

#include "run/hold.h"
#include "run/launch.h"

#define RUN_AS_THAT_USER "Run tidegate as that user, as in `sudo tidegate run`"

enum message_kind {
    /* Lets the job run, and at first starts it. Unless another comes within `value` microseconds
     * the job is held, so that it does not run unpaced while `run` is stopped or stuck. */
    ORDER_RUN,
    ORDER_HOLD,
    ORDER_SIGNAL,         /* `value` was sent to `run` */
    ORDER_SIGNAL_OUTSIDE, /* `value` was sent to the whole process group that the job started in */

    NOTICE_HELD,     /* answers ORDER_HOLD */
    NOTICE_STOPPED,  /* someone else stopped the command, with the signal `value` */
    NOTICE_EXITED,   /* the command ended with the wait status `value`; others may remain */
    NOTICE_UNHELD,   /* `text` says which process cannot be held */
    NOTICE_CONTINUE, /* only one in its session may continue the process `value` */
    NOTICE_FAILED,   /* `text` says why there is no job */
};

struct message {
    enum message_kind kind;
    int value;
    char text[256];
};

enum hold_method {
    HOLD_EITHER_WAY,
    HOLD_BY_CGROUP,
    HOLD_BY_SIGNALS,
};

struct watchdog {
    struct launch launch;
    enum hold_method method;

    pid_t id;
    int socket;
    struct hold hold;
    pid_t thawer;
    pid_t anchor;
    int helper_lifeline[2]; /* those two wait for it to close */
    int continue_lifeline[2];
    int terminate_lifeline[2];
};

/* Neither end ever waits to send, so a message that does not fit is lost. */
void watchdog_send(const struct watchdog *, struct message);

/* Waits briefly until many more messages would fit, or the other end has finished. */
bool watchdog_await_room(const struct watchdog *);

/* Waits for one. Returns false once the other end has finished. */
bool watchdog_receive(const struct watchdog *, struct message *);

#endif
