/* The engine's connections: each has a thread and a shared buffer. */
#ifndef GPUGRAPH_CONNECTION_H
#define GPUGRAPH_CONNECTION_H

/* Takes over an accepted socket, and serves it on a thread of its own. */
void connection_start(int socket);

/* How many connections are being served. */
int connection_count(void);

#endif
