/*
 * Copies: built inputs that have a label. Any copy is found for as long as it lives. Of a
 * relation's copies of one kind and variant, only the copy with the latest snapshot is resident.
 *
 * A wide copy is also found under the label of the narrow input that it serves. So a copy that is
 * read replaces the copy of the other width, and only that copy is merged from then on.
 */
#ifndef GPUGRAPH_ENGINE_COPIES_H
#define GPUGRAPH_ENGINE_COPIES_H

#include "api.h"
#include "client.h"

/*
 * Pins the copy with the label's fingerprint and version, or else the resident one with its
 * fingerprint, which writes may be merged into. Describes it in `found`, and returns its handle, or
 * 0.
 */
uint64_t copies_find(Client *client, const Label *label, Copy *found);

/*
 * If there is a copy with each label's fingerprint and version, pins them all and returns true.
 * `contents` and `found` get an item for each.
 */
bool copies_pin_exactly(Client *client, const Label *labels, size_t count, DeviceObject **contents,
						FoundCopy *found);

/* Counts a read of a relation, and frees the copy that it will replace, to make room. */
void copies_begin_read(const Label *label);

/* Labels an object. Returns whether it became resident. */
bool copies_publish(uint64_t handle, const Copy *copy);

int64_t copies_evict_relation(uint32_t database, uint32_t relation);
/* Frees something that no request is using. False if there is nothing. */
bool copies_evict_one(void);

/* Answers REQUEST_LIST or REQUEST_LIST_IN_TURN in the buffer, and returns how many it put there. */
size_t copies_list(const Request *request, CopyInfo *copies);
void copies_counters(EngineStatus *status);

#endif
