/*
 * A comparison with known values becomes the ranges of codes that pass it.
 *
 * SQL's conditions are true, false or NULL, and the engine's are true or false. So each part is
 * compiled for the rows where it has one wanted truth value: NOT wants its operand false, and a row
 * for which the operand is NULL then passes neither way.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_enum.h"
#include "chunks.h"
#include "columns/attributes.h"
#include "compat.h"
#include "conditions.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "source/condition_program.h"
#include "source/device_condition.h"
#include "source/outer_values.h"
#include "utils/array.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

/* palloc aligns to 8 bytes, which PostgreSQL's int128 allows for. */
typedef struct Range
{
	Code low;
	Code high;
} Range;

/* A test of one attribute, or an AND or OR of other terms. */
typedef struct Term
{
	ConditionStep step;
	List *parts;

	int column;
	int words;
	bool accepts_null;
	int count;
	int capacity;
	Range *ranges;
} Term;

typedef struct Compiler
{
	ParamListInfo values;
	const char *obstacle;
} Compiler;

/* The values that an attribute is compared with. A scalar counts as a list of one. */
typedef struct Operands
{
	Oid type;
	Datum *values;
	bool *nulls;
	int count;
} Operands;

static Term *
combination(ConditionStep step)
{
	Term *term = palloc0(sizeof(Term));

	term->step = step;
	return term;
}

static Term *
constant(bool passes)
{
	return combination(passes ? CONDITION_AND : CONDITION_OR);
}

static Code
highest_code(const Term *test)
{
	return test->words == 1 ? PG_INT64_MAX : (Code) (~(uint128) 0 >> 1);
}

static Code
lowest_code(const Term *test)
{
	return -highest_code(test) - 1;
}

static void
add_range(Term *test, Code low, Code high)
{
	if (test->count == test->capacity)
	{
		test->capacity = Max(4, 2 * test->capacity);
		test->ranges = test->ranges == NULL
						   ? palloc(test->capacity * sizeof(Range))
						   : repalloc(test->ranges, test->capacity * sizeof(Range));
	}
	test->ranges[test->count++] = (Range){low, high};
}

static int
compare_ranges(const void *a, const void *b)
{
	return (((const Range *) a)->low > ((const Range *) b)->low) -
		   (((const Range *) a)->low < ((const Range *) b)->low);
}

/* Makes the ranges ascend, and joins those that overlap or touch. */
static void
tidy_ranges(Term *test)
{
	int last = 0;

	if (test->count == 0)
		return;
	qsort(test->ranges, test->count, sizeof(Range), compare_ranges);
	for (int i = 1; i < test->count; i++)
	{
		Range next = test->ranges[i];

		if (next.low <= test->ranges[last].high || next.low - 1 == test->ranges[last].high)
			test->ranges[last].high = Max(test->ranges[last].high, next.high);
		else
			test->ranges[++last] = next;
	}
	test->count = last + 1;
}

/* Replaces tidy ranges by the gaps around them. */
static void
invert_ranges(Term *test)
{
	const Term before = *test;
	Code next = lowest_code(test);

	test->count = test->capacity = 0;
	test->ranges = NULL;
	for (int i = 0; i < before.count; i++)
	{
		if (before.ranges[i].low > next)
			add_range(test, next, before.ranges[i].low - 1);
		if (before.ranges[i].high == highest_code(test))
			return;
		next = before.ranges[i].high + 1;
	}
	add_range(test, next, highest_code(test));
}

static void
add_codes_around(Term *test, Code code, Orders orders)
{
	if ((orders & ORDER_LESS) && code > lowest_code(test))
		add_range(test, lowest_code(test), code - 1);
	if (orders & ORDER_EQUAL)
		add_range(test, code, code);
	if ((orders & ORDER_GREATER) && code < highest_code(test))
		add_range(test, code + 1, highest_code(test));
}

/* Converts the value as its operator would, where the attribute has another type. */
static Code
code_of_value(Compiler *compiler, Datum value, Oid type, Oid attribute_type)
{
	TimeOverflow overflow = NO_TIME_OVERFLOW;

	if (type == NAMEOID || type == BPCHAROID)
		value = DirectFunctionCall1(type == NAMEOID ? name_text : rtrim1, value);
	else if (type == DATEOID && attribute_type == TIMESTAMPOID)
		value = TimestampGetDatum(convert_time(date2timestamp, DatumGetDateADT(value), &overflow));
	else if (type == DATEOID && attribute_type == TIMESTAMPTZOID)
		value =
			TimestampTzGetDatum(convert_time(date2timestamptz, DatumGetDateADT(value), &overflow));
	else if (type == TIMESTAMPOID && attribute_type == TIMESTAMPTZOID)
		value = TimestampTzGetDatum(
			convert_time(timestamp2timestamptz, DatumGetTimestamp(value), &overflow));

	/* Integers of all widths have the same codes, and so do floats, so those are not converted. */
	bool is_number = type == INT2OID || type == INT4OID || type == INT8OID || type == FLOAT4OID ||
					 type == FLOAT8OID;
	Code code = attribute_code(is_number ? type : attribute_type, value);

	if (has_overflowed(overflow))
		compiler->obstacle = "a time is beyond the range of the type that it is compared with";
	else if (!code_is_exact(attribute_type, code))
		compiler->obstacle = "a value has more digits or bytes than the device can order";
	return code;
}

