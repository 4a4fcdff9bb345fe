/* A table of fixed size, in which a new note overwrites whichever note has its place. */
#include "notes.h"

#include <pthread.h>

#define NOTE_PLACES 16384

typedef struct Note
{
	uint64_t key;
	int64_t value;
} Note;

static Note notes[NOTE_PLACES];
static pthread_mutex_t notes_lock = PTHREAD_MUTEX_INITIALIZER;

int64_t
notes_read(uint64_t key)
{
	pthread_mutex_lock(&notes_lock);
	Note note = notes[key % NOTE_PLACES];

	pthread_mutex_unlock(&notes_lock);
	return note.key == key ? note.value : 0;
}

void
notes_write(uint64_t key, int64_t value)
{
	pthread_mutex_lock(&notes_lock);
	notes[key % NOTE_PLACES] = (Note){key, value};
	pthread_mutex_unlock(&notes_lock);
}
