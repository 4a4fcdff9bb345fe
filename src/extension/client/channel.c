/*
 * The connections of one backend, and the messages on them.
 *
 * A channel stays open while it is leased or has pins, and a few more are kept for reuse. One that
 * is left while a reply is due is closed, since that reply would reach its next user.
 */
#include "postgres.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/channel.h"
#include "client/connect.h"
#include "compat.h"
#include "lib/ilist.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "spinning.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/memutils.h"

/* Each channel holds a thread and a pinned buffer in the engine. */
#define MAX_CHANNELS 64
#define MAX_IDLE_CHANNELS 2
#define SPIN_MICROSECONDS 300
/* A wait on the latch costs several system calls, so the first sleep is on the socket alone. */
#define SHORT_SLEEP_MILLISECONDS 2
/* An engine that is dying may still accept a connection. */
#define MAX_GREETINGS 3
#define RELEASE_WAIT_MILLISECONDS 200

typedef struct Channel
{
	dlist_node link;
	Device device;
	int socket; /* -1 once closed */
	char *buffer;
	bool leased;
	bool awaits_reply;
	bool is_stalled;
	int pins;
} Channel;

struct Lease
{
	MemoryContextCallback callback;
	Channel *channel; /* NULL once ended */
};

struct Pin
{
	MemoryContextCallback callback;
	Channel *channel; /* NULL once released */
	uint64 handle;
	RequestKind ending;
};

/* The open channels, most recently used first. */
static dlist_head channels = DLIST_STATIC_INIT(channels);
static int channel_count;

void
report_failure(int level, const Failure *failure)
{
	const char *code = failure->sqlstate;
	char *message = pstrdup(failure->message);
	int length = (int) strlen(message);

	/* The engine shortens long text keys without knowing where their characters end. */
	for (int i = 0;
		 (i += pg_encoding_verifymbstr(GetDatabaseEncoding(), message + i, length - i)) < length;)
		message[i] = '.';

	ereport(level, errcode(MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4])),
			errmsg("%s", message), failure->hint[0] ? errhint("%s", failure->hint) : 0);
}

/* When a channel closes, the engine drops that channel's work and its pins. */
static void
close_channel(Channel *channel)
{
	if (channel->socket < 0)
		return;
	if (channel->buffer != NULL)
		munmap(channel->buffer, BUFFER_BYTES);
	close(channel->socket);
	ReleaseExternalFD();
	channel->socket = -1;
	channel->buffer = NULL;
	dlist_delete(&channel->link);
	channel_count--;
}

static void
dispose_if_unused(Channel *channel)
{
	dlist_iter each;
	int idle = 0;

	if (channel->leased || channel->pins > 0)
		return;
	dlist_foreach (each, &channels)
	{
		Channel *other = dlist_container(Channel, link, each.cur);

		idle += !other->leased && other->device == channel->device;
	}
	if (idle > MAX_IDLE_CHANNELS)
		close_channel(channel);
	if (channel->socket < 0)
		pfree(channel);
}

static void
end_lease(void *argument)
{
	Lease *lease = argument;
	Channel *channel = lease->channel;

	if (channel == NULL)
		return;
	lease->channel = NULL;
	channel->leased = false;
	if (channel->awaits_reply || channel->is_stalled || channel->buffer == NULL)
		close_channel(channel);
	if (channel->socket >= 0)
		dlist_move_head(&channels, &channel->link);
	dispose_if_unused(channel);
}

void
lease_end(Lease *lease)
{
	end_lease(lease);
}

/* Closes the channel if interrupted, which is what cancels the engine's work. */
static void
wait_for_socket(Channel *channel, int event)
{
	PG_TRY();
	{
		WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | event, channel->socket, -1,
						  named_wait_event("GpugraphEngine"));
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	PG_CATCH();
	{
		close_channel(channel);
		PG_RE_THROW();
	}
	PG_END_TRY();
}

