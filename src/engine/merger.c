/* Each background merge has a thread, which acts as a client without a socket. See merger.h. */
#include "merger.h"

#include <pthread.h>

#include "memory.h"

static atomic_int merge_count;

static void *
merge(void *overdue)
{
	Client client = {.socket = -1, .alarm = -1, .takes_only_free_memory = true};
	Failure ignored;
	bool attached = device_attach(&client, &ignored);

	memory_add_client(&client);
	memory_begin_request(&client);
	if (attached)
		device_merge_pending(overdue, &ignored);
	device_object_free(overdue);
	memory_end_request(&client);
	memory_remove_client(&client);
	if (attached)
		device_detach();
	merge_count--;
	return NULL;
}

void
merge_if_overdue(const DeviceObject *input)
{
	DeviceObject *overdue = device_object_overdue(input);
	pthread_t thread;

	if (overdue == NULL)
		return;
	merge_count++;
	if (pthread_create(&thread, NULL, merge, overdue) == 0)
	{
		pthread_detach(thread);
		return;
	}
	device_object_free(overdue);
	merge_count--;
}

int
merges_in_progress(void)
{
	return merge_count;
}
