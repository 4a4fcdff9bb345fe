/* A connection's life: its thread, its shared buffer, and the loop that reads its requests. */
#include "connection.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cache.h"
#include "decode.h"
#include "memory.h"
#include "requests.h"

/* Pinning takes milliseconds, and each parallel read brings new workers. */
#define MAX_SPARE_BUFFERS 32
/* A statement's requests come in quick succession, and waking a thread costs more than they do. */
#define SPIN_MICROSECONDS 100

typedef struct Buffer
{
	int descriptor;
	char *memory;
} Buffer;

static pthread_mutex_t spares_lock = PTHREAD_MUTEX_INITIALIZER;
static Buffer spares[MAX_SPARE_BUFFERS];
static int spare_count;
static atomic_int open_connections;

static bool
cannot_serve(Failure *failure, int error)
{
	return fail(failure, "58000", "Check the server's limits on open files, processes and memory.",
				"the engine cannot take another connection: %s", strerrordesc_np(error));
}

static bool
make_buffer(Buffer *buffer, Failure *failure)
{
	int descriptor = memfd_create("gpugraph", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	char *memory = MAP_FAILED;

	/* Sealed, because touching a file that had shrunk would crash the backend. */
	if (descriptor >= 0 && ftruncate(descriptor, BUFFER_BYTES) == 0 &&
		fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
		memory = mmap(NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);

	if (memory == MAP_FAILED)
		cannot_serve(failure, errno);
	else if (device_pin(memory, BUFFER_BYTES, failure))
	{
		*buffer = (Buffer){descriptor, memory};
		return true;
	}
	else
		munmap(memory, BUFFER_BYTES);
	if (descriptor >= 0)
		close(descriptor);
	return false;
}

static bool
take_buffer(Buffer *buffer, Failure *failure)
{
	pthread_mutex_lock(&spares_lock);
	bool reused = spare_count > 0;

	if (reused)
		*buffer = spares[--spare_count];
	pthread_mutex_unlock(&spares_lock);
	return reused || make_buffer(buffer, failure);
}

/* A client that has not hung up may still write to the buffer, so nobody else may have it. */
static void
return_buffer(Buffer buffer, bool client_hung_up)
{
	pthread_mutex_lock(&spares_lock);
	bool kept = client_hung_up && spare_count < MAX_SPARE_BUFFERS;

	if (kept)
		spares[spare_count++] = buffer;
	pthread_mutex_unlock(&spares_lock);
	if (kept)
		return;
	device_unpin(buffer.memory);
	munmap(buffer.memory, BUFFER_BYTES);
	close(buffer.descriptor);
}

static void
greet(int socket, int buffer_descriptor)
{
	Reply greeting = {0};
	struct iovec body = {&greeting, sizeof greeting};
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
	struct msghdr message = {.msg_iov = &body,
							 .msg_iovlen = 1,
							 .msg_control = control,
							 .msg_controllen = sizeof control};
	struct cmsghdr *rights = CMSG_FIRSTHDR(&message);

	*rights = (struct cmsghdr){
		.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
	memcpy(CMSG_DATA(rights), &buffer_descriptor, sizeof(int));
	sendmsg(socket, &message, MSG_NOSIGNAL);
}

static ssize_t
receive(Client *client, Message *message)
{
	for (bool spins = spin_begin(&client->spinner, SPIN_MICROSECONDS);;
		 spins = spin_once(&client->spinner, SLOW_YIELD_MICROSECONDS))
	{
		ssize_t length =
			recv(client->socket, message, sizeof *message, MSG_TRUNC | (spins ? MSG_DONTWAIT : 0));

		if (length >= 0 || (errno != EAGAIN && errno != EINTR))
			return length;
	}
}

/* Closing every connection tells the other callers, and the next call starts a new engine. */
static void
exit_if_device_lost(const Failure *failure)
{
	if (!device_is_lost())
		return;
	fprintf(stderr, "gpugraph engine: exiting: %s\n", failure->message);
	_exit(EXIT_FAILURE);
}

/* Returns whether it was the client that ended the conversation. */
static bool
converse(Client *client)
{
	for (;;)
	{
		Message message;
		Reply reply = {0};
		ssize_t length = receive(client, &message);

		if (length <= 0)
			return true;
		if (!message_is_valid(&message, length) || !text_keys_are_valid(&message, client->buffer))
			return false;
		serve_request(client, &message, &reply);
		exit_if_device_lost(&reply.failure);
		if (request_has_reply(message.request.kind))
			send(client->socket, &reply, sizeof reply, MSG_NOSIGNAL);
	}
}

static void *
serve_connection(void *socket)
{
	Client client = {.socket = (int) (intptr_t) socket,
					 .alarm = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
	Reply refusal = {0};
	Buffer buffer;
	bool attached = client.alarm >= 0 ? device_attach(&client, &refusal.failure)
									  : cannot_serve(&refusal.failure, errno);

	if (attached && take_buffer(&buffer, &refusal.failure))
	{
		client.buffer = buffer.memory;
		memory_add_client(&client);
		greet(client.socket, buffer.descriptor);
		bool hung_up = converse(&client);

		cache_unpin_all(&client);
		memory_remove_client(&client);
		return_buffer(buffer, hung_up);
	}
	else
	{
		exit_if_device_lost(&refusal.failure);
		send(client.socket, &refusal, sizeof refusal, MSG_NOSIGNAL);
	}
	if (attached)
		device_detach();
	if (client.alarm >= 0)
		close(client.alarm);
	close(client.socket);
	open_connections--;
	return NULL;
}

void
connection_start(int socket)
{
	pthread_t thread;
	Reply refusal = {0};

	open_connections++;
	int error = pthread_create(&thread, NULL, serve_connection, (void *) (intptr_t) socket);

	if (error == 0)
	{
		pthread_detach(thread);
		return;
	}
	cannot_serve(&refusal.failure, error);
	send(socket, &refusal, sizeof refusal, MSG_NOSIGNAL);
	close(socket);
	open_connections--;
}

int
connection_count(void)
{
	return open_connections;
}
