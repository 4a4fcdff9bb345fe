/* The first step of opening a channel. */
#ifndef GPUGRAPH_CONNECT_H
#define GPUGRAPH_CONNECT_H

#include "protocol.h"
#include "settings.h"

/*
 * Connects a non-blocking socket to the engine's address, starting the supervisor if need be.
 * Returns false with the reason.
 */
extern bool connect_to_engine(int socket, Device device, Failure *failure);

extern bool engine_failure(Failure *failure, const char *hint, const char *message);

/*
 * Ends the engines of any other release, and waits until they are gone. That frees their memory. It
 * also keeps the connections that still have that release's library from using copies, whose
 * freshness they can no longer judge once this library writes.
 */
extern void retire_other_releases(void);

#endif
