/*
 * Scanning a heap table a page at a time, where the executor would go a row at a time.
 *
 * Any tuple can be deformed and put through the scan's expressions. But most tables begin with
 * columns of fixed width and no NULLs, which lie at the same offset in every tuple. For such plain
 * tuples, simple comparisons and output columns are each one tight loop over the page.
 *
 * Of the files that read a relation, only this one uses PostgreSQL's private state. It relies on:
 *
 * - HeapScanDescData. In page mode, when heap_getnext returns a page's first tuple, rs_cbuf is that
 *   page and is pinned, and rs_vistuples lists all its rs_ntuples visible tuples. The next call
 *   goes on after the entry rs_cindex, so setting that to the last entry skips to the next page.
 *   Visibility, predicate locks, pruning and the buffer ring thus remain PostgreSQL's work.
 * - The layout of a heap tuple, as access/htup_details.h gives it: the bitmap of NULLs, the count
 *   of stored attributes, and values that follow t_hoff in order, each aligned for its type.
 *
 * table_scans.c admits only tables of the heap access method.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "columns/attributes.h"
#include "compat.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "read/heap_scan.h"
#include "storage/bufmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/uuid.h"

/* Where a column lies in a plain tuple. */
typedef struct Place
{
	int offset;
	int length; /* 0 for an expression that is not such a column */
	Oid type;
} Place;

/* A strict operator on two columns or constants, which are passed by value. */
typedef struct Comparison
{
	Place operands[2];
	FmgrInfo function;
	FunctionCallInfo call;
} Comparison;

typedef struct PageReader
{
	RowWriter *rows;
	RowFilter filter;
	TupleTableSlot *slot;

	/* If every output is a column as it is stored: their numbers, with 0 for an absent output. */
	bool needs_no_projection;
	AttrNumber stored[MAX_COLUMNS];

	bool has_plain_tuples; /* every output has a Place */
	int plain_attributes;  /* how many there are, up to the last with a Place */
	Place outputs[MAX_COLUMNS];
	bool compares_all; /* the comparisons are all of the conditions */
	List *comparisons;
} PageReader;

static Expr *
without_relabeling(Expr *expr)
{
	while (IsA(expr, RelabelType))
		expr = ((RelabelType *) expr)->arg;
	return expr;
}

/*
 * Whether write_plain does exactly what this cast does, for a column that is sent as `sent`. A
 * cast to float8 may round, and a key must then be refused, so keys do not skip such a cast.
 */
static bool
is_done_by_widening(Oid cast, ColumnType sent)
{
	if (cast == F_INT4_INT2 || cast == F_INT8_INT2 || cast == F_INT8_INT4)
		return true;
	return sent == TYPE_FLOAT64 && (cast == F_FLOAT8_INT2 || cast == F_FLOAT8_INT4 ||
									cast == F_FLOAT8_INT8 || cast == F_FLOAT8_FLOAT4);
}

/* Strips the casts that write_plain does itself, and those from a domain to its base type. */
static Expr *
without_widening(Expr *expr, ColumnType sent)
{
	if (IsA(expr, FuncExpr) && is_done_by_widening(((FuncExpr *) expr)->funcid, sent))
		return without_widening(linitial(((FuncExpr *) expr)->args), sent);
	if (IsA(expr, RelabelType) && getBaseType(((RelabelType *) expr)->resulttype) ==
									  getBaseType(exprType((Node *) ((RelabelType *) expr)->arg)))
		return without_widening(((RelabelType *) expr)->arg, sent);
	return expr;
}

static Place
place_of(PageReader *reader, const Expr *expr)
{
	Place place = {0};

	if (!IsA(expr, Var))
		return place;
	for (int i = 0; i < ((const Var *) expr)->varattno; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(reader->slot->tts_tupleDescriptor, i);

		if (attribute->attlen <= 0)
			return (Place){0};
		place.offset = (int) att_align_nominal(place.offset + place.length, attribute->attalign);
		place.length = attribute->attlen;
	}
	place.type = getBaseType(((const Var *) expr)->vartype);
	reader->plain_attributes = Max(reader->plain_attributes, ((const Var *) expr)->varattno);
	return place;
}

/* A floating-point key must go through rows_write, which checks that it is a whole number. */
static bool
is_copied_or_widened(Oid stored, ColumnType sent)
{
	if (stored == FLOAT4OID || stored == FLOAT8OID)
		return sent == TYPE_FLOAT64;
	return stored == INT2OID || stored == INT4OID || stored == INT8OID || stored == UUIDOID ||
		   stored == DATEOID || stored == TIMESTAMPOID || stored == TIMESTAMPTZOID;
}

/* Returns how many columns the attribute takes. */
static int
find_attribute(PageReader *reader, int column, Expr *output)
{
	Expr *bare = without_relabeling(output);

	reader->needs_no_projection &= IsA(bare, Var);
	reader->stored[column] = IsA(bare, Var) ? ((Var *) bare)->varattno : (AttrNumber) 0;
	reader->outputs[column] = place_of(reader, bare);
	reader->has_plain_tuples &= reader->outputs[column].length != 0;
	return attribute_words(reader->rows->format.types[column]);
}

