/* The check that stands between the socket and the rest of the engine. */
#ifndef GPUGRAPH_DECODE_H
#define GPUGRAPH_DECODE_H

#include "protocol.h"

/*
 * Whether these `length` bytes are a request that is safe to serve: its counts are in range, its
 * strings end, and every column that it places lies within the buffer.
 */
bool message_is_valid(const Message *message, size_t length);

/*
 * For a valid message: whether the lengths of each text column's keys are within the limit, and add
 * up to its words. Kernels find a key by those lengths alone.
 */
bool text_keys_are_valid(const Message *message, const char *buffer);

/* Checks a Copy that lies at the start of a connection's buffer. */
bool copy_is_valid(const Copy *copy);

#endif
