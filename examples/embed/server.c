/* A small server with a paced background job: `server [FILE]`.
 *
 * It makes two sockets in the working directory. On data.sock, a client sends a number on a line,
 * and gets its smallest prime factor. admin.sock is for `tidegate status`, `pause` and the rest. */
#include "adapter.h"
#include "backfill.h"
#include "table.h"

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static int data_listener;

/* The folder's lock has shown that any socket of this name was left by a server that has ended. */
static int listen_on(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);

    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s", name);
    unlink(name);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) ||
        listen(listener, SOMAXCONN))
        err(EXIT_FAILURE, "cannot listen on %s", name);
    return listener;
}

/* The write is not timed: a client that is slow to read is no sign of a slow server. */
static void answer(int worker, int client, const char *line)
{
    char *end = NULL;
    long row = strtol(line, &end, 10);

    if (end[strspn(end, "\r\n")] || row < 2 || row >= TABLE_ROWS) {
        dprintf(client, "error: give a number from 2 to %d\n", TABLE_ROWS - 1);
        return;
    }
    adapter_request_began(worker);
    uint32_t factor = table_read((uint32_t)row);
    adapter_request_ended(worker);
    dprintf(client, "%u\n", factor);
}

/* A line that does not fit is read to its end and given as empty, so that it gets one error. */
static bool read_line(FILE *requests, char *line, int size)
{
    if (!fgets(line, size, requests))
        return false;
    if (strlen(line) == (size_t)size - 1 && line[size - 2] != '\n') {
        for (int byte = 0; byte != '\n' && byte != EOF;)
            byte = getc(requests);
        *line = '\0';
    }
    return true;
}

/* Each worker serves one client at a time. */
static void *work(void *number)
{
    int worker = *(int *)number;
    char line[64];

    for (;;) {
        int client = accept(data_listener, NULL, NULL);
        FILE *requests = client < 0 ? NULL : fdopen(client, "r");

        if (!requests)
            err(EXIT_FAILURE, "cannot accept a client");
        while (read_line(requests, line, sizeof line))
            answer(worker, client, line);
        (void)fclose(requests);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static int workers[WORKERS];
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    umask(S_IRWXG | S_IRWXO); /* only this user may connect */
    if (flock(open(".", O_RDONLY), LOCK_EX | LOCK_NB))
        err(EXIT_FAILURE, "cannot lock this folder, which another server may be using");

    if (!adapter_open(argc > 1 ? argv[1] : "server.conf"))
        errx(EXIT_FAILURE, "cannot start tidegate");
    data_listener = listen_on("data.sock");
    int admin_listener = listen_on("admin.sock");
    for (int worker = 0; worker < WORKERS; worker++) {
        pthread_t thread;

        workers[worker] = worker;
        if (pthread_create(&thread, NULL, work, &workers[worker]) || pthread_detach(thread))
            errx(EXIT_FAILURE, "cannot start a thread");
    }
    (void)fputs("listening on data.sock and admin.sock\n", stderr);

    if (!adapter_run(backfill_run, admin_listener, &signals))
        errx(EXIT_FAILURE, "cannot start a thread");
    unlink("data.sock");
    unlink("admin.sock");
    return EXIT_SUCCESS;
}
