/*
 * A request that does not fit evicts idle copies first. If other requests are in its way it waits
 * for them, but only one request at a time may wait while it holds memory, or two could wait for
 * each other. The rest give theirs up, queue for that turn, and start again. If those in the
 * queue are themselves in the way, with their inputs, each gets a try before any is refused.
 */
#include "memory.h"

#include <pthread.h>
#include <unistd.h>

#include "cache.h"

#define POLL_MICROSECONDS 1000
/* A client between two chunks of a transfer is still at work; an idle cursor is not. */
#define PAUSE_MICROSECONDS 1000000
/* How long to hope for a gap among requests that came later. */
#define PATIENCE_MICROSECONDS 30000000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, Client) clients = LIST_HEAD_INITIALIZER(clients);
static Client *has_turn;
static int64_t tickets;
static int64_t round_number = 1; /* rises when a request that had the turn ends */
static int64_t last_request_end;

static _Atomic int64_t limit;
static _Atomic int64_t used;
static _Atomic int64_t failure_countdown;

void
memory_set_limit(int64_t bytes)
{
	limit = bytes;
}

int64_t
memory_limit(void)
{
	return limit;
}

int64_t
memory_used(void)
{
	return used;
}

void
memory_inject_failure(int64_t countdown)
{
	failure_countdown = countdown;
}

void
memory_add_client(Client *client)
{
	pthread_mutex_lock(&lock);
	LIST_INSERT_HEAD(&clients, client, link);
	pthread_mutex_unlock(&lock);
}

void
memory_remove_client(Client *client)
{
	pthread_mutex_lock(&lock);
	LIST_REMOVE(client, link);
	pthread_mutex_unlock(&lock);
}

void
memory_begin_request(Client *client)
{
	pthread_mutex_lock(&lock);
	client->running = true;
	client->active_at = now_microseconds();
	pthread_mutex_unlock(&lock);
}

void
memory_end_request(Client *client)
{
	pthread_mutex_lock(&lock);
	client->running = false;
	client->active_at = last_request_end = now_microseconds();
	client->gave_way_in = 0;
	if (has_turn == client)
	{
		has_turn = NULL;
		round_number++;
	}
	pthread_mutex_unlock(&lock);
}

void
memory_set_waiting(void *client, bool waiting)
{
	pthread_mutex_lock(&lock);
	((Client *) client)->waiting = waiting;
	pthread_mutex_unlock(&lock);
}

int64_t
memory_last_activity(void)
{
	Client *client;

	pthread_mutex_lock(&lock);
	int64_t last = last_request_end;

	LIST_FOREACH (client, &clients, link)
		if (client->running)
			last = now_microseconds();
	pthread_mutex_unlock(&lock);
	return last;
}

/* Under the lock. */
static Client *
first_in_queue(void)
{
	Client *first = NULL;
	Client *client;

	LIST_FOREACH (client, &clients, link)
		if (client->queue_ticket != 0 &&
			(first == NULL || client->queue_ticket < first->queue_ticket))
			first = client;
	return first;
}

bool
memory_is_contended(void)
{
	pthread_mutex_lock(&lock);
	bool contended = has_turn != NULL || first_in_queue() != NULL;

	pthread_mutex_unlock(&lock);
	return contended;
}

static bool
take_turn(Client *client)
{
	pthread_mutex_lock(&lock);
	Client *first = first_in_queue();

	if (has_turn == NULL && (first == NULL || first == client))
		has_turn = client;
	bool taken = has_turn == client;

	if (taken)
		client->queue_ticket = 0; /* NOLINT(clang-analyzer-core.NullDereference): never NULL */
	pthread_mutex_unlock(&lock);
	return taken;
}

/* Passes the turn on, if anyone wants it, but once a round. */
static bool
give_way(Client *client)
{
	pthread_mutex_lock(&lock);
	bool gives_way = client->gave_way_in != round_number && first_in_queue() != NULL;

	if (gives_way)
	{
		client->gave_way_in = round_number;
		has_turn = NULL;
	}
	pthread_mutex_unlock(&lock);
	return gives_way;
}

static void
set_queued(Client *client, bool queued)
{
	pthread_mutex_lock(&lock);
	client->waiting = queued;
	client->queue_ticket = queued ? ++tickets : 0;
	pthread_mutex_unlock(&lock);
}

bool
memory_await_retry(Client *client)
{
	if (!client->must_queue)
		return false;
	client->must_queue = false;
	set_queued(client, true);
	while (!take_turn(client) && !client_abandoned(client))
		usleep(POLL_MICROSECONDS);
	set_queued(client, false);
	return !client->gone;
}

/* Whether another client is at work, and so may yet free some memory. */
static bool
others_in_the_way(const Client *self, int64_t waiting_since)
{
	int64_t now = now_microseconds();
	bool found = false;
	Client *other;

	pthread_mutex_lock(&lock);
	LIST_FOREACH (other, &clients, link)
	{
		bool pausing = other->pin_count > 0 && now - other->active_at < PAUSE_MICROSECONDS;
		bool came_first = other->active_at <= waiting_since;

		if (other != self && !other->waiting && (other->running || pausing) &&
			(came_first || now - waiting_since < PATIENCE_MICROSECONDS))
			found = true;
	}
	pthread_mutex_unlock(&lock);
	return found;
}

static bool
try_reserve(int64_t bytes)
{
	int64_t before = used;

	while (before + bytes <= limit)
		if (atomic_compare_exchange_weak(&used, &before, before + bytes))
			return true;
	return false;
}

static bool
refuse(Failure *failure, int64_t need)
{
	return fail(failure, "53200",
				need > limit ? "Raise gpugraph.memory_limit and reload, or pass less data."
							 : "Close cursors on large results, read fewer untracked relations in "
							   "one statement, or raise "
							   "gpugraph.memory_limit and reload.",
				"the work needs at least %lld kB, and gpugraph.memory_limit is %lld kB%s",
				(long long) (need + 1023) / 1024, (long long) limit / 1024,
				need > limit ? "" : ", of which too much is in use");
}

bool
memory_reserve(void *client, int64_t bytes, int64_t need, Failure *failure)
{
	Client *self = client;
	int64_t waiting_since = 0;

	if (failure_countdown > 0 && --failure_countdown == 0)
		return refuse(failure, need);

	while (need <= limit)
	{
		/* Looked at first, so that what a finishing request frees is not missed below. */
		bool hopeful = waiting_since == 0 || others_in_the_way(self, waiting_since);

		if (try_reserve(bytes))
			return true;
		if (cache_evict_one())
			continue;
		self->must_queue = !take_turn(self) || (!hopeful && give_way(self));
		if (self->must_queue || !hopeful || client_abandoned(self))
			break;
		if (waiting_since == 0)
			waiting_since = now_microseconds();
		usleep(POLL_MICROSECONDS);
	}
	return refuse(failure, need);
}

void
memory_release(int64_t bytes)
{
	used -= bytes;
}