static void
find_outputs(PageReader *reader, List *outputs)
{
	const RowFormat *format = &reader->rows->format;
	const Upload *upload = &format->upload;

	reader->needs_no_projection = reader->has_plain_tuples = true;
	for (int i = own_columns(format); i < upload->column_count;)
		i += find_attribute(reader, i, list_nth(outputs, i));
	for (int i = 0; i < own_columns(format); i++)
	{
		if (upload->columns[i].storage == STORAGE_ABSENT)
			continue;

		Expr *output = without_relabeling(list_nth(outputs, i));

		reader->needs_no_projection &= IsA(output, Var);
		reader->stored[i] = IsA(output, Var) ? ((Var *) output)->varattno : (AttrNumber) 0;
		reader->outputs[i] =
			place_of(reader, without_widening(list_nth(outputs, i), upload->columns[i].type));
		reader->has_plain_tuples &=
			is_copied_or_widened(reader->outputs[i].type, upload->columns[i].type);
	}
}

/* Returns NULL if the condition is not a Comparison. */
static Comparison *
make_comparison(PageReader *reader, OpExpr *condition)
{
	if (!IsA(condition, OpExpr) || list_length(condition->args) != 2 ||
		!func_strict(condition->opfuncid))
		return NULL;

	Comparison *comparison = palloc0(sizeof(Comparison));

	fmgr_info(condition->opfuncid, &comparison->function);
	fmgr_info_set_expr((Node *) condition, &comparison->function);
	comparison->call = palloc0(SizeForFunctionCallInfo(2));
	InitFunctionCallInfoData(*comparison->call, &comparison->function, 2, condition->inputcollid,
							 NULL, NULL);
	for (int i = 0; i < 2; i++)
	{
		Expr *operand = without_relabeling(list_nth(condition->args, i));

		comparison->operands[i] = place_of(reader, operand);
		if (IsA(operand, Const) && !((Const *) operand)->constisnull)
			comparison->call->args[i].value = ((Const *) operand)->constvalue;
		else if (comparison->operands[i].length == 0 || !get_typbyval(comparison->operands[i].type))
			return NULL;
	}
	return comparison;
}

static PageReader *
make_page_reader(Relation table, const TableScan *scan, RowWriter *rows)
{
	PageReader *reader = palloc0(sizeof(PageReader));
	ListCell *cell;

	reader->rows = rows;
	reader->slot = MakeSingleTupleTableSlot(RelationGetDescr(table), &TTSOpsHeapTuple);
	reader->filter = make_row_filter(scan, reader->slot);
	find_outputs(reader, scan->outputs);
	foreach (cell, scan->conditions)
		reader->comparisons = lappend(reader->comparisons, make_comparison(reader, lfirst(cell)));
	reader->compares_all = !list_member_ptr(reader->comparisons, NULL);
	if (!reader->compares_all)
		reader->comparisons = NIL;
	return reader;
}

/* Whether the tuple stores its first `count` attributes, none of them NULL. */
static inline bool
starts_without_nulls(HeapTupleHeader tuple, int count)
{
	if (HeapTupleHeaderGetNatts(tuple) < count)
		return false;
	if (tuple->t_infomask & HEAP_HASNULL)
		for (int i = 0; i < count; i += 8)
			if (~tuple->t_bits[i / 8] & ((1 << Min(count - i, 8)) - 1))
				return false;
	return true;
}

/* Leaves the tuple in the slot. */
static inline bool
passes_conditions(PageReader *reader, HeapTuple tuple)
{
	ResetExprContext(reader->filter.context);
	ExecStoreHeapTuple(tuple, reader->slot, false);
	return ExecQual(reader->filter.conditions, reader->filter.context);
}

static void
write_from_slot(PageReader *reader)
{
	Datum values[MAX_COLUMNS];
	bool nulls[MAX_COLUMNS];

	if (!reader->needs_no_projection)
	{
		const TupleTableSlot *row = ExecProject(reader->filter.outputs);

		rows_write(reader->rows, row->tts_values, row->tts_isnull);
		return;
	}
	for (int i = reader->rows->format.upload.column_count; i-- > 0;)
		if (reader->stored[i] != 0)
			values[i] = slot_getattr(reader->slot, reader->stored[i], &nulls[i]);
	rows_write(reader->rows, values, nulls);
}

/* Keeps the tuples that pass, and returns how many. */
static int
compare_plain(const Comparison *comparison, const char **tuples, int count)
{
	const Place a = comparison->operands[0], b = comparison->operands[1];
	FunctionCallInfo call = comparison->call;
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		if (a.length != 0)
			call->args[0].value = fetch_att(tuples[i] + a.offset, true, a.length);
		if (b.length != 0)
			call->args[1].value = fetch_att(tuples[i] + b.offset, true, b.length);
		call->isnull = false;

		bool passes = DatumGetBool(FunctionCallInvoke(call));

		tuples[kept] = tuples[i];
		kept += passes && !call->isnull;
	}
	return kept;
}

