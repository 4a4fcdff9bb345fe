/*
 * Reading a shared query, which has the rows of every value: whether that is worth it yet, and
 * doing it so that no row which the caller did not ask for can raise an error.
 */
#ifndef GPUGRAPH_WHOLE_READ_H
#define GPUGRAPH_WHOLE_READ_H

#include "input/acquisition.h"

/* For a shared query that has no current copy: why the caller should read alone, or NULL. */
extern const char *why_not_to_read_whole(const Acquisition *whole);

/* As read_and_build, but on failure it sets the input's obstacle and returns 0. */
extern uint64 try_to_read_whole(const Acquisition *whole);

/* Whether the input was read alone because its shared query could not be read. */
extern bool whole_read_has_failed(const Input *input);

#endif
