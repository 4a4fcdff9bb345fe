/* Collecting rows, and cancelling equal ones through a hash table. */
#include "postgres.h"

#include "columns/bag.h"
#include "common/hashfn.h"
#include "miscadmin.h"

typedef struct Slot
{
	int row;
	uint32 hash;
	char status;
} Slot;

static inline uint32
hash_row(const Bag *bag, int i)
{
	Unread row = bag_row(bag, i);

	return hash_bytes((const unsigned char *) row.next, (int) (row.end - row.next));
}

static inline bool
rows_equal(const Bag *bag, int i, int j)
{
	Unread a = bag_row(bag, i), b = bag_row(bag, j);

	return a.end - a.next == b.end - b.next && memcmp(a.next, b.next, a.end - a.next) == 0;
}

#define SH_PREFIX distinct
#define SH_ELEMENT_TYPE Slot
#define SH_KEY_TYPE int
#define SH_KEY row
#define SH_HASH_KEY(table, i) hash_row((table)->private_data, i)
#define SH_EQUAL(table, i, j) rows_equal((table)->private_data, i, j)
#define SH_STORE_HASH
#define SH_GET_HASH(table, slot) (slot)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

Bag *
bag_create(void)
{
	Bag *bag = palloc0(sizeof(Bag));

	initStringInfo(&bag->bytes);
	bag->capacity = 16;
	bag->rows = palloc(bag->capacity * sizeof(BagRow));
	return bag;
}

void
bag_end_row(Bag *bag, int count)
{
	if (bag->count == bag->capacity)
	{
		bag->capacity *= 2;
		bag->rows = repalloc(bag->rows, bag->capacity * sizeof(BagRow));
	}
	bag->rows[bag->count++] = (BagRow){bag->bytes.len, count};
	bag->has_added |= count > 0;
	bag->has_removed |= count < 0;
}

/* The first of equal rows takes over the counts of the others. */
void
bag_index(Bag *bag)
{
	if (bag->index != NULL)
		return;
	bag->index = distinct_create(CurrentMemoryContext, bag->count, bag);
	for (int i = 0; i < bag->count; i++)
	{
		bool is_repeat;
		const Slot *first = distinct_insert(bag->index, i, &is_repeat);

		CHECK_FOR_INTERRUPTS();
		if (!is_repeat)
			continue;
		bag->rows[first->row].count += bag->rows[i].count;
		bag->rows[i].count = 0;
	}
}

void
bag_cancel(Bag *bag)
{
	if (bag->has_added && bag->has_removed)
		bag_index(bag);
}

int
bag_find_row(Bag *bag)
{
	bag_end_row(bag, 0);

	const Slot *first = distinct_lookup(bag->index, bag->count - 1);

	bag->count--;
	bag->bytes.len = (int) (bag_row(bag, bag->count).next - bag->bytes.data);
	return first != NULL ? first->row : -1;
}

bool
bag_is_empty(const Bag *bag)
{
	for (int i = 0; i < bag->count; i++)
		if (bag->rows[i].count != 0)
			return false;
	return true;
}
