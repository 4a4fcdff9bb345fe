/*
 * The engine's entry point: gpugraph-cuda or gpugraph-cpu VERSION DEVICE MEMORY_LIMIT THREADS.
 *
 * It accepts connections on ENGINE_LISTENER until stdin ends. Each line of stdin is a command:
 *
 *	memory_limit BYTES		0 is the device's default
 *	fail_allocation N		for tests: refuse the Nth allocation from now
 *	small_budget BYTES		for tests: the small executor's memory; 0 for none, -1 for the usual
 *	device_fault 1			for tests: break the device as a faulty kernel would
 */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "connection.h"
#include "copies.h"
#include "memory.h"
#include "merger.h"
#include "requests.h"

#define TICK_MILLISECONDS 500
#define IDLE_MICROSECONDS_BEFORE_TRIM 10000000

static const DeviceHost host = {.reserve = memory_reserve,
								.release = memory_release,
								.evict_one = memory_evict_one,
								.abandoned = client_abandoned,
								.set_waiting = memory_set_waiting};

static void
set_memory_limit(int64_t bytes)
{
	memory_set_limit(bytes > 0 ? bytes : device_info.default_memory_limit);
}

/* Returns false at the end of stdin. */
static bool
obey_command(void)
{
	char line[64];
	char *rest;

	if (fgets(line, sizeof line, stdin) == NULL)
		return false;

	const char *command = strtok_r(line, " ", &rest);
	int64_t value = strtoll(rest, NULL, 10);

	if (strcmp(command, "memory_limit") == 0)
		set_memory_limit(value);
	else if (strcmp(command, "fail_allocation") == 0)
		memory_inject_failure(value);
	else if (strcmp(command, "small_budget") == 0)
		device_set_small_budget(value);
	else if (strcmp(command, "device_fault") == 0)
		device_inject_fault();
	return true;
}

/* Comes under a lowered limit, and returns memory that has lain unused. */
static void
tidy(void)
{
	static int64_t trimmed_after;
	int64_t last_activity = memory_last_activity();

	while (memory_used() > memory_limit() && copies_evict_one())
		trim_wanted = true;

	if (last_activity != trimmed_after &&
		now_microseconds() - last_activity > IDLE_MICROSECONDS_BEFORE_TRIM)
	{
		trimmed_after = last_activity;
		trim_wanted = true;
	}
	if (atomic_exchange(&trim_wanted, false))
		device_trim();
}

static void *
accept_connections(void *unused)
{
	for (;;)
	{
		struct pollfd listener = {.fd = ENGINE_LISTENER, .events = POLLIN};

		poll(&listener, 1, -1);
		int socket = accept4(ENGINE_LISTENER, NULL, NULL, SOCK_CLOEXEC);

		if (socket >= 0)
			connection_start(socket);
		else
			usleep(10000); /* out of descriptors, most likely */
	}
	return unused;
}

/* When memory runs out, losing this process costs a statement, and losing a backend the server. */
static void
volunteer_for_oom_killer(void)
{
	FILE *score = fopen("/proc/self/oom_score_adj", "we");

	if (score != NULL)
	{
		fputs("1000", score);
		fclose(score);
	}
}

static bool
start(int argc, char **argv, Failure *failure)
{
	static Client self = {.socket = -1};
	struct rlimit files;
	pthread_t acceptor;

	if (argc != 5 || strcmp(argv[1], ENGINE_VERSION) != 0)
		return fail(failure, "58000", "Install the same release of the extension and its engines.",
					"its version is %s, and the extension's is %s", ENGINE_VERSION,
					argc > 1 ? argv[1] : "unknown");

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	volunteer_for_oom_killer();

	/* A connection takes three. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

	if (!device_open((int) strtol(argv[2], NULL, 10), (int) strtol(argv[4], NULL, 10), &host,
					 &device_info, failure) ||
		!device_attach(&self, failure))
		return false;
	set_memory_limit(strtoll(argv[3], NULL, 10));
	return pthread_create(&acceptor, NULL, accept_connections, NULL) == 0 ||
		   fail(failure, "58000", "Raise the server's limit on processes.", "it has no thread");
}

int
main(int argc, char **argv)
{
	Failure failure = {0};

	/* Unbuffered, so that poll sees every line. */
	setvbuf(stdin, NULL, _IONBF, 0);
	if (!start(argc, argv, &failure))
	{
		printf("%s\n%s\n", failure.message, failure.hint);
		return EXIT_FAILURE;
	}
	printf("%s\n", ENGINE_READY);
	fflush(stdout);

	for (;;)
	{
		struct pollfd commands = {.fd = STDIN_FILENO, .events = POLLIN};

		if (poll(&commands, 1, TICK_MILLISECONDS) > 0 && !obey_command())
			break;
		tidy();
	}

	/* An orderly exit lets a leak checker run, but destructors must not run under a request. */
	for (int waits = 0; connection_count() + merges_in_progress() > 0; waits++)
		if (waits == 100)
			_exit(EXIT_SUCCESS);
		else
			usleep(10000);
	while (copies_evict_one())
		;
	return EXIT_SUCCESS;
}
