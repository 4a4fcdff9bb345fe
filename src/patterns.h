/*
 * A pattern as the extension sends it to the operator `match`, and the rows that come back.
 *
 * match(label..., keys..., condition, most_rows)
 *     Each `label` is an input of the kind "label" (cuda/graph/properties.h), and each `keys` a
 * list of keys without NULLs. `condition` is a column of int64 that holds the pattern, as below.
 * The operator may stop once it has `most_rows` rows.
 *
 * The pattern says what is to be matched, and the engine chooses how. Each node and each edge that
 * is written is an element of its own, so a variable that occurs twice is two elements and a
 * condition that their keys are equal. A path's elements are numbered from left to right. Its links
 * join its outer nodes: either by one edge, or by a group that repeats. A group's elements begin
 * and end with a node, so a quantified edge has two that no one wrote.
 *
 * An element's properties are numbered as slots, one for each word. Each of its labels says which
 * of the input's property columns each slot is. In this notation, {x} is a count and then that
 * many of x.
 *
 *     pattern    {element} {path} {condition} {field} RowKind {grouping}
 *     element    is_edge  key_type or PatternDirection  is_unique  cost_slot  slots
 *                {input  column for each slot}
 *     path       part  PartKind  parent  PathMode  PathSelector  k  {link}
 *     link       group_edges  least  most         (0 edges: one edge that does not repeat)
 *     condition  owner  precedes_selector  clause
 *     operand    element  is_previous  slot       (KEY_SLOT: a node's key)
 *     field      FieldKind  element  slot  words
 *     grouping   {field's number} {aggregate} {ranking}
 *     aggregate  AggregateKind  field's number  ValueKind       (NO_FIELD: count(*))
 *     ranking    aggregate's number  is_descending  nulls_come_first  rows
 *
 * Paths come in parts. Part 0 is the MATCH's own. Each other part lies within its parent, which is
 * the part before it or one around that, and is matched for each match of what comes before it.
 * Only part 0 has optional parts within it. A condition belongs to the latest part that it
 * mentions, where CLAUSE_EXISTS mentions the parent of its part. A part has no match if its
 * conditions mention an optional part that has none.
 *
 * A selector chooses among the matches of its path alone, under those conditions that precede it.
 * They mention nothing outside the path.
 *
 * A condition that mentions an element of a group, or whose owner is one, must hold for each
 * repetition. It mentions only one group. For the first repetition, each test of a previous element
 * counts as true. As in conditions.h there is no NOT, and a clause is true or false.
 *
 * With ROWS_DISTINCT, rows whose fields come from the same nodes and edges may be sent only once.
 * A search without a selector sends them only once if every mode is MODE_WALK, or if the fields are
 * the keys of the path's two ends.
 *
 * The result is one column of int64. Its first word is a MatchMethod and its second the element at
 * which the engine began. The rows follow each other, and each is its fields in order. The field
 * of an element in a group is the number of repetitions, and then a value for each. That of an
 * optional element begins with whether it is bound, and ends there if it is not. With ROWS_COUNTED,
 * a row begins with how many matches it stands for, where INT64_MAX means at least that many.
 *
 * A pattern with ROWS_COUNTED may have one grouping, by which the engine may finish the aggregates
 * itself. It then answers METHOD_TOTALS, with a row for each group: the grouping's fields, and then
 * each aggregate. That is the number of values that are not NULL, as above. Unless the aggregate is
 * a count, TOTAL_WORDS follow:
 *
 *     VALUES_FLOAT                   the bits of a double
 *     min or max of VALUES_INTEGER   the integer
 *     otherwise                      three words of an integer, the lowest first; then its scale
 *
 * The scale is DECIMALS_PER_UNIT * u + d. The integer counts units of 10^-u, and d decimals are
 * shown.
 *
 * For avg, that is the sum. With a ranking, the engine may leave out any group that comes after at
 * least `rows` others in the order of that aggregate.
 */
