/* How a SQL function that runs an engine operator is declared in C. */
#ifndef GPUGRAPH_FUNCTION_H
#define GPUGRAPH_FUNCTION_H

#include "call/arguments.h"
#include "call/result.h"

/* A call as the planner sees it. plan/estimates.h defines it. */
struct PlannedCall;

typedef struct SqlFunction
{
	const char *name; /* also its operator's */
	PGFunction entry;
	void (*pass_arguments)(Call *call);

	/*
	 * The result columns, such as "hop, node", by which its rows ascend with NULLs last. Plans rely
	 * on it. Where several orders hold at once, semicolons part them: "node; idx".
	 */
	const char *order;
	/* In the same notation, the sets of columns whose values no two rows share. */
	const char *unique;
	/*
	 * A boolean argument that voids `order` and `unique`, unless it is the constant false. The rows
	 * then have no order to rely on, and only these columns are unique.
	 */
	struct
	{
		const char *flag;
		const char *unique;
	} unless;
	/* For the planner: about `factor` rows for each row or element of this argument. */
	struct
	{
		const char *argument;
		double factor;
		bool counts_nodes; /* for each of the relation's nodes or keys instead */
	} rows;
	/* In place of `rows`, where they depend on several arguments. */
	double (*estimate)(const struct PlannedCall *call);

	/* In place of `pass_arguments`, for a function that returns records. See stream.h. */
	const struct StreamMethods *stream;

	struct SqlFunction *next;
} SqlFunction;

/* For SQL_FUNCTION: one row for each node of the argument `graph`, ascending. */
#define ONE_ROW_PER_NODE .order = "node", .unique = "node", .rows = {"graph", 1, true}

/*
 * SQL_FUNCTION(name, .order = ..., .rows = ...)(Call *call) { pass_...(call, "graph"); ... }
 *
 * defines the C symbol gpugraph_<name>. Declared in SQL as returning a set, it returns the
 * operator's columns as rows; otherwise it returns each column as an array.
 */
#define SQL_FUNCTION(function, ...) \
	PG_FUNCTION_INFO_V1(gpugraph_##function); \
	static void function##_arguments(Call *call); \
	static SqlFunction function##_declaration = {.name = #function, \
												 .entry = gpugraph_##function, \
												 .pass_arguments = function##_arguments, \
												 __VA_ARGS__}; \
	__attribute__((constructor)) static void function##_register(void) \
	{ \
		function_register(&function##_declaration); \
	} \
	Datum gpugraph_##function(PG_FUNCTION_ARGS) \
	{ \
		return function_call(&function##_declaration, fcinfo); \
	} \
	static void function##_arguments

extern void function_register(SqlFunction *function);
extern Datum function_call(const SqlFunction *function, FunctionCallInfo fcinfo);

/* NULL if SQL_FUNCTION did not declare the function, or SECURITY DEFINER or SET wraps it. */
extern const SqlFunction *function_by_oid(Oid funcid);

/* A call's result columns. A function that returns a single value has one column. */
extern TupleDesc function_columns(Node *call_expression);

/* What a query adds to a call's own arguments, such as the conditions that the engine tests. */
typedef struct ExtraArguments
{
	/* Returns the numbers of the result columns that the added arguments use. */
	List *(*pass)(const void *state, Call *call);
	const void *state;
} ExtraArguments;

/*
 * Checks the arguments and runs the operator, for the result columns of these numbers; NIL means
 * none. `extra` may be NULL. Delete the call's memory when done.
 */
extern Call *function_run(const SqlFunction *function, FunctionCallInfo fcinfo, List *numbers,
						  const ExtraArguments *extra, MemoryContext parent);

#endif
