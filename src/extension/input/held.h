/*
 * The copies that this transaction has used. The engine keeps them while it can spare the memory,
 * so that a snapshot which is used again finds its copy even after a newer one has become resident.
 */
#ifndef GPUGRAPH_HELD_H
#define GPUGRAPH_HELD_H

#include "input/acquisition.h"

/* The handle's copy has the acquisition's label and own writes. It may have gone already. */
extern void hold_copy(const Acquisition *acquisition, uint64 handle);

/* The own writes in the last copy that was made of this label, or NULL if none had any. */
extern const OwnWrites *last_own_writes(const Label *label);

#endif