/* False if the engine has gone. */
static bool
receive(Channel *channel, struct msghdr *message)
{
	static Spinner spinner;
	struct pollfd watched = {.fd = channel->socket, .events = POLLIN};

	if (!spin_begin(&spinner, SPIN_MICROSECONDS))
		poll(&watched, 1, SHORT_SLEEP_MILLISECONDS);
	for (;;)
	{
		ssize_t length = recvmsg(channel->socket, message, MSG_CMSG_CLOEXEC);

		if (length >= 0 || (errno != EAGAIN && errno != EINTR))
			return length == sizeof(Reply);
		if (!spin_once(&spinner, SLOW_YIELD_MICROSECONDS))
			wait_for_socket(channel, WL_SOCKET_READABLE);
	}
}

/* False if the engine hung up without a word. */
static bool
receive_greeting(Channel *channel, Failure *failure)
{
	Reply greeting;
	struct iovec body = {&greeting, sizeof greeting};
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
	struct msghdr message = {.msg_iov = &body,
							 .msg_iovlen = 1,
							 .msg_control = control,
							 .msg_controllen = sizeof control};
	int descriptor = -1;

	if (!receive(channel, &message))
		return engine_failure(failure, "See the server's log.", "the engine ended as it started");
	*failure = greeting.failure;
	if (failure->sqlstate[0] != '\0')
		return true;

	if (CMSG_FIRSTHDR(&message) != NULL)
		memcpy(&descriptor, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof descriptor);
	char *buffer = mmap(NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);

	if (buffer == MAP_FAILED)
		engine_failure(failure, "", psprintf("could not map the engine's buffer: %m"));
	else
		channel->buffer = buffer;
	close(descriptor);
	return true;
}

static Channel *
new_channel(Device device)
{
	if (channel_count == MAX_CHANNELS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("more than %d gpugraph calls are in progress in this session", MAX_CHANNELS),
				errhint("Close cursors on large results, or look for a view that reads itself."));

	Channel *channel = MemoryContextAllocZero(TopMemoryContext, sizeof(Channel));

	channel->device = device;
	channel->leased = true;
	channel->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (channel->socket < 0)
	{
		pfree(channel);
		ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR), errmsg("could not create a socket: %m"));
	}
	ReserveExternalFD();
	dlist_push_head(&channels, &channel->link);
	channel_count++;
	return channel;
}

static Channel *
take_idle_channel(Device device)
{
	dlist_mutable_iter each;

	dlist_foreach_modify (each, &channels)
	{
		Channel *channel = dlist_container(Channel, link, each.cur);
		struct pollfd watched = {.fd = channel->socket, .events = POLLIN};

		if (channel->leased || channel->device != device)
			continue;
		if (poll(&watched, 1, 0) <= 0)
		{
			channel->leased = true;
			return channel;
		}
		/* The channel's engine has ended. */
		close_channel(channel);
		dispose_if_unused(channel);
	}
	return NULL;
}

Lease *
lease_try(Device device, Failure *failure)
{
	Lease *lease = palloc0(sizeof(Lease));

	lease->callback = (MemoryContextCallback){.func = end_lease, .arg = lease};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &lease->callback);
	lease->channel = take_idle_channel(device);

	for (int greetings = 1; lease->channel == NULL; greetings++)
	{
		lease->channel = new_channel(device);
		bool settled = !connect_to_engine(lease->channel->socket, device, failure) ||
					   receive_greeting(lease->channel, failure);

		if (lease->channel->buffer != NULL)
			break;
		end_lease(lease);
		if (settled || greetings == MAX_GREETINGS)
			return NULL;
	}
	return lease;
}

Lease *
lease_device(Device device)
{
	Failure failure;
	Lease *lease = lease_try(device, &failure);

	if (lease == NULL)
		report_failure(ERROR, &failure);
	return lease;
}

Device
lease_device_of(const Lease *lease)
{
	return lease->channel->device;
}

static void
report_lost_engine(Channel *channel)
{
	dlist_mutable_iter each;

	/* The lost engine's other sockets may take a moment longer to close. */
	dlist_foreach_modify (each, &channels)
	{
		Channel *other = dlist_container(Channel, link, each.cur);

		if (other->device == channel->device && !other->leased)
		{
			close_channel(other);
			dispose_if_unused(other);
		}
	}
	close_channel(channel);
	ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR),
			errmsg("the %s engine was lost during the call", device_name(channel->device)),
			errhint("Run the statement again, which starts a new engine. The server's log may "
					"have the cause."));
}

