/* Packed rows that were added or removed, among which equal ones cancel. */
#ifndef GPUGRAPH_BAG_H
#define GPUGRAPH_BAG_H

#include "columns/packing.h"

/* A row's bytes start where those of the previous row end. */
typedef struct BagRow
{
	int end;
	int count; /* how often the row was added, less how often it was removed */
} BagRow;

typedef struct Bag
{
	StringInfoData bytes;
	BagRow *rows;
	int count;
	int capacity;
	bool has_added;
	bool has_removed;
	struct distinct_hash *index; /* of the first of each set of equal rows, or NULL */
} Bag;

extern Bag *bag_create(void);

/* Makes a row of what has been appended to `bytes` since the last row. */
extern void bag_end_row(Bag *bag, int count);

/* Whether every row has cancelled. */
extern bool bag_is_empty(const Bag *bag);

/* Afterwards no row is both added and removed. Both of these end the adding of rows. */
extern void bag_cancel(Bag *bag);
/* Cancels, and gathers the counts of equal rows in the first of them. */
extern void bag_index(Bag *bag);

/*
 * Takes back what has been appended to `bytes` since the last row, and returns the first row that
 * is equal to those bytes, or -1. The bag must be indexed.
 */
extern int bag_find_row(Bag *bag);

static inline Unread
bag_row(const Bag *bag, int i)
{
	return (Unread){bag->bytes.data + (i > 0 ? bag->rows[i - 1].end : 0),
					bag->bytes.data + bag->rows[i].end};
}

#endif