static inline Scalar
widen(Place place, bool to_number, const char *tuple)
{
	if (place.type == FLOAT4OID)
		return (Scalar){.number = *(const float *) (tuple + place.offset)};

	int64 integer = place.length == 8	? *(const int64 *) (tuple + place.offset)
					: place.length == 4 ? *(const int32 *) (tuple + place.offset)
										: *(const int16 *) (tuple + place.offset);

	return to_number ? (Scalar){.number = (double) integer} : (Scalar){.integer = integer};
}

/* Of the wide attributes, only a uuid has a fixed length. Its second column has no Place. */
static void
write_plain_attribute(const PageReader *reader, int column, const char **tuples, int count)
{
	const Place place = reader->outputs[column];
	Oid type = reader->rows->format.types[column];
	Writer *writer = &reader->rows->writer;
	int64 *codes = (int64 *) writer->values[column] + writer->rows;

	if (type == UUIDOID)
		for (int i = 0; i < count; i++)
			write_wide_attribute(writer, column, writer->rows + i, type,
								 PointerGetDatum(tuples[i] + place.offset));
	else if (place.length != 0)
		for (int i = 0; i < count; i++)
			codes[i] = narrow_code(type, fetch_att(tuples[i] + place.offset, true, place.length));
}

static void
write_plain(const PageReader *reader, const char **tuples, int count)
{
	const RowFormat *format = &reader->rows->format;
	Writer *writer = &reader->rows->writer;

	if (writer->rows + count >= writer->capacity)
		writer_flush(writer);
	for (int column = own_columns(format); column < format->upload.column_count; column++)
		write_plain_attribute(reader, column, tuples, count);
	for (int column = 0; column < own_columns(format); column++)
	{
		const Place place = reader->outputs[column];
		bool to_number = writer->request.columns[column].type == TYPE_FLOAT64;
		Scalar *values = (Scalar *) writer->values[column] + writer->rows;

		if (place.type == UUIDOID)
			for (int i = 0; i < count; i++)
				((pg_uuid_t *) writer->values[column])[writer->rows + i] =
					*(const pg_uuid_t *) (tuples[i] + place.offset);
		else if (place.length == 8 && to_number == (place.type == FLOAT8OID))
			for (int i = 0; i < count; i++)
				values[i] = *(const Scalar *) (tuples[i] + place.offset);
		else if (place.length != 0)
			for (int i = 0; i < count; i++)
				values[i] = widen(place, to_number, tuples[i]);
	}
	writer->rows += count;
}

/* The page must be pinned. */
static void
read_page(PageReader *reader, Page page, const OffsetNumber *visible, int count)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->filter.context->ecxt_per_tuple_memory);
	const char *plain[MaxHeapTuplesPerPage];
	int plain_count = 0;
	ListCell *cell;

	/* Wide tuples each lie in a cache line of their own, which can all be fetched at once. */
	for (int i = 0; i < count; i++)
		__builtin_prefetch((char *) PageGetItem(page, PageGetItemId(page, visible[i])) +
						   SizeofHeapTupleHeader);
	for (int i = 0; i < count; i++)
	{
		ItemId item = PageGetItemId(page, visible[i]);
		HeapTupleData tuple = {.t_len = ItemIdGetLength(item),
							   .t_data = (HeapTupleHeader) PageGetItem(page, item)};
		bool is_plain = reader->has_plain_tuples &&
						starts_without_nulls(tuple.t_data, reader->plain_attributes);

		if (!(is_plain && reader->compares_all) && !passes_conditions(reader, &tuple))
			continue;
		if (is_plain)
			plain[plain_count++] = (char *) tuple.t_data + tuple.t_data->t_hoff;
		else
			write_from_slot(reader);
	}
	ExecClearTuple(reader->slot);
	foreach (cell, reader->comparisons)
		plain_count = compare_plain(lfirst(cell), plain, plain_count);
	if (plain_count > 0)
		write_plain(reader, plain, plain_count);
	MemoryContextSwitchTo(caller);
	ResetExprContext(reader->filter.context);
}

void
scan_heap_table(const TableScan *scan, ParallelTableScanDesc position, RowWriter *rows)
{
	Relation table = table_open(scan->relid, AccessShareLock);
	PageReader *reader = make_page_reader(table, scan, rows);
	TableScanDesc pages = join_parallel_scan(table, position);
	HeapScanDesc heap = (HeapScanDesc) pages;

	if (!(pages->rs_flags & SO_ALLOW_PAGEMODE))
		elog(ERROR, "the scan of \"%s\" is not in page mode", RelationGetRelationName(table));
	while (heap_getnext(pages, ForwardScanDirection) != NULL)
	{
		Assert(heap->rs_cindex == 0);
		read_page(reader, BufferGetPage(heap->rs_cbuf), heap->rs_vistuples, (int) heap->rs_ntuples);
		heap->rs_cindex = heap->rs_ntuples - 1;
	}
	table_endscan(pages);
	ExecDropSingleTupleTableSlot(reader->slot);
	FreeExprContext(reader->filter.context, true);
	table_close(table, AccessShareLock);
}
