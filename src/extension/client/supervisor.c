/*
 * The supervisor's loop. While an engine runs, it accepts its own connections, and the supervisor
 * watches only its stdout, which ends when it does. Otherwise the supervisor watches the socket,
 * and answers a caller by starting the engine or by saying why that failed a moment ago.
 */
#include "postgres.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/supervisor.h"
#include "compat.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "worker.h"

/* How long callers get the reason for a failed start before it is tried again. */
#define REFUSAL_MILLISECONDS 5000
/* An engine that ends by itself this often, this soon after starting, has failed to start. */
#define MAX_EARLY_EXITS 5
#define EARLY_MILLISECONDS 1000

typedef struct Engine
{
	Device device;
	int listener;
	volatile pid_t pid; /* 0 when not running */
	int commands;		/* its stdin */
	int output;			/* its stdout, which ends when it does */
	char said[sizeof(Failure)];
	TimestampTz ready_at; /* 0 while starting */
	int early_exits;
	Reply refusal;
	TimestampTz refuse_until;
} Engine;

static Engine engines[DEVICE_COUNT];

PGDLLEXPORT void gpugraph_supervisor_main(Datum argument);

struct sockaddr_un
engine_address(Device device)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	snprintf(address.sun_path, sizeof address.sun_path, RUNTIME_PREFIX "-%s.socket",
			 device_name(device));
	return address;
}

static const char *
marker_path(Device device)
{
	return device == DEVICE_CUDA ? RUNTIME_PREFIX "-cuda.running" : RUNTIME_PREFIX "-cpu.running";
}

bool
engine_is_running(Device device)
{
	return access(marker_path(device), F_OK) == 0;
}

/* Safe in a signal handler. Returns the wait status. */
static int
kill_and_reap(Engine *engine)
{
	int status = 0;

	if (engine->pid == 0)
		return status;
	unlink(marker_path(engine->device));
	kill(-engine->pid, SIGKILL);
	while (waitpid(engine->pid, &status, 0) < 0 && errno == EINTR)
		;
	engine->pid = 0;
	close(engine->commands);
	close(engine->output);
	return status;
}

/* Where the postmaster is pid 1, an orphaned engine that died would restart the whole server. */
static void
stop_engines(int code, Datum argument)
{
	for (int i = 0; i < DEVICE_COUNT; i++)
		kill_and_reap(&engines[i]);
}

static void
quit_immediately(SIGNAL_ARGS)
{
	stop_engines(0, 0);
	_exit(2);
}

static void
refuse_callers(Engine *engine, const char *reason, const char *hint)
{
	Failure *failure = &engine->refusal.failure;

	strlcpy(failure->sqlstate, "58000", sizeof failure->sqlstate);
	snprintf(failure->message, sizeof failure->message, "the %s engine cannot start: %s",
			 device_name(engine->device), reason);
	strlcpy(failure->hint, hint, sizeof failure->hint);
	engine->refuse_until = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), REFUSAL_MILLISECONDS);
	ereport(LOG, errmsg("gpugraph: %s", failure->message), errhint("%s", hint));
}

static int64
memory_limit_bytes(void)
{
	return (int64) setting_memory_limit;
}

/* The child gets default signals, a process group, and no descriptor but its four. */
static int
spawn(Engine *engine, char *const *arguments, int input, int output)
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t signals;
	pid_t pid = 0;

	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&files, engine->listener, ENGINE_LISTENER);
	posix_spawn_file_actions_addclosefrom_np(&files, ENGINE_LISTENER + 1);
	posix_spawnattr_init(&attributes);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigfillset(&signals);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
											  POSIX_SPAWN_SETPGROUP);

	int error = posix_spawn(&pid, arguments[0], &files, &attributes, arguments, environ);

	engine->pid = error == 0 ? pid : 0;
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	return error;
}

/* Beside this library, which dynamic_library_path may have found outside PostgreSQL's folders. */
static char *
engine_path(Device device)
{
	Dl_info library;

	if (dladdr(engines, &library) == 0)
		elog(ERROR, "gpugraph: could not find its own library");

	char *folder = pstrdup(library.dli_fname);

	get_parent_directory(folder);
	return psprintf("%s/gpugraph-%s", folder, device_name(device));
}

static void
start_engine(Engine *engine)
{
	char version[] = ENGINE_VERSION;
	char *arguments[] = {
		engine_path(engine->device),		 version,
		psprintf("%d", setting_cuda_device), psprintf(INT64_FORMAT, memory_limit_bytes()),
		psprintf("%d", setting_cpu_threads), NULL};
	int input[2], output[2];

	if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0)
		ereport(ERROR, errmsg("gpugraph: could not create a pipe: %m"));
	engine->commands = input[1];
	engine->output = output[0];
	engine->said[0] = '\0';
	engine->ready_at = 0;
	/* A stopped engine must not be able to stop the supervisor. */
	pg_set_noblock(engine->commands);

	int error = spawn(engine, arguments, input[0], output[1]);

	close(input[0]);
	close(output[1]);
	if (error == 0)
		return;
	close(engine->commands);
	close(engine->output);
	refuse_callers(engine, psprintf("could not run \"%s\": %s", arguments[0], strerror(error)),
				   engine->device == DEVICE_CUDA
					   ? "Install gpugraph's CUDA engine (make install WITH_CUDA=yes), or set "
						 "gpugraph.device to cpu."
					   : "Install gpugraph again.");
}

