/*
 * How the work of a pattern is divided. PostgreSQL computes each element's properties as it reads
 * the label, and the values that they are compared with on each call. The engine tests clauses on
 * those, and returns fields. What remains is computed from the fields, row by row.
 *
 * A plan does not depend on the parameters' values, so a session reuses it.
 */
#ifndef GPUGRAPH_MATCH_PLAN_H
#define GPUGRAPH_MATCH_PLAN_H

#include "match/pattern.h"

/* The order is that of a label's columns. */
typedef enum PropertyForm
{
	FORM_BITS, /* a float8 as it is */
	FORM_TEXT,
	FORM_IMAGE, /* as in columns/images.h */
	FORM_CODE	/* as in columns/attributes.h */
} PropertyForm;

/* An expression of one element, which the engine holds for each row of the element's labels. */
typedef struct Property
{
	Node *expression;
	PropertyForm form;
	Oid type; /* as it is uploaded */
	int slot;
	int words;
	List *uses; /* each is a list of Guard */
} Property;

typedef struct Operand
{
	int element;
	bool is_previous;
	int slot;
} Operand;

#define NO_VALUE (-1)
/* A clause that is a boolean value. It reaches the engine as an empty AND or OR. */
#define CLAUSE_VALUE ((ClauseKind) (CLAUSE_EXISTS + 1))

/* See src/patterns.h. `value` is a position in the plan's values. */
typedef struct Clause
{
	ClauseKind kind;
	List *parts;
	Operand left, right;
	Node *ranges; /* a device condition whose Params are the plan's values */
	int value;	  /* a key or a list of keys, a boolean, or an enum's labels */
	bool is_negated;
	List *key_columns; /* of CLAUSE_PRESENT: the key must be in one of these */
	int words;
	int outcomes;
	bool if_one_null, if_both_null, is_numeric;
} Clause;

/* See guards.h. */
typedef struct Guard
{
	Node *test; /* never gives NULL */
	Bitmapset *variables;
	/* A guard without variables holds if its clause passes, or under OR if its clause does not. */
	const Clause *clause;
	bool must_pass;
} Guard;

/* An expression without variables. It is NULL in a call in which its guard does not hold. */
typedef struct CallValue
{
	Node *expression; /* planned only if it has no guard, since planning computes constants */
	const Guard *guard;
} CallValue;

typedef struct EngineCondition
{
	Clause *clause;
	int owner;
	const char *text; /* NULL for one that no one wrote */
	bool precedes_selector;
} EngineCondition;

typedef struct ResultField
{
	FieldKind kind;
	int element;
	const Property *property; /* NULL for a key or a count */
	Node *expression;		  /* NULL for a count */
} ResultField;

/* As in src/patterns.h. */
typedef struct EngineAggregate
{
	AggregateKind kind;
	int field;
	ValueKind values;
	Oid type; /* of the result */
} EngineAggregate;

typedef struct MatchPlan
{
	const Pattern *pattern;
	List *properties[MAX_PATTERN_ELEMENTS];
	List *cost_guards[MAX_PATTERN_ELEMENTS];
	int cost_slots[MAX_PATTERN_ELEMENTS];
	List *values;						/* of CallValue */
	int k_values[MAX_PATTERN_ELEMENTS]; /* by path */
	List *conditions;
	List *fields;

	/*
	 * In these, a Var is a column of a row that has each of the pattern's Derived, and then each
	 * field. `arguments` has a list for each Derived: an expression, or the numbers of its fields.
	 */
	List *filter;
	List *filter_texts;
	List *items;
	List *arguments;

	/*
	 * With aggregates over the matches, `items` are those that the rows are grouped by, and then
	 * each aggregate's argument. In these, a Var is a column of a row with the aggregates in place
	 * of those.
	 */
	List *grouped_items;
	/* If the engine may finish the aggregates: the numbers of the groups' fields, and those. */
	List *group_fields;
	List *engine_aggregates;

	RowKind rows;
	bool search_is_distinct; /* if it then searches, the items of no two rows are equal */
	bool properties_have_parameters;
	bool is_mutable, is_volatile, is_parallel_unsafe;
} MatchPlan;

#endif
