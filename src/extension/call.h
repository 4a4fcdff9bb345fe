/*
 * One call of an engine operator.
 *
 * A SQL function passes its arguments in the order that the operator reads them. Each pass_
 * function takes the number of a SQL argument and applies that kind's input rules. Relations are
 * read only after all arguments have passed.
 */
#ifndef GPUGRAPH_CALL_H
#define GPUGRAPH_CALL_H

#include "input.h"
#include "utils/array.h"

/* Array elements as PostgreSQL stores them: a NULL has a clear bit, and takes no room. */
typedef struct Elements
{
	const char *data;
	const bits8 *present; /* NULL if all are; only for scalars of 8 bytes */
} Elements;

typedef struct Call
{
	FunctionCallInfo fcinfo; /* valid until the call has run */
	MemoryContext memory;	 /* deleting it ends the call and frees what the engine holds */
	bool is_null;			 /* a NULL relation or array: there is no result */
	Request request;
	Elements elements[MAX_ARGUMENTS];
	Input inputs[MAX_ARGUMENTS]; /* by position; relid is InvalidOid for other arguments */

	Lease *lease;
	Device device;
	Reply reply;
} Call;

/* Makes the call's memory as a child of `parent`. */
extern Call *call_create(const char *operator_name, FunctionCallInfo fcinfo, MemoryContext parent);
extern void call_run(Call *call);

/* A NULL relation or array makes the result NULL, unless the argument is optional. */
extern void pass_relation(Call *call, int number, InputKind kind);
extern void pass_optional_relation(Call *call, int number, InputKind kind);
/* A one-dimensional bigint[]. Returns its length, or -1 if it is NULL. */
extern int64 pass_list(Call *call, int number);
extern int64 pass_optional_list(Call *call, int number);
/* Two lists, this argument and the next, that must be equally long. */
extern void pass_list_pair(Call *call, int number);

/* These raise 22004 for NULL, and 22023 outside their bounds, which are inclusive. */
extern void pass_flag(Call *call, int number);
extern void pass_integer(Call *call, int number, int64 least, int64 most);
extern void pass_number(Call *call, int number, double least, double most);
/* `choices` are separated by ", ". The operator gets the one chosen, in lower case. */
extern void pass_choice(Call *call, int number, const char *choices);
extern void pass_direction(Call *call, int number);

/* NULL and -1 both reach the operator as -1. */
extern void pass_limit(Call *call, int number);
extern void pass_optional_integer(Call *call, int number);

/* For arguments that a function works out itself. The elements must outlast call_run. */
extern void pass_value(Call *call, ArgumentKind kind, Scalar value);
extern void pass_column(Call *call, ColumnInfo column, Elements elements);

/* For messages. */
extern const char *argument_name(const Call *call, int number);

#endif