/*
 * Copies of the type's rows in pg_enum. Labels are never dropped, so the latest snapshot sees the
 * label of every row of any snapshot.
 */
static List *
labels_of_enum(Oid type)
{
	Relation catalog = table_open(EnumRelationId, AccessShareLock);
	Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
	List *labels = NIL;
	ScanKeyData key;

	ScanKeyInit(&key, Anum_pg_enum_enumtypid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(type));

	SysScanDesc scan = systable_beginscan(catalog, EnumTypIdLabelIndexId, true, latest, 1, &key);

	for (HeapTuple row; (row = systable_getnext(scan)) != NULL;)
		labels = lappend(labels, GETSTRUCT(heap_copytuple(row)));
	systable_endscan(scan);
	UnregisterSnapshot(latest);
	table_close(catalog, AccessShareLock);
	return labels;
}

static float4
position_of_label(List *labels, Oid label)
{
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	foreach (cell, labels)
		if (((Form_pg_enum) lfirst(cell))->oid == label)
			return ((Form_pg_enum) lfirst(cell))->enumsortorder;
	elog(ERROR, "enum label %u is missing from its type", label);
}

/*
 * An enum's codes are OIDs, which have no order. So each label that passes is a range. The order
 * comes from the same scan as the labels do: enum_cmp uses caches, and would fail on a new label
 * whose transaction has committed but has not yet sent its invalidations.
 */
static void
add_labels_around(Term *test, Operands operands, Orders orders)
{
	List *labels = labels_of_enum(operands.type);
	float4 *positions = palloc(operands.count * sizeof(float4));
	int count = 0;
	ListCell *cell;

	for (int i = 0; i < operands.count; i++)
		if (!operands.nulls[i])
			positions[count++] = position_of_label(labels, DatumGetObjectId(operands.values[i]));
	foreach (cell, labels)
	{
		Form_pg_enum label = lfirst(cell);
		Orders found = 0;

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < count; i++)
			found |= label->enumsortorder < positions[i]   ? ORDER_LESS
					 : label->enumsortorder > positions[i] ? ORDER_GREATER
														   : ORDER_EQUAL;
		if (found & orders)
			add_range(test, label->oid, label->oid);
	}
}

static Operands
operands_of(Const *value, bool is_list, Oid operator_type)
{
	Operands operands = {value->consttype, &value->constvalue, &value->constisnull, 1};

	/* A NULL array gives NULL for every row, as one NULL member does. */
	if (is_list && value->constisnull)
		operands.type = get_base_element_type(value->consttype);
	else if (is_list)
	{
		ArrayType *list = DatumGetArrayTypeP(value->constvalue);
		int16 length;
		bool by_value;
		char alignment;

		operands.type = ARR_ELEMTYPE(list);
		get_typlenbyvalalign(operands.type, &length, &by_value, &alignment);
		deconstruct_array(list, operands.type, length, by_value, alignment, &operands.values,
						  &operands.nulls, &operands.count);
	}
	operands.type = operator_type == ANYENUMOID ? getBaseType(operands.type) : operator_type;
	return operands;
}

/*
 * One true comparison decides ANY, and one false comparison decides ALL. For the other rows the
 * result is the opposite, unless a member of the list is NULL.
 */
static Term *
compile_comparison(Compiler *compiler, Node *comparison, bool wanted)
{
	bool is_list = IsA(comparison, ScalarArrayOpExpr);
	Oid opno = is_list ? ((ScalarArrayOpExpr *) comparison)->opno : ((OpExpr *) comparison)->opno;
	bool decisive = !is_list || ((ScalarArrayOpExpr *) comparison)->useOr;
	Orders orders = decisive ? orders_of_operator(opno) : orders_of_operator(opno) ^ ORDER_ANY;
	const Var *attribute = linitial_node(Var, arguments_of_comparison(comparison));
	Node *value = bind_outer_values(lsecond(arguments_of_comparison(comparison)), compiler->values);
	Term *test = combination(CONDITION_TEST);
	Oid row_type, value_type;
	bool has_null = false;

	op_input_types(opno, &row_type, &value_type);

	Operands operands = operands_of(castNode(Const, value), is_list, value_type);
	bool needs_labels =
		value_type == ANYENUMOID && orders != ORDER_EQUAL && orders != (ORDER_ANY ^ ORDER_EQUAL);

	test->column = attribute->varattno - 1;
	test->words = attribute_words(attribute->vartype);
	for (int i = 0; i < operands.count; i++)
	{
		has_null |= operands.nulls[i];
		if (!operands.nulls[i] && !needs_labels)
			add_codes_around(
				test,
				code_of_value(compiler, operands.values[i], operands.type, attribute->vartype),
				orders);
	}
	if (needs_labels)
		add_labels_around(test, operands, orders);
	tidy_ranges(test);

	/* The operator of IS DISTINCT FROM is =, and two NULLs count as equal. */
	if (IsA(comparison, DistinctExpr))
	{
		if (wanted)
			invert_ranges(test);
		test->accepts_null = wanted != has_null;
	}
	else if (wanted != decisive)
	{
		if (has_null)
			return constant(false);
		invert_ranges(test);
		test->accepts_null = operands.count == 0;
	}
	return test;
}

