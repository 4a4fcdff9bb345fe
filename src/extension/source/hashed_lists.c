/*
 * Rewriting a list so that PostgreSQL can hash it. See hashed_lists.h.
 *
 * A list of another type than the row's is replaced by the values of the row's type that equal one
 * of its members. The row's side stays as it is, so indexes and partition pruning still apply, and
 * no cast can fail. Converting a member only proposes values: the test's own operator decides
 * whether each is equal, so a conversion may round, wrap around or truncate.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "compat.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "source/hashed_lists.h"
#include "source/outer_values.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

/* PostgreSQL does not hash a shorter list. */
#define FEWEST_MEMBERS_HASHED 9
/* No index serves a comparison of binary forms, so only a long list is worth it. */
#define FEWEST_MEMBERS_HASHED_AS_BYTES 100
#define MAX_CANDIDATES 2

/* The types within a family have equality operators between them. */
typedef enum Family
{
	NO_FAMILY,
	INTEGERS,
	FLOATS,
	STRINGS,
	TIMES
} Family;

typedef struct Members
{
	Datum *values;
	bool *nulls;
	int count;
} Members;

static Family
family_of(Oid type)
{
	switch (type)
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
			return INTEGERS;
		case FLOAT4OID:
		case FLOAT8OID:
			return FLOATS;
		case NAMEOID:
		case TEXTOID:
			return STRINGS;
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return TIMES;
		default:
			return NO_FAMILY;
	}
}

/*
 * The local times that may stand for an instant. A time that the clocks skipped is taken at the
 * offset from before the change, so the offset of a day earlier gives a second candidate.
 */
static int
local_times(TimestampTz instant, Timestamp *times)
{
	int count = 0;

	for (int days = 0; days < MAX_CANDIDATES; days++)
	{
		struct pg_tm fields;
		fsec_t fraction;
		int seconds_west;

		if (timestamp2tm(instant - days * USECS_PER_DAY, &seconds_west, &fields, &fraction, NULL,
						 NULL) != 0)
			continue;
		times[count] = instant - seconds_west * USECS_PER_SEC;
		count += IS_VALID_TIMESTAMP(times[count]);
	}
	return count;
}

/* A time that is not midnight gives a date that the operator then finds unequal. */
static DateADT
date_of(Timestamp time)
{
	return TIMESTAMP_IS_NOBEGIN(time) ? DATEVAL_NOBEGIN
		   : TIMESTAMP_IS_NOEND(time) ? DATEVAL_NOEND
									  : (DateADT) (time / USECS_PER_DAY);
}

static int
time_candidates(Datum member, Oid from, Oid to, Datum *candidates)
{
	Timestamp times[MAX_CANDIDATES];
	int count = 1;
	TimeOverflow overflow = NO_TIME_OVERFLOW;

	if (from == DATEOID && to == TIMESTAMPOID)
		times[0] = convert_time(date2timestamp, DatumGetDateADT(member), &overflow);
	else if (from == DATEOID)
		times[0] = convert_time(date2timestamptz, DatumGetDateADT(member), &overflow);
	else if (to == TIMESTAMPTZOID)
		times[0] = convert_time(timestamp2timestamptz, DatumGetTimestamp(member), &overflow);
	else if (from == TIMESTAMPTZOID && !TIMESTAMP_NOT_FINITE(DatumGetTimestampTz(member)))
		count = local_times(DatumGetTimestampTz(member), times);
	else
		times[0] = DatumGetTimestamp(member);
	for (int i = 0; i < count; i++)
		candidates[i] =
			to == DATEOID ? DateADTGetDatum(date_of(times[i])) : TimestampGetDatum(times[i]);
	return count;
}

static Datum
integer_candidate(Datum member, Oid from, Oid to)
{
	int64 value = from == INT2OID	? DatumGetInt16(member)
				  : from == INT4OID ? DatumGetInt32(member)
									: DatumGetInt64(member);

	return to == INT2OID   ? Int16GetDatum((int16) value)
		   : to == INT4OID ? Int32GetDatum((int32) value)
						   : Int64GetDatum(value);
}

/* Proposes every value of type `to` that may equal the member, and returns how many there are. */
static int
find_candidates(Datum member, Oid from, Oid to, Datum *candidates)
{
	if (family_of(to) == TIMES)
		return time_candidates(member, from, to, candidates);
	if (family_of(to) == INTEGERS)
		candidates[0] = integer_candidate(member, from, to);
	else if (family_of(to) == FLOATS)
		candidates[0] = to == FLOAT4OID ? Float4GetDatum((float) DatumGetFloat8(member))
										: Float8GetDatum(DatumGetFloat4(member));
	else
		candidates[0] = DirectFunctionCall1(to == NAMEOID ? text_name : name_text, member);
	return 1;
}

static Members
members_of(ArrayType *list)
{
	Members members;
	int16 length;
	bool by_value;
	char alignment;

	get_typlenbyvalalign(ARR_ELEMTYPE(list), &length, &by_value, &alignment);
	deconstruct_array(list, ARR_ELEMTYPE(list), length, by_value, alignment, &members.values,
					  &members.nulls, &members.count);
	return members;
}

