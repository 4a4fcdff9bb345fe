/*
 * How one copy serves every value of a condition, as both the extension and the engine see it.
 *
 * A view that compares its rows with outer values is split into a shared query, which lacks those
 * comparisons, and a condition. The shared query returns the row's side of each comparison as an
 * attribute. On each call the engine tests the attributes, and gives the operator exactly the input
 * that build_<kind> would make of the rows that pass.
 *
 * The rows of a shared query are the kind's own columns, followed by the attributes. An attribute
 * is one nullable TYPE_INT64 column, or two adjacent ones with the high word first, of which both
 * or neither are NULL. Words compare as signed integers. Only the extension knows what they encode.
 *
 * build_shared(rows, kind, attributes)
 * merge_shared(base, rows, removed, kind, attributes)
 *     Make a shared copy, which is published, found and merged as any other. `kind` is a choice,
 *     as input_kind_name spells it, and `attributes` is the number of attribute columns. The
 *     operation's key_type and key_columns are those of build_<kind>. Neither raises an error that
 *     depends on which rows go together, such as for a key that two tenants both have. But the
 *     features in a copy all have one shape. If they differ, the upload or the merge fails with
 *     2202E, and the extension must read the caller's rows alone.
 *
 * filter(base, condition)
 *     Returns a light object that any operator takes wherever it takes that kind of input. The
 *     caller must keep `base` pinned for as long as that object is. Errors of the rows that pass,
 *     such as a repeated key, are raised by the call that uses the object.
 *
 * `condition` is a column of int64 that holds a program in postfix order, which leaves one result.
 * There is no NOT: the extension moves it into the tests, and so applies SQL's rules for NULL.
 */
#ifndef GPUGRAPH_CONDITIONS_H
#define GPUGRAPH_CONDITIONS_H

typedef enum ConditionStep
{
	/*
	 * Followed by: column, words, accepts_null, count, and then `count` ranges. `column` counts the
	 * attribute columns from 0, and `words` is 1 or 2. A range is a low and a high value of `words`
	 * words each, and includes both. Ranges ascend and do not overlap. The result is true for a row
	 * whose attribute lies in one of them, and is accepts_null for a row whose attribute is NULL.
	 */
	CONDITION_TEST = 1,
	/* Each is followed by n, and combines the last n results. AND of none is true, and OR false. */
	CONDITION_AND,
	CONDITION_OR
} ConditionStep;

/* The most levels of AND and OR that may lie within each other. */
#define MAX_CONDITION_DEPTH 32

#endif
