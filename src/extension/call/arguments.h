/*
 * The input rules, one function for each kind of argument.
 *
 * Each takes the name of an argument of the SQL function, checks its value, and passes it to the
 * operator under the same name. So their order does not matter, and a wrong name fails at once.
 */
#ifndef GPUGRAPH_ARGUMENTS_H
#define GPUGRAPH_ARGUMENTS_H

#include "call/call.h"
#include "choices.h"
#include "utils/array.h"

extern NullableDatum argument_value(const Call *call, const char *name);
/* Raises 22004 for NULL. */
extern Datum required_value(const Call *call, const char *name);

/* A NULL relation or array makes the result NULL, unless the argument is optional. */
extern Input *pass_relation(Call *call, const char *name, InputKind kind);
extern Input *pass_optional_relation(Call *call, const char *name, InputKind kind);
/* A graph whose weights the operator always computes with, or lists. */
extern void pass_graph_with_weights(Call *call, const char *name);
/* An array of keys, bigints or times, with one dimension. Returns its length, or -1 for NULL. */
extern int64 pass_list(Call *call, const char *name);
extern int64 pass_optional_list(Call *call, const char *name);
/* Two lists that must be equally long. */
extern void pass_list_pair(Call *call, const char *first, const char *second);
/* As pass_list, for an array that is not itself a SQL argument. */
extern int64 pass_array(Call *call, const char *name, ArrayType *array);

/* These raise 22004 for NULL, and 22023 outside their bounds, which are inclusive. */
extern bool pass_flag(Call *call, const char *name);
extern int64 pass_integer(Call *call, const char *name, int64 least, int64 most);
extern double pass_number(Call *call, const char *name, double least, double most);
/* `choices` is CHOICE_NAMES of a list in choices.h. Letter case is ignored. */
extern void pass_choice(Call *call, const char *name, const char *choices);

/* NULL and -1 both reach the operator as -1. */
extern void pass_limit(Call *call, const char *name);
extern void pass_limits(Call *call, const char *name); /* a list of limits */

extern void pass_optional_integer(Call *call, const char *name);

/* Each passes the argument that it is named for. `graph` is what pass_relation returned. */
extern void pass_direction(Call *call);
extern void pass_random_seed(Call *call);
extern void pass_weighted(Call *call, Input *graph);

#endif