char *
lease_buffer(const Lease *lease)
{
	if (lease->channel->buffer == NULL)
		report_lost_engine(lease->channel);
	return lease->channel->buffer;
}

static void
send_message(Channel *channel, const Request *request, const Argument *arguments)
{
	struct iovec parts[] = {
		{(void *) request, sizeof *request},
		{(void *) arguments, request->operation.argument_count * sizeof(Argument)}};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = lengthof(parts)};

	Assert(!channel->awaits_reply);
	while (sendmsg(channel->socket, &message, MSG_NOSIGNAL) < 0)
	{
		if (errno != EAGAIN && errno != EINTR)
			report_lost_engine(channel);
		wait_for_socket(channel, WL_SOCKET_WRITEABLE);
	}
	channel->awaits_reply = true;
}

void
lease_send(Lease *lease, const Request *request)
{
	send_message(lease->channel, request, NULL);
}

static void
receive_reply(Channel *channel, Reply *reply)
{
	struct iovec body = {reply, sizeof *reply};
	struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};

	if (!receive(channel, &message))
		report_lost_engine(channel);
	channel->awaits_reply = false;
}

void
lease_await(Lease *lease, Reply *reply)
{
	receive_reply(lease->channel, reply);
	if (reply->failure.sqlstate[0] != '\0')
		report_failure(ERROR, &reply->failure);
}

void
lease_settle(Lease *lease)
{
	Reply ignored;

	if (lease->channel->awaits_reply)
		receive_reply(lease->channel, &ignored);
}

void
lease_exchange(Lease *lease, const Request *request, Reply *reply)
{
	lease_send(lease, request);
	lease_await(lease, reply);
}

void
lease_try_call(Lease *lease, const Operation *operation, const Argument *arguments, Reply *reply)
{
	send_message(lease->channel, &(Request){.kind = REQUEST_CALL, .operation = *operation},
				 arguments);
	receive_reply(lease->channel, reply);
}

void
lease_call(Lease *lease, const Operation *operation, const Argument *arguments, Reply *reply)
{
	lease_try_call(lease, operation, arguments, reply);
	if (reply->failure.sqlstate[0] != '\0')
		report_failure(ERROR, &reply->failure);
}

/* A burst of releases can fill the socket, so this waits for room. It waits briefly, and not again
 * after a wait has timed out. */
static bool
send_without_reply(Channel *channel, RequestKind kind, uint64 handle)
{
	Request request = {.kind = kind, .handle = handle};
	struct pollfd watched = {.fd = channel->socket, .events = POLLOUT};

	while (!channel->is_stalled &&
		   send(channel->socket, &request, sizeof request, MSG_NOSIGNAL) < 0)
		channel->is_stalled = errno != EAGAIN || poll(&watched, 1, RELEASE_WAIT_MILLISECONDS) == 0;
	return !channel->is_stalled;
}

/* Raises no error, since it runs during aborts. */
static void
release_pin(void *argument)
{
	Pin *pin = argument;
	Channel *channel = pin->channel;

	if (channel == NULL)
		return;
	pin->channel = NULL;
	channel->pins--;
	/* Closing the channel releases the handle too. That happens now, or when the lease ends. */
	if (channel->socket >= 0 && !send_without_reply(channel, pin->ending, pin->handle) &&
		!channel->leased)
		close_channel(channel);
	dispose_if_unused(channel);
}

void
pin_release(Pin *pin)
{
	release_pin(pin);
}

Pin *
pin_handle(Lease *lease, uint64 handle, MemoryContext owner)
{
	Pin *pin = MemoryContextAlloc(owner, sizeof(Pin));

	*pin = (Pin){{.func = release_pin, .arg = pin}, lease->channel, handle, REQUEST_RELEASE};
	pin->channel->pins++;
	MemoryContextRegisterResetCallback(owner, &pin->callback);
	return pin;
}

Pin *
hold_handle(Lease *lease, uint64 handle, MemoryContext owner)
{
	Pin *pin = pin_handle(lease, handle, owner);

	pin->ending = REQUEST_UNHOLD;
	send_without_reply(lease->channel, REQUEST_HOLD, handle);
	return pin;
}

uint64
pinned_handle(const Pin *pin)
{
	return pin->channel != NULL && pin->channel->socket >= 0 ? pin->handle : 0;
}
