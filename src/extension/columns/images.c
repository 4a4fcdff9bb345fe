/* Any value of variable length can be taken for a bytea. Any other is first put in an array. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "columns/images.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#define ENCODING "base64"

/* CASE WHEN value IS NOT NULL THEN ARRAY[value] END */
static Expr *
in_array(Expr *value)
{
	Oid type = exprType((Node *) value), collation = exprCollation((Node *) value);
	ArrayExpr *array = makeNode(ArrayExpr);
	NullTest *test = makeNode(NullTest);
	CaseWhen *when = makeNode(CaseWhen);
	CaseExpr *choice = makeNode(CaseExpr);

	array->array_typeid = choice->casetype = get_array_type(type);
	array->array_collid = choice->casecollid = collation;
	array->element_typeid = type;
	array->elements = list_make1(value);
	test->arg = copyObject(value);
	test->nulltesttype = IS_NOT_NULL;
	when->expr = (Expr *) test;
	when->result = (Expr *) array;
	choice->args = list_make1(when);
	choice->defresult = (Expr *) makeNullConst(choice->casetype, -1, collation);
	array->location = test->location = when->location = choice->location = -1;
	return (Expr *) choice;
}

Expr *
image_of(Expr *value)
{
	Expr *whole = get_typlen(exprType((Node *) value)) == -1 ? value : in_array(value);
	List *arguments = list_make2(
		makeRelabelType(whole, BYTEAOID, -1, InvalidOid, COERCE_IMPLICIT_CAST),
		makeConst(TEXTOID, -1, InvalidOid, -1, CStringGetTextDatum(ENCODING), false, false));

	return (Expr *) makeFuncExpr(F_ENCODE, TEXTOID, arguments, InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

Datum
value_of_image(const text *image, TypeLayout layout)
{
	Datum whole =
		DirectFunctionCall2(binary_decode, PointerGetDatum(image), CStringGetTextDatum(ENCODING));
	int first = 1;
	bool is_null;

	if (layout.length == -1)
		return whole;
	return array_get_element(whole, 1, &first, -1, layout.length, layout.by_value, layout.alignment,
							 &is_null);
}
