/* Reaching an engine, starting the supervisor when nobody listens, and ending outdated ones. */
#include "postgres.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/connect.h"
#include "client/supervisor.h"
#include "compat.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "worker.h"

/* A new supervisor gives way to one that is still exiting, so it may take more than one. */
#define MAX_SUPERVISOR_STARTS 5

/* Fills in the failure and returns false. */
bool
engine_failure(Failure *failure, const char *hint, const char *message)
{
	strlcpy(failure->sqlstate, "58000", sizeof failure->sqlstate);
	strlcpy(failure->message, message, sizeof failure->message);
	strlcpy(failure->hint, hint, sizeof failure->hint);
	return false;
}

/* Sleeps for a moment, and answers interrupts. */
static void
pause_briefly(void)
{
	WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, 2,
			  named_wait_event("GpugraphStart"));
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

/* Waits for the exclusive lock, which lasts until the descriptor is closed. */
static int
lock_runtime_file(const char *path)
{
	int file = OpenTransientFile(path, O_RDWR | O_CREAT | O_CLOEXEC);

	if (file < 0)
		ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR), errmsg("could not open \"%s\": %m", path));
	while (flock(file, LOCK_EX | LOCK_NB) != 0)
	{
		if (errno != EWOULDBLOCK)
			ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR),
					errmsg("could not lock \"%s\": %m", path));
		pause_briefly();
	}
	return file;
}

static bool
try_connect(int socket, Device device)
{
	struct sockaddr_un address = engine_address(device);

	while (connect(socket, (struct sockaddr *) &address, sizeof address) != 0)
	{
		if (errno != EAGAIN)
			return false;
		pause_briefly();
	}
	return true;
}

static bool
start_supervisor_and_connect(int socket, Device device, Failure *failure)
{
	BackgroundWorker worker = describe_worker("gpugraph supervisor", "gpugraph_supervisor_main");
	BackgroundWorkerHandle *handle = NULL;
	pid_t pid;

	strlcpy(worker.bgw_extra, ENGINE_VERSION, sizeof worker.bgw_extra);
	for (int starts = 0; !try_connect(socket, device); pause_briefly())
	{
		if (handle != NULL && GetBackgroundWorkerPid(handle, &pid) != BGWH_STOPPED)
			continue;
		if (starts++ == MAX_SUPERVISOR_STARTS)
			return engine_failure(failure, "See the server's log.",
								  "the engine cannot start: its supervisor exited");
		pg_usleep(10000L * (starts - 1));
		if (!RegisterDynamicBackgroundWorker(&worker, &handle))
			return engine_failure(failure, "Raise max_worker_processes, and restart the server.",
								  "the engine cannot start: no background worker slot is free");
	}
	return true;
}

bool
connect_to_engine(int socket, Device device, Failure *failure)
{
	if (try_connect(socket, device))
		return true;

	/* So that many first callers take one worker slot between them. An error closes the file. */
	int lock = lock_runtime_file(RUNTIME_PREFIX "-start.lock");
	bool connected = start_supervisor_and_connect(socket, device, failure);

	CloseTransientFile(lock);
	return connected;
}

/* The process that made the socket, or 0 if nobody listens there. */
static pid_t
listener_at(const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int probe = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct ucred peer = {0};
	socklen_t length = sizeof peer;

	if (probe < 0)
		ereport(ERROR, errcode_for_socket_access(), errmsg("could not create a socket: %m"));
	strlcpy(address.sun_path, path, sizeof address.sun_path);
	if (connect(probe, (struct sockaddr *) &address, sizeof address) == 0)
		getsockopt(probe, SOL_SOCKET, SO_PEERCRED, &peer, &length);
	close(probe);
	return peer.pid;
}

/*
 * Every release's supervisor listens for the CPU engine at an address of this form, and kills its
 * engines before it exits. It cannot start again, since its library has been replaced.
 */
void
retire_other_releases(void)
{
	struct sockaddr_un own = engine_address(DEVICE_CPU);
	List *others = NIL;
	ListCell *cell;
	glob_t found;

	if (!IsUnderPostmaster || glob(PG_STAT_TMP_DIR "/gpugraph-*-cpu.socket", 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (strcmp(found.gl_pathv[i], own.sun_path) != 0)
			others = lappend(others, pstrdup(found.gl_pathv[i]));
	globfree(&found);
	foreach (cell, others)
	{
		for (pid_t supervisor; (supervisor = listener_at(lfirst(cell))) > 0; pause_briefly())
			kill(supervisor, SIGTERM);
		unlink(lfirst(cell));
	}
}
