/* One connection to a server. Each program links one kind. A failure ends the program. */
#ifndef LOAD_CLIENT_H
#define LOAD_CLIENT_H

#include <stdbool.h>

struct client;

/* `kind` names the request that it sends. */
struct client *client_open(const char *address, const char *kind);
int client_socket(const struct client *);
void client_send(struct client *);

/* Reads what has come, and says whether the reply is whole. */
bool client_receive(struct client *);

#endif