/* Makes one test of two on the same attribute. An intersection is the gaps of a union of gaps. */
static void
absorb_test(Term *test, Term *other, ConditionStep step)
{
	if (step == CONDITION_AND)
	{
		invert_ranges(test);
		invert_ranges(other);
	}
	for (int i = 0; i < other->count; i++)
		add_range(test, other->ranges[i].low, other->ranges[i].high);
	tidy_ranges(test);
	if (step == CONDITION_AND)
		invert_ranges(test);
	test->accepts_null = step == CONDITION_AND ? test->accepts_null && other->accepts_null
											   : test->accepts_null || other->accepts_null;
}

/* Adds a part to an AND or an OR. Returns false if the part is a constant that decides it. */
static bool
add_part(Term *whole, Term *part)
{
	ListCell *cell;

	if (part->step == whole->step)
	{
		foreach (cell, part->parts)
			add_part(whole, lfirst(cell));
		return true;
	}
	if (part->step != CONDITION_TEST && part->parts == NIL)
		return false;
	foreach (cell, whole->parts)
	{
		Term *other = lfirst(cell);

		if (part->step == CONDITION_TEST && other->step == CONDITION_TEST &&
			part->column == other->column)
		{
			absorb_test(other, part, whole->step);
			return true;
		}
	}
	whole->parts = lappend(whole->parts, part);
	return true;
}

/* The term passes the rows for which the condition has the wanted truth value. */
static Term *
compile(Compiler *compiler, Node *condition, bool wanted)
{
	ListCell *cell;

	check_stack_depth();
	if (IsA(condition, Param))
	{
		const Const *value = (Const *) bind_outer_values(condition, compiler->values);

		return constant(!value->constisnull && DatumGetBool(value->constvalue) == wanted);
	}
	if (!IsA(condition, BoolExpr))
		return compile_comparison(compiler, condition, wanted);

	const BoolExpr *logic = (BoolExpr *) condition;

	if (logic->boolop == NOT_EXPR)
		return compile(compiler, linitial(logic->args), !wanted);

	Term *whole = combination((logic->boolop == AND_EXPR) == wanted ? CONDITION_AND : CONDITION_OR);

	foreach (cell, logic->args)
		if (!add_part(whole, compile(compiler, lfirst(cell), wanted)))
			return constant(whole->step == CONDITION_OR);
	return list_length(whole->parts) == 1 ? linitial(whole->parts) : whole;
}

static void
write_word(StringInfo program, int64 word)
{
	appendBinaryStringInfoNT(program, (const char *) &word, sizeof word);
}

static void
write_code(StringInfo program, Code code, int words)
{
	write_word(program, words == 1 ? (int64) code : high_word(code));
	if (words == 2)
		write_word(program, low_word(code));
}

/* Returns how many levels of AND and OR the term has. */
static int
write_term(StringInfo program, const Term *term)
{
	int depth = 0;
	ListCell *cell;

	foreach (cell, term->parts)
	{
		int below = write_term(program, lfirst(cell));

		depth = Max(depth, below);
	}
	write_word(program, term->step);
	if (term->step != CONDITION_TEST)
	{
		write_word(program, list_length(term->parts));
		return depth + 1;
	}
	write_word(program, term->column);
	write_word(program, term->words);
	write_word(program, term->accepts_null);
	write_word(program, term->count);
	for (int i = 0; i < term->count; i++)
	{
		write_code(program, term->ranges[i].low, term->words);
		write_code(program, term->ranges[i].high, term->words);
	}
	return 0;
}

const char *
write_condition_program(Node *condition, ParamListInfo values, StringInfo program)
{
	Compiler compiler = {values};

	if (write_term(program, compile(&compiler, condition, true)) > MAX_CONDITION_DEPTH)
		return "its AND and OR are nested too deeply";
	/* The program travels in the buffer, where each word is followed by room for a NULL flag. */
	if ((size_t) program->len > BUFFER_BYTES * 3 / 4)
		return "its lists are too long";
	return compiler.obstacle;
}
