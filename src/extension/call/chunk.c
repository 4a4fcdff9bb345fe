/* Opening a call's result, fetching its chunks, and sharing it with parallel workers. */
#include "postgres.h"

#include "call/chunk.h"
#include "miscadmin.h"
#include "utils/memutils.h"

/* A result up to this size is copied, so that its scan does not keep a channel. */
#define SMALL_RESULT_BYTES ((size_t) 1 << 20)

/* What another process needs to read a result. */
struct SharedResult
{
	bool is_null;
	Device device;
	Reply reply;
	/* The packed chunk, for a result that the engine has not kept. */
	_Alignas(MAXIMUM_ALIGNOF) char chunk[FLEXIBLE_ARRAY_MEMBER];
};

static void
point_at_chunk(CallResult *result, int64 first, int64 rows)
{
	const Reply *reply = &result->call->reply;
	const char *buffer = lease_buffer(result->call->lease);
	Placement placements[MAX_COLUMNS];

	result->first = first;
	result->last = first + rows;
	lay_out_chunk(reply->columns, reply->column_count, 0, BUFFER_BYTES, placements);
	foreach_output (result)
	{
		Placement placement = placements[each->column - reply->columns];

		each->values = buffer + placement.values;
		each->words = buffer + placement.words;
		each->nulls = each->column->storage == STORAGE_NULLABLE ? buffer + placement.nulls : NULL;
		if (each->column->lengths != 0)
			each->lengths = (const int32 *) (buffer + placements[each->column->lengths - 1].values);
	}
}

/*
 * For a scan that goes backwards, the new chunk should end at the row. Chunks of text differ in
 * their numbers of rows, so the first guess at where to start may fall short of the row.
 */
void
fetch_chunk_with(CallResult *result, int64 row)
{
	Call *call = result->call;
	int64 first = row < result->first ? Max(row + 1 - (result->last - result->first), 0) : row;
	Reply reply;

	if (call->lease == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(call->memory);

		call->lease = lease_device(call->device);
		MemoryContextSwitchTo(caller);
	}
	do
	{
		CHECK_FOR_INTERRUPTS();
		lease_exchange(
			call->lease,
			&(Request){.kind = REQUEST_FETCH, .handle = call->reply.handle, .rows = first}, &reply);
		point_at_chunk(result, first, reply.rows);
		first = row + 1 - reply.rows;
	} while (row >= result->last);
}

static size_t
value_bytes(const ColumnInfo *column)
{
	return column_has_values(column) ? column->rows * column_row_bytes(column) : 0;
}

/* The bytes of a column's area for text that are in use. Its keys may lie there in any order. */
static size_t
word_bytes(const Output *output)
{
	const uint32 *spans = (const uint32 *) output->values;
	size_t count = value_bytes(output->column) / sizeof(uint32);
	size_t words = 0;

	for (size_t i = 0; output->column->type == TYPE_TEXT && i < count; i++)
		words = Max(words, SPAN_FIRST_WORD(spans[i]) + SPAN_WORDS(spans[i]));
	return 8 * words;
}

/* A result that is one chunk can be packed: each output's parts follow each other in one block. */
typedef struct Packing
{
	enum
	{
		MEASURE,
		PACK,	 /* copies each part into the block */
		POINT_AT /* finds each part in a block that was packed */
	} step;
	char *block;
	size_t bytes;
} Packing;

/* Returns the address at which the part is to be read from now on. */
static const void *
next_part(Packing *packing, const void *part, size_t bytes)
{
	if (packing->step == PACK && bytes > 0)
		memcpy(packing->block + packing->bytes, part, bytes);
	if (packing->step == POINT_AT)
		part = packing->block + packing->bytes;
	packing->bytes += MAXALIGN(bytes);
	return part;
}

static size_t
walk_parts(CallResult *result, Packing packing)
{
	foreach_output (result)
	{
		const ColumnInfo *column = each->column;

		each->values = next_part(&packing, each->values, value_bytes(column));
		each->words = next_part(&packing, each->words, word_bytes(each));
		if (column->storage == STORAGE_NULLABLE)
			each->nulls = next_part(&packing, each->nulls, column->rows * column_row_nulls(column));
		if (column->lengths != 0)
			each->lengths = next_part(&packing, each->lengths, column->rows * sizeof(int32));
	}
	return packing.bytes;
}

static bool
is_one_chunk(const Call *call)
{
	return !call->is_null && call->reply.handle == 0;
}

void
result_release_channel(CallResult *result)
{
	Call *call = result->call;

	if (call->lease == NULL)
		return;
	if (is_one_chunk(call))
	{
		char *block = MemoryContextAlloc(call->memory, walk_parts(result, (Packing){MEASURE}));

		walk_parts(result, (Packing){PACK, block});
		walk_parts(result, (Packing){POINT_AT, block});
	}
	else
		result->first = result->last = -1;
	lease_end(call->lease);
	call->lease = NULL;
}

bool
result_is_small(const CallResult *result)
{
	return result->call->lease == NULL && result->call->reply.handle == 0;
}

/* Makes a result that has no chunk yet. */
static CallResult *
describe_outputs(Call *call, TupleDesc wanted, List *numbers)
{
	CallResult *result = MemoryContextAllocZero(call->memory, sizeof(CallResult));

	result->call = call;
	result->output_count = list_length(numbers);
	for (int i = 0; i < result->output_count; i++)
	{
		int column = list_nth_int(numbers, i) - 1;

		if (!call->is_null && column >= call->reply.column_count)
			elog(ERROR, "operator %s returned too few columns", call->operation.name);
		result->outputs[i].column = &call->reply.columns[column];
		result->outputs[i].type = TupleDescAttr(wanted, i)->atttypid;
		if (result->outputs[i].column->type == TYPE_TEXT)
			result->outputs[i].key =
				MemoryContextAlloc(call->memory, VARHDRSZ + MAX_TEXT_KEY_BYTES);
	}
	for (int i = 0; i < call->reply.column_count; i++)
		result->rows = Max(result->rows, call->reply.columns[i].rows);
	return result;
}

CallResult *
result_open(Call *call, TupleDesc wanted, List *numbers)
{
	CallResult *result = describe_outputs(call, wanted, numbers);

	if (!call->is_null)
		point_at_chunk(result, 0, call->reply.rows);
	if (is_one_chunk(call) && walk_parts(result, (Packing){MEASURE}) <= SMALL_RESULT_BYTES)
		result_release_channel(result);
	return result;
}

size_t
result_shared_bytes(CallResult *result)
{
	return sizeof(SharedResult) +
		   (is_one_chunk(result->call) ? walk_parts(result, (Packing){MEASURE}) : 0);
}

void
result_share(CallResult *result, SharedResult *shared)
{
	shared->is_null = result->call->is_null;
	shared->device = result->call->device;
	shared->reply = result->call->reply;
	if (is_one_chunk(result->call))
		walk_parts(result, (Packing){PACK, shared->chunk});
}

CallResult *
result_attach(SharedResult *shared, TupleDesc wanted, List *numbers, MemoryContext parent)
{
	MemoryContext memory = AllocSetContextCreate(parent, "gpugraph call", ALLOCSET_DEFAULT_SIZES);
	Call *call = MemoryContextAlloc(memory, sizeof(Call));

	*call = (Call){.memory = memory,
				   .is_null = shared->is_null,
				   .device = shared->device,
				   .reply = shared->reply};

	CallResult *result = describe_outputs(call, wanted, numbers);

	if (is_one_chunk(call))
	{
		walk_parts(result, (Packing){POINT_AT, shared->chunk});
		result->last = result->rows;
	}
	return result;
}
