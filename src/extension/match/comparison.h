/* Recognizing a comparison in a pattern's conditions. */
#ifndef GPUGRAPH_MATCH_COMPARISON_H
#define GPUGRAPH_MATCH_COMPARISON_H

#include "source/device_condition.h"

static inline bool
is_comparison(const Node *node)
{
	return (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, ScalarArrayOpExpr)) &&
		   list_length(arguments_of_comparison(node)) == 2;
}

static inline Oid
operator_of(const Node *comparison)
{
	return IsA(comparison, ScalarArrayOpExpr) ? ((const ScalarArrayOpExpr *) comparison)->opno
											  : ((const OpExpr *) comparison)->opno;
}

static inline bool
is_equality(Orders orders)
{
	return orders == ORDER_EQUAL || orders == (ORDER_LESS | ORDER_GREATER);
}

#endif
