/* A client's sleep, and whether it is still there. */
#include "client.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/eventfd.h>

#define CHECK_INTERVAL_MICROSECONDS 2000

bool
client_abandoned(void *client)
{
	Client *self = client;
	int64_t now = now_microseconds();

	if (!self->gone && now >= self->next_check)
	{
		struct pollfd watched = {.fd = self->socket, .events = POLLRDHUP};

		self->next_check = now + CHECK_INTERVAL_MICROSECONDS;
		if (poll(&watched, 1, 0) > 0)
			self->gone = true;
	}
	return self->gone;
}

void
client_sleep(Client *client, int64_t until)
{
	struct pollfd watched[] = {{.fd = client->socket, .events = POLLRDHUP},
							   {.fd = client->alarm, .events = POLLIN}};
	int64_t microseconds = until - now_microseconds();
	eventfd_t wakes;

	poll(watched, 2, until == NEVER ? -1 : microseconds < 0 ? 0 : (int) (microseconds / 1000) + 1);
	if (watched[0].revents != 0)
		client->gone = true;
	eventfd_read(client->alarm, &wakes);
}

void
client_wake(const Client *client)
{
	eventfd_write(client->alarm, 1);
}

bool
fail(Failure *failure, const char *sqlstate, const char *hint, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	vsnprintf(failure->message, sizeof failure->message, format, values);
	va_end(values);
	snprintf(failure->sqlstate, sizeof failure->sqlstate, "%s", sqlstate);
	snprintf(failure->hint, sizeof failure->hint, "%s", hint ? hint : "");
	return false;
}
