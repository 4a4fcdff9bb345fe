/*
 * Numbers that backends leave for each other, such as how often a relation was wanted. The engine
 * gives them no meaning, and may forget any of them.
 */
#ifndef GPUGRAPH_NOTES_H
#define GPUGRAPH_NOTES_H

#include <stdint.h>

/* Returns 0 for a key that has no note. Keys are hashes. */
int64_t notes_read(uint64_t key);
void notes_write(uint64_t key, int64_t value);

#endif
