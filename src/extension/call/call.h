/*
 * One call of an engine operator: its arguments are gathered, its relations become objects in the
 * engine, and it runs. Relations are read only after all arguments have passed their checks.
 */
#ifndef GPUGRAPH_CALL_H
#define GPUGRAPH_CALL_H

#include "input/input.h"

/* The rows of a column argument, laid out as in a chunk. */
typedef struct Elements
{
	const char *values;
	const char *nulls; /* a byte a row, 1 for NULL; NULL if there is none */
	const char *words; /* of text keys, whose values are their lengths in words */
} Elements;

/* What an Argument refers to in this process. */
typedef struct Attachment
{
	Elements elements;
	Input *input;
} Attachment;

typedef struct Call
{
	FunctionCallInfo fcinfo; /* valid until the call has run */
	char **names;			 /* of the SQL arguments */
	const KeyType *keys;
	Oid role;
	MemoryContext memory; /* deleting it ends the call and frees what the engine holds */
	bool is_null;		  /* a NULL relation or array: there is no result */
	bool is_random;		  /* it has no seed, so the same call again would give other rows */

	Operation operation;
	Argument *arguments;
	Attachment *attachments; /* one for each argument */
	uint32 capacity;		 /* of `arguments` and `attachments` */
	List *inputs;

	Lease *lease;
	Device device;
	Reply reply;
} Call;

/* The names of a SQL function's arguments, with the input arguments first. */
extern char **argument_names(Oid function);
/* The position of a name, which must be among the first `count`. */
extern int argument_position(char *const *names, int count, const char *name);

/* Makes the call's memory as a child of `parent`. */
extern Call *call_create(const char *operator_name, FunctionCallInfo fcinfo, MemoryContext parent);

/*
 * These add an argument that the operator finds by this name; arguments.h does so for those that
 * come straight from SQL. A name may be used again, for a list. Elements must outlast call_run.
 */
extern Argument *call_add(Call *call, const char *name, ArgumentKind kind);
extern void call_add_integer(Call *call, const char *name, int64 value);
extern void call_add_column(Call *call, const char *name, ColumnInfo column, Elements elements);
extern Input *call_add_relation(Call *call, const char *name, Oid relid, Wanted wanted);

extern void call_run(Call *call);

/* For a call that has run: whether the role, and the rows that it would see, are still the same. */
extern bool call_is_current(const Call *call);
/* For a call that has run: whether a second one with the same arguments must give the same rows. */
extern bool call_is_repeatable(const Call *call);

#endif
