/*
 * Keeps the engine under its memory limit.
 *
 * A request that does not fit evicts idle copies first. If it still does not fit, it joins the one
 * queue, and stays there until it ends. Only the first in the queue may wait while it holds memory,
 * or two could wait for each other. The others get OUTCOME_RETRY: they free what they had
 * allocated, wait until they are first, and run again from the start.
 *
 * The first waits for as long as some other client is at work, and so may yet free memory. When
 * none is, those behind it may be what is in its way, since their inputs take memory too. So it
 * moves to the back, and is refused only once all in the queue have had a try and none has ended.
 *
 * Waiters sleep, and are woken by whatever could change their case. The cache calls memory_release
 * under its own lock, so nothing here calls the cache while holding this file's lock.
 */
#include "memory.h"

#include <pthread.h>

#include "cache.h"
#include "copies.h"

/* A client between two chunks of a transfer is still at work; an idle cursor is not. */
#define PAUSE_MICROSECONDS 1000000
/* How long to hope for a gap among requests that came later. */
#define PATIENCE_MICROSECONDS 30000000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, Client) clients = LIST_HEAD_INITIALIZER(clients);
static TAILQ_HEAD(, Client) queue = TAILQ_HEAD_INITIALIZER(queue);
/* Counts the clients that have left the queue, and so may have freed memory. */
static int64_t departures = 1;
static int64_t last_request_end;
static atomic_int listeners; /* lets a free skip the lock when nobody is waiting */

static _Atomic int64_t limit;
static _Atomic int64_t used;
static _Atomic int64_t failure_countdown;

static _Thread_local bool request_may_evict;

/* Under the lock. */
static void
wake_listeners(void)
{
	Client *client;

	if (listeners == 0)
		return;
	LIST_FOREACH (client, &clients, link)
		if (client->listens)
			client_wake(client);
}

static void
lock_and_wake_listeners(void)
{
	if (listeners == 0)
		return;
	pthread_mutex_lock(&lock);
	wake_listeners();
	pthread_mutex_unlock(&lock);
}

/* Under the lock. A client listens before it looks, so that it misses no change in between. */
static void
set_listening(Client *client, bool listens)
{
	listeners += listens - client->listens;
	client->listens = listens;
}

void
memory_set_limit(int64_t bytes)
{
	limit = bytes;
	lock_and_wake_listeners();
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
	wake_listeners();
	pthread_mutex_unlock(&lock);
}

void
memory_begin_request(Client *client)
{
	request_may_evict = !client->takes_only_free_memory;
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
	if (client->is_queued)
	{
		TAILQ_REMOVE(&queue, client, queue_link);
		departures++;
	}
	client->is_queued = false;
	set_listening(client, false);
	wake_listeners();
	pthread_mutex_unlock(&lock);
}

