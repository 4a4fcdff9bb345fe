/*
 * The conditions that the device can test. One is kept as an expression of these nodes alone:
 *
 * - AND, OR and NOT;
 * - a boolean outer value;
 * - a comparison: an OpExpr, DistinctExpr or ScalarArrayOpExpr with a built-in btree operator. Its
 *   first argument is an attribute, and its second an outer value or a constant.
 *
 * An attribute is an expression of the row, of a type that columns/attributes.h lists. That may not
 * be the type that the operator takes, so these expressions are not for the executor.
 */
#ifndef GPUGRAPH_DEVICE_CONDITION_H
#define GPUGRAPH_DEVICE_CONDITION_H

#include "nodes/primnodes.h"

/* The orders of an attribute and a value that make an operator true, as bits. */
typedef enum Orders
{
	ORDER_LESS = 1,
	ORDER_EQUAL = 2,
	ORDER_GREATER = 4,
	ORDER_ANY = 7
} Orders;

/* 0 unless the operator is built in, and is one of =, <>, <, <=, > and >=. */
extern Orders orders_of_operator(Oid opno);

/* Returns a SQL condition in that form, or returns NULL and sets why it has none. */
extern Node *as_device_condition(Node *condition, const char **obstacle);

/* The comparison of an integer attribute with a constant. */
extern Node *attribute_equals(Node *attribute, int32 constant);

/* The attribute and the value of a comparison. */
extern List *arguments_of_comparison(const Node *comparison);

/* The comparisons in a device condition or a list of them. The caller may change them in place. */
extern List *comparisons_in(Node *condition);

/* The numbers of the outer values that an expression or a query uses. */
extern Bitmapset *outer_values_in(Node *tree);

#endif