#ifndef GPUGRAPH_PATTERNS_H
#define GPUGRAPH_PATTERNS_H

/* Includes the nodes that no one wrote. */
#define MAX_PATTERN_ELEMENTS 64
#define MAX_CLAUSE_DEPTH 128
#define UNBOUNDED INT32_MAX
#define NO_ELEMENT (-1)
#define NO_SLOT (-1)
#define KEY_SLOT (-1)
#define NO_FIELD (-1)
#define RESULT_HEADER_WORDS 2
#define TOTAL_WORDS 4
#define DECIMALS_PER_UNIT 256

typedef enum PatternDirection
{
	POINTS_RIGHT,
	POINTS_LEFT,
	POINTS_EITHER_WAY
} PatternDirection;

typedef enum PathMode
{
	MODE_WALK,
	MODE_TRAIL,
	MODE_ACYCLIC,
	MODE_SIMPLE
} PathMode;

/* The last two keep k paths. */
typedef enum PathSelector
{
	SELECT_ALL,
	SELECT_ALL_SHORTEST,
	SELECT_SHORTEST,
	SELECT_CHEAPEST
} PathSelector;

typedef enum PartKind
{
	PART_MATCH,
	PART_EXISTS,
	PART_NOT_EXISTS,
	PART_OPTIONAL,
	PART_TESTED /* it keeps each match as it is, and clauses and fields may ask whether it exists */
} PartKind;

typedef enum RowKind
{
	ROWS_ALL,
	ROWS_DISTINCT,
	ROWS_COUNTED
} RowKind;

typedef enum ClauseKind
{
	/* Each is followed by {clause}. */
	CLAUSE_AND,
	CLAUSE_OR,
	/* element, is_previous, and a program of conditions.h that is one step. A column is a slot. */
	CLAUSE_RANGES,
	/* element, is_previous, the number of a list of keys, is_negated */
	CLAUSE_KEYS,
	/* element, input: the input has the node's key. */
	CLAUSE_PRESENT,
	/*
	 * operand, operand, words, the outcomes of comparisons.h that pass, whether it passes if one
	 * is NULL, whether it passes if both are, is_numeric, {oid}. Two numerics with the same odd
	 * code cannot be compared. The OIDs are an enum's labels in their order, if that order matters.
	 */
	CLAUSE_COMPARE,
	/* the first element of a tested part, is_negated */
	CLAUSE_EXISTS
} ClauseKind;

typedef enum FieldKind
{
	FIELD_KEY,	 /* a bigint; a uuid's two words; or {word} of text, padded with zeros */
	FIELD_WORDS, /* whether it is NULL, and then the words */
	FIELD_TEXT,	 /* {word}, or -1 for NULL */
	FIELD_COUNT, /* no value, so that only a group's repetitions are sent */
	FIELD_EXISTS /* of a tested part's first element: whether the part has a match */
} FieldKind;

/* Code relies on this order: the counts, then those that need a sum, then the extremes. */
typedef enum AggregateKind
{
	AGGREGATE_COUNT,
	AGGREGATE_COUNT_DISTINCT,
	AGGREGATE_SUM,
	AGGREGATE_AVG,
	AGGREGATE_MIN,
	AGGREGATE_MAX
} AggregateKind;

/* What an aggregated field's word is. */
typedef enum ValueKind
{
	VALUES_OPAQUE,	/* they are only counted */
	VALUES_INTEGER, /* for min and max, also a bigint key */
	VALUES_FLOAT,
	VALUES_NUMERIC /* as FIELD_TEXT */
} ValueKind;

typedef enum MatchMethod
{
	METHOD_LISTING,
	METHOD_SEARCH,
	METHOD_FOLDING, /* a listing that merges partial matches */
	METHOD_JOIN,
	METHOD_TOTALS /* a join that has finished the aggregates */
} MatchMethod;

#endif