static void
answer_caller(Engine *engine)
{
	if (GetCurrentTimestamp() >= engine->refuse_until)
	{
		start_engine(engine);
		return;
	}

	int caller = accept4(engine->listener, NULL, NULL, SOCK_CLOEXEC);

	if (caller >= 0)
	{
		send(caller, &engine->refusal, sizeof engine->refusal, MSG_NOSIGNAL | MSG_DONTWAIT);
		close(caller);
	}
}

static void
handle_exit(Engine *engine)
{
	int status = kill_and_reap(engine);
	char *how = wait_result_to_str(status);
	char *hint = strchr(engine->said, '\n');
	bool was_killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
	bool early =
		!TimestampDifferenceExceeds(engine->ready_at, GetCurrentTimestamp(), EARLY_MILLISECONDS);

	engine->early_exits = early && !was_killed ? engine->early_exits + 1 : 0;
	if (engine->ready_at == 0 && hint != NULL)
	{
		*hint++ = '\0';
		refuse_callers(engine, engine->said, pchomp(hint));
	}
	else if ((engine->ready_at == 0 && !was_killed) || engine->early_exits >= MAX_EARLY_EXITS)
		refuse_callers(engine, how, "See the server's log, and install gpugraph again.");
	else
		ereport(LOG, errmsg("gpugraph: the %s engine ended: %s", device_name(engine->device), how));
}

static void
read_output(Engine *engine)
{
	char text[256];
	ssize_t length = read(engine->output, text, sizeof text - 1);

	if (length == 0)
		handle_exit(engine);
	if (length <= 0 || engine->ready_at != 0)
		return;
	text[length] = '\0';
	strlcat(engine->said, text, sizeof engine->said);
	if (strcmp(engine->said, ENGINE_READY "\n") == 0)
	{
		engine->ready_at = GetCurrentTimestamp();
		close(BasicOpenFile(marker_path(engine->device), O_WRONLY | O_CREAT));
	}
}

static void
reload_settings(void)
{
	int cuda_device = setting_cuda_device;
	int cpu_threads = setting_cpu_threads;

	ConfigReloadPending = false;
	ProcessConfigFile(PGC_SIGHUP);
	if (setting_cuda_device != cuda_device)
		kill_and_reap(&engines[DEVICE_CUDA]);
	if (setting_cpu_threads != cpu_threads)
		kill_and_reap(&engines[DEVICE_CPU]);
	for (int i = 0; i < DEVICE_COUNT; i++)
	{
		engines[i].refuse_until = 0;
		if (engines[i].pid != 0)
			dprintf(engines[i].commands, "memory_limit " INT64_FORMAT "\n", memory_limit_bytes());
	}
}

/* Under the supervisor's lock, so whatever is at the address is stale. */
static int
listen_for(Device device)
{
	struct sockaddr_un address = engine_address(device);
	int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	unlink(marker_path(device));
	unlink(address.sun_path);
	if (listener < 0 || bind(listener, (struct sockaddr *) &address, sizeof address) != 0 ||
		listen(listener, SOMAXCONN) != 0)
		ereport(ERROR, errmsg("gpugraph: could not listen on \"%s\": %m", address.sun_path));
	return listener;
}

/* Returns the engine that needs attention, or NULL after a signal. */
static Engine *
wait_for_event(void)
{
	WaitEventSet *events = new_wait_event_set(DEVICE_COUNT + 2);
	WaitEvent event = {0};

	AddWaitEventToSet(events, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
	AddWaitEventToSet(events, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
	for (Engine *engine = engines; engine < engines + DEVICE_COUNT; engine++)
		AddWaitEventToSet(events, WL_SOCKET_READABLE,
						  engine->pid != 0 ? engine->output : engine->listener, NULL, engine);
	WaitEventSetWait(events, -1, &event, 1, PG_WAIT_EXTENSION);
	FreeWaitEventSet(events);
	ResetLatch(MyLatch);
	return event.user_data;
}

void
gpugraph_supervisor_main(Datum argument)
{
	MemoryContext turn = AllocSetContextCreate(TopMemoryContext, "gpugraph", ALLOCSET_SMALL_SIZES);

	/* The caller waits at its own release's address, and gives up when this worker exits. */
	if (strcmp(MyBgworkerEntry->bgw_extra, ENGINE_VERSION) != 0)
		ereport(
			FATAL,
			errmsg("gpugraph: a connection has the library of another release than %s", RELEASE),
			errhint("Its calls fail until it connects again."));
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	pqsignal(SIGQUIT, quit_immediately);
	BackgroundWorkerUnblockSignals();
	on_proc_exit(stop_engines, 0);
	show_in_activity();

	/* A caller that was cancelled while it waited for one supervisor may have left a second. */
	int lock = BasicOpenFile(RUNTIME_PREFIX "-supervisor.lock", O_RDWR | O_CREAT | O_CLOEXEC);

	if (lock < 0)
		ereport(ERROR, errmsg("gpugraph: could not open the supervisor's lock: %m"));
	if (flock(lock, LOCK_EX | LOCK_NB) != 0)
		proc_exit(0);
	for (Device device = 0; device < DEVICE_COUNT; device++)
		engines[device] = (Engine){.device = device, .listener = listen_for(device)};

	MemoryContextSwitchTo(turn);
	while (!ShutdownRequestPending)
	{
		Engine *engine = wait_for_event();

		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
			reload_settings();
		else if (engine != NULL && engine->pid != 0)
			read_output(engine);
		else if (engine != NULL)
			answer_caller(engine);
		MemoryContextReset(turn);
	}
	proc_exit(0);
}
