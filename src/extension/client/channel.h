/*
 * Connections to the engines.
 *
 * Whatever talks to an engine leases a channel for itself, so a call may run inside another's read,
 * and closing one cancels only its own work. A lease or a pin belongs to a memory context, and ends
 * with it at the latest: that covers errors and abandoned scans.
 */
#ifndef GPUGRAPH_CHANNEL_H
#define GPUGRAPH_CHANNEL_H

#include "protocol.h"
#include "settings.h"

typedef struct Lease Lease;
typedef struct Pin Pin;

/* A lease belongs to the current memory context. If the engine cannot start, lease_try returns NULL
 * and the reason. */
extern Lease *lease_try(Device device, Failure *failure);
extern Lease *lease_device(Device device);
extern void lease_end(Lease *lease);

extern Device lease_device_of(const Lease *lease);
extern char *lease_buffer(const Lease *lease);

/* At most one request may await its reply. A failure in the reply is raised as an error. */
extern void lease_send(Lease *lease, const Request *request);
extern void lease_await(Lease *lease, Reply *reply);
extern void lease_exchange(Lease *lease, const Request *request, Reply *reply);
extern void lease_call(Lease *lease, const Operation *operation, const Argument *arguments,
					   Reply *reply);
/* Leaves a failure in the reply. */
extern void lease_try_call(Lease *lease, const Operation *operation, const Argument *arguments,
						   Reply *reply);
/* After an error that was caught: discards the reply that is still to come, if any. */
extern void lease_settle(Lease *lease);

/* Takes charge of a handle that the engine sent on this lease. The pin may outlast the lease. */
extern Pin *pin_handle(Lease *lease, uint64 handle, MemoryContext owner);
/* Keeps a pinned object for longer, but only while the engine can spare its memory. */
extern Pin *hold_handle(Lease *lease, uint64 handle, MemoryContext owner);
/* Returns 0 once the pin's channel has closed. */
extern uint64 pinned_handle(const Pin *pin);
extern void pin_release(Pin *pin);

extern void report_failure(int level, const Failure *failure);

#endif
