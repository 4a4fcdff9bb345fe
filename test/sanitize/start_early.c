/*
 * Preloaded into the server after ASan's runtime, to start that before any other library does.
 * Started from within newlocale(), as p11-kit's constructor would have it, it deadlocks.
 */
#include <stdlib.h>

__attribute__((constructor)) static void
start_sanitizer(void)
{
	void *volatile memory = malloc(1);

	free(memory);
}