void
memory_set_waiting(void *client, bool waiting)
{
	pthread_mutex_lock(&lock);
	((Client *) client)->waiting = waiting;
	if (waiting && !TAILQ_EMPTY(&queue))
		client_wake(TAILQ_FIRST(&queue));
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

static Client *
first_in_queue(void)
{
	pthread_mutex_lock(&lock);
	Client *first = TAILQ_FIRST(&queue);

	pthread_mutex_unlock(&lock);
	return first;
}

static void
join_queue(Client *client)
{
	pthread_mutex_lock(&lock);
	TAILQ_INSERT_TAIL(&queue, client, queue_link);
	client->is_queued = true;
	client->failed_at_departures = 0;
	set_listening(client, true);
	pthread_mutex_unlock(&lock);
}

/*
 * Moves the first client to the back of the queue. Returns false, and leaves the client first, if
 * all the others have failed since a client last left the queue.
 */
static bool
move_to_back(Client *client)
{
	Client *other;

	pthread_mutex_lock(&lock);
	client->failed_at_departures = departures;
	TAILQ_FOREACH (other, &queue, queue_link)
		if (other->failed_at_departures != departures)
			break;
	if (other != NULL)
	{
		TAILQ_REMOVE(&queue, client, queue_link);
		TAILQ_INSERT_TAIL(&queue, client, queue_link);
		wake_listeners();
	}
	pthread_mutex_unlock(&lock);
	return other != NULL;
}

bool
memory_await_turn(Client *client)
{
	memory_set_waiting(client, true);
	while (first_in_queue() != client && !client->gone)
		client_sleep(client, NEVER);
	memory_set_waiting(client, false);
	return !client->gone;
}

void
memory_await_room_for_chunk(Client *client, uint64_t upload, int64_t bytes)
{
	if (cache_upload_blocked_until(upload, bytes, limit, first_in_queue() != NULL) == 0)
		return;

	pthread_mutex_lock(&lock);
	set_listening(client, true);
	pthread_mutex_unlock(&lock);
	memory_set_waiting(client, true);
	while (!client->gone)
	{
		int64_t until = cache_upload_blocked_until(upload, bytes, limit, first_in_queue() != NULL);

		if (until == 0)
			break;
		client_sleep(client, until);
	}
	memory_set_waiting(client, false);
}

/*
 * Until when some other client counts as being at work, if nothing else happens. A time in the
 * past means that none does.
 */
static int64_t
others_work_until(const Client *self, int64_t waiting_since)
{
	int64_t latest = 0;
	Client *other;

	pthread_mutex_lock(&lock);
	LIST_FOREACH (other, &clients, link)
	{
		if (other == self || other->waiting || (!other->running && other->pin_count == 0))
			continue;

		int64_t until = other->running ? NEVER : other->active_at + PAUSE_MICROSECONDS;

		if (other->active_at > waiting_since && until > waiting_since + PATIENCE_MICROSECONDS)
			until = waiting_since + PATIENCE_MICROSECONDS;
		if (until > latest)
			latest = until;
	}
	pthread_mutex_unlock(&lock);
	return latest;
}

static bool
reserve_if_free(int64_t bytes)
{
	int64_t before = used;

	while (before + bytes <= limit)
		if (atomic_compare_exchange_weak(&used, &before, before + bytes))
			return true;
	return false;
}

/* Evicts as much as it takes. */
static bool
try_reserve(int64_t bytes)
{
	while (!reserve_if_free(bytes))
		if (!copies_evict_one())
			return false;
	return true;
}

static Outcome
refuse(Failure *failure, int64_t need)
{
	fail(failure, "53200",
		 need > limit ? "Raise gpugraph.memory_limit and reload, or pass less data."
					  : "Close cursors on large results, read fewer untracked relations in one "
						"statement, or raise gpugraph.memory_limit and reload.",
		 "the work needs at least %lld kB, and gpugraph.memory_limit is %lld kB%s",
		 (long long) (need + 1023) / 1024, (long long) limit / 1024,
		 need > limit ? "" : ", of which too much is in use");
	return OUTCOME_FAILED;
}

Outcome
memory_reserve(void *client, int64_t bytes, int64_t need, Failure *failure)
{
	Client *self = client;

	if (need > limit || (failure_countdown > 0 && --failure_countdown == 0))
		return refuse(failure, need);
	if (self->takes_only_free_memory)
		return reserve_if_free(bytes) ? OUTCOME_DONE : refuse(failure, need);
	if (try_reserve(bytes))
		return OUTCOME_DONE;
	if (!self->is_queued)
		join_queue(self);
	if (first_in_queue() != self)
		return OUTCOME_RETRY;

	for (int64_t since = now_microseconds(); need <= limit && !self->gone;)
	{
		/* Looked at first, so that what a finishing request frees is not missed below. */
		int64_t until = others_work_until(self, since);

		if (try_reserve(bytes))
			return OUTCOME_DONE;
		if (until <= now_microseconds())
			return move_to_back(self) ? OUTCOME_RETRY : refuse(failure, need);
		client_sleep(self, until);
	}
	return refuse(failure, need);
}

/* For an allocation that the limit has allowed, but that a full device has refused. */
bool
memory_evict_one(void)
{
	return request_may_evict && copies_evict_one();
}

void
memory_release(int64_t bytes)
{
	used -= bytes;
	lock_and_wake_listeners();
}
