/* How this library describes its background workers. */
#ifndef GPUGRAPH_WORKER_H
#define GPUGRAPH_WORKER_H

#include "postmaster/bgworker.h"
#include "settings.h"

/* A background worker of this library that runs once. */
static inline BackgroundWorker
describe_worker(const char *name, const char *function)
{
	BackgroundWorker worker = {.bgw_flags =
								   BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
							   .bgw_start_time = BgWorkerStart_ConsistentState,
							   .bgw_restart_time = BGW_NEVER_RESTART};

	strlcpy(worker.bgw_name, name, sizeof worker.bgw_name);
	strlcpy(worker.bgw_type, name, sizeof worker.bgw_type);
	strlcpy(worker.bgw_library_name, EXTENSION_NAME, sizeof worker.bgw_library_name);
	strlcpy(worker.bgw_function_name, function, sizeof worker.bgw_function_name);
	return worker;
}

/* For a worker of all databases. From here on it must check for interrupts whenever it wakes. */
static inline void
show_in_activity(void)
{
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
}

#endif