static void
add_member(ArrayBuildState *list, Datum value, bool is_null)
{
	accumArrayResult(list, value, is_null, list->element_type, CurrentMemoryContext);
}

static void
replace_list(ScalarArrayOpExpr *test, ArrayBuildState *list, Oid equality)
{
	Oid type = get_array_type(list->element_type);

	lsecond(test->args) = makeConst(type, -1, get_typcollation(type), -1,
									makeArrayResult(list, CurrentMemoryContext), false, false);
	test->opno = test->useOr ? equality : get_negator(equality);
	test->opfuncid = get_opcode(test->opno);
}

static Oid
equality_of(Oid type)
{
	return lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr;
}

static void
convert_to_row_type(ScalarArrayOpExpr *test, Members members, Oid equality, Oid from, Oid to)
{
	ArrayBuildState *list = initArrayResult(to, CurrentMemoryContext, true);
	FmgrInfo equals;

	fmgr_info(get_opcode(equality), &equals);
	for (int i = 0; i < members.count; i++)
	{
		Datum candidates[MAX_CANDIDATES];

		CHECK_FOR_INTERRUPTS();
		if (members.nulls[i])
		{
			add_member(list, 0, true);
			continue;
		}

		int count = find_candidates(members.values[i], from, to, candidates);

		for (int j = 0; j < count; j++)
			if ((j == 0 || candidates[j] != candidates[0]) &&
				DatumGetBool(FunctionCall2Coll(&equals, test->inputcollid, candidates[j],
											   members.values[i])))
				add_member(list, candidates[j], false);
	}
	if (list->nelems > 0)
	{
		replace_list(test, list, equality_of(to));
		return;
	}
	/* No row can match. One member stays, since a NULL row gives NULL only if there is a member. */
	list = initArrayResult(from, CurrentMemoryContext, true);
	add_member(list, members.values[0], false);
	replace_list(test, list, equality);
}

/* These have no hash function, but two values are equal exactly when their binary forms are. */
static bool
compares_as_bytes(Oid type)
{
	return type == MONEYOID || type == BITOID || type == VARBITOID;
}

static void
convert_to_bytes(ScalarArrayOpExpr *test, Members members, Oid type)
{
	ArrayBuildState *list = initArrayResult(BYTEAOID, CurrentMemoryContext, true);
	Oid send;
	bool is_varlena;

	getTypeBinaryOutputInfo(type, &send, &is_varlena);
	for (int i = 0; i < members.count; i++)
		add_member(list, members.nulls[i] ? 0 : OidFunctionCall1(send, members.values[i]),
				   members.nulls[i]);
	linitial(test->args) = makeFuncExpr(send, BYTEAOID, list_make1(linitial(test->args)),
										InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
	replace_list(test, list, equality_of(BYTEAOID));
}

static void
make_hashable(ScalarArrayOpExpr *test, ArrayType *list)
{
	Oid equality = test->useOr ? test->opno : get_negator(test->opno);
	int count = ArrayGetNItems(ARR_NDIM(list), ARR_DIMS(list));
	Oid row_type, member_type;

	/* An operator that can drive a merge join is an equality. */
	if (count < FEWEST_MEMBERS_HASHED || !OidIsValid(equality) || equality >= FirstNormalObjectId ||
		!op_mergejoinable(equality, exprType(linitial(test->args))))
		return;
	/* Under such a collation, a text that is too long for a name may still equal one. */
	if (OidIsValid(test->inputcollid) && !get_collation_isdeterministic(test->inputcollid))
		return;
	op_input_types(equality, &row_type, &member_type);
	if (row_type != member_type && family_of(row_type) != NO_FAMILY &&
		family_of(row_type) == family_of(member_type))
		convert_to_row_type(test, members_of(list), equality, member_type, row_type);
	else if (row_type == member_type && compares_as_bytes(row_type) &&
			 count >= FEWEST_MEMBERS_HASHED_AS_BYTES)
		convert_to_bytes(test, members_of(list), row_type);
}

static Node *
hash_lists_under(Node *node, void *values)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, hash_lists_under, values, 0);
	node = expression_tree_mutator(node, hash_lists_under, values);
	if (!IsA(node, ScalarArrayOpExpr))
		return node;

	ScalarArrayOpExpr *test = (ScalarArrayOpExpr *) node;
	Node *list = lsecond(test->args);

	if (values != NULL && IsA(list, Param) && ((Param *) list)->paramkind == PARAM_EXTERN)
		list = lsecond(test->args) = bind_outer_values(list, values);
	if (IsA(list, Const) && !((Const *) list)->constisnull)
	{
		make_hashable(test, DatumGetArrayTypeP(((Const *) list)->constvalue));
		convert_saop_to_hashed_saop(node);
	}
	return node;
}

/* A mutator leaves parts of a query shared with the original, and the planner would change them. */
Node *
hash_lists(Node *tree, ParamListInfo values)
{
	return hash_lists_under(copyObjectImpl(tree), values);
}
