/*
 * The requests for compaction from all databases, and the launcher that serves them. It starts one
 * compactor at a time and exits when no request is left, so any number of databases take two
 * background worker slots between them.
 *
 * The library is not preloaded, and so has no shared memory. A request is therefore an empty file
 * that is named for its database and duty, and a lock on another file keeps the launcher single.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/xlog.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "tcop/tcopprot.h"
#include "track/compaction_queue.h"
#include "utils/guc.h"
#include "utils/timestamp.h"
#include "worker.h"

#define REQUEST_PREFIX "gpugraph-request-"
#define MILLISECONDS_BETWEEN_REQUESTS 200
#define MILLISECONDS_BETWEEN_LOOKS 100
#define MILLISECONDS_BETWEEN_WARNINGS 60000
#define MOST_SECONDS_TO_START 10
#define LOCK_TRIES 100
#define MOST_SECONDS_BETWEEN_TRIMS 30

PGDLLEXPORT void gpugraph_launcher_main(Datum argument);

/* Returns a descriptor that holds the lock until it is closed, or -1 if a launcher has it. */
static int
try_launcher_lock(void)
{
	int file =
		BasicOpenFile(PG_STAT_TMP_DIR "/gpugraph-launcher.lock", O_RDWR | O_CREAT | O_CLOEXEC);

	if (file < 0 || flock(file, LOCK_EX | LOCK_NB) == 0)
		return file;
	close(file);
	return -1;
}

/* Whether that long has passed since this last returned true. */
static bool
is_due(TimestampTz *last, int milliseconds)
{
	TimestampTz now = GetCurrentTimestamp();

	if (!TimestampDifferenceExceeds(*last, now, milliseconds))
		return false;
	*last = now;
	return true;
}

static bool
start_worker(BackgroundWorker *worker, BackgroundWorkerHandle **handle)
{
	static TimestampTz warned_at;

	if (RegisterDynamicBackgroundWorker(worker, handle))
		return true;
	if (is_due(&warned_at, MILLISECONDS_BETWEEN_WARNINGS))
		ereport(
			LOG_SERVER_ONLY,
			errmsg(
				"gpugraph: warning: no background worker slot is free, so its log keeps growing"),
			errhint("Raise max_worker_processes, or lower max_parallel_workers."));
	return false;
}

/*
 * A new launcher takes a moment to get the lock, and other requesters must not start theirs
 * meanwhile. So the lock's file has the time of the start, until the launcher clears it.
 */
static void
start_launcher_if_absent(void)
{
	BackgroundWorker launcher =
		describe_worker("gpugraph compactor launcher", "gpugraph_launcher_main");
	int lock = try_launcher_lock();
	time_t started_at = 0, now = time(NULL);

	if (lock < 0)
		return;
	if ((pread(lock, &started_at, sizeof started_at, 0) <= 0 ||
		 labs(now - started_at) > MOST_SECONDS_TO_START) &&
		start_worker(&launcher, NULL) && pwrite(lock, &now, sizeof now, 0) < 0)
		ereport(LOG_SERVER_ONLY, errmsg("gpugraph: could not write the launcher's lock: %m"));
	close(lock);
}

/* A request that is already there keeps its time, so steady writes do not put it off. */
static void
request(Duty duty)
{
	static TimestampTz requested_at[2];
	char path[MAXPGPATH];

	if (RecoveryInProgress() || !is_due(&requested_at[duty], MILLISECONDS_BETWEEN_REQUESTS))
		return;
	snprintf(path, sizeof path, PG_STAT_TMP_DIR "/" REQUEST_PREFIX "%u-%d", MyDatabaseId, duty);

	int file = BasicOpenFile(path, O_WRONLY | O_CREAT | O_CLOEXEC);

	if (file >= 0)
		close(file);
	start_launcher_if_absent();
}

void
request_compaction(void)
{
	request(DUTY_COMPACT);
}

void
request_trimming(void)
{
	request(DUTY_TRIM);
}

typedef struct CompactionRequest
{
	char path[MAXPGPATH];
	Oid database;
	Duty duty;
	time_t due_at;
} CompactionRequest;

/* Finds the request that is due first, and returns whether there is any. */
static bool
find_next_request(CompactionRequest *next)
{
	DIR *folder = AllocateDir(PG_STAT_TMP_DIR);
	bool is_found = false;

	for (struct dirent *entry; (entry = ReadDir(folder, PG_STAT_TMP_DIR)) != NULL;)
	{
		CompactionRequest each;
		struct stat file;
		char *rest;

		snprintf(each.path, sizeof each.path, PG_STAT_TMP_DIR "/%s", entry->d_name);
		if (strncmp(entry->d_name, REQUEST_PREFIX, strlen(REQUEST_PREFIX)) != 0 ||
			stat(each.path, &file) != 0)
			continue;
		each.database = (Oid) strtoul(entry->d_name + strlen(REQUEST_PREFIX), &rest, 10);
		each.duty = strcmp(rest, "-0") == 0 ? DUTY_COMPACT : DUTY_TRIM;
		each.due_at = file.st_mtime;
		if (each.duty == DUTY_TRIM)
			each.due_at += Max(Min(setting_log_retention, MOST_SECONDS_BETWEEN_TRIMS), 1);
		if (!is_found || each.due_at < next->due_at)
			*next = each;
		is_found = true;
	}
	FreeDir(folder);
	return is_found;
}

/*
 * The request goes before the compactor takes its snapshot, so a write that the snapshot misses
 * makes another. Returns false, and leaves the request, if no slot is free.
 */
static bool
serve(const CompactionRequest *request)
{
	BackgroundWorker compactor = describe_worker("gpugraph compactor", "gpugraph_compactor_main");
	BackgroundWorkerHandle *handle;
	const char *served = PG_STAT_TMP_DIR "/gpugraph-served-request";

	compactor.bgw_main_arg = ObjectIdGetDatum(request->database);
	compactor.bgw_extra[0] = (char) request->duty;
	compactor.bgw_notify_pid = MyProcPid;
	rename(request->path, served);
	if (!start_worker(&compactor, &handle))
	{
		rename(served, request->path);
		return false;
	}
	WaitForBackgroundWorkerShutdown(handle);
	pfree(handle);
	return true;
}

static void
serve_all_requests(void)
{
	CompactionRequest next;

	while (find_next_request(&next))
	{
		if (next.due_at > time(NULL) || !serve(&next))
			WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					  MILLISECONDS_BETWEEN_LOOKS, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
	}
}

/* Waits out a requester, which holds the lock briefly. Returns -1 if another launcher has it. */
static int
become_launcher(void)
{
	int lock = try_launcher_lock();

	for (int i = 0; lock < 0 && i < LOCK_TRIES; i++)
	{
		pg_usleep(1000);
		lock = try_launcher_lock();
	}
	if (lock >= 0 && ftruncate(lock, 0) != 0)
		ereport(ERROR, errmsg("gpugraph: could not clear the launcher's lock: %m"));
	return lock;
}

void
gpugraph_launcher_main(Datum argument)
{
	CompactionRequest next;
	int lock;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	show_in_activity();
	while ((lock = become_launcher()) >= 0)
	{
		serve_all_requests();
		close(lock);
		/* A requester that still met the lock has started no launcher. */
		if (!find_next_request(&next))
			break;
	}
}
