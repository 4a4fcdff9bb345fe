/*
 * A recursive descent over the brackets and arrows. docs/patterns.md has the grammar. Whatever lies
 * after WHERE, COST or RETURN goes to PostgreSQL's parser, once its end has been found.
 */
#include "postgres.h"

#include "match/parser.h"
#include "match/tokens.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/scansup.h"

#define MAX_WRITTEN_ELEMENTS 32
#define MAX_ALTERNATIVES 32
#define MAX_ITEMS 1600

typedef struct Parser
{
	const char *query;
	const Token *next;
	Pattern *pattern;
	int written_elements;
	int group;
	int part;
	PartKind part_kind;
	int parts; /* so far */
} Parser;

static void parse_part(Parser *parser, PartKind kind);

/* The clauses of GQL and Cypher that may follow a MATCH or a RETURN, with a hint for each. */
static const struct
{
	const char *word;
	const char *name;
	const char *hint;
} foreign_clauses[] = {{"optional", "OPTIONAL in this place",
						"Write OPTIONAL MATCH between the MATCH and the RETURN."},
					   {"match", "a second MATCH", "Separate the paths with commas."},
					   {"order", "ORDER BY", "Put it in the query around the call."},
					   {"limit", "LIMIT", "Put it in the query around the call."},
					   {"skip", "SKIP", "Put OFFSET in the query around the call."},
					   {"offset", "OFFSET", "Put it in the query around the call."},
					   {"group", "GROUP BY", "The items that are not aggregates are the groups."},
					   {"union", "UNION", "Put it between two calls."},
					   {"with", "WITH", "Use a subquery or LATERAL around the call."},
					   {"let", "LET", "Use a subquery or LATERAL around the call."},
					   {"filter", "FILTER", "Use WHERE."},
					   {"unwind", "UNWIND", "Use unnest in the query around the call."},
					   {"call", "CALL", NULL},
					   {"use", "USE", "A label is a relation, and may name its schema."},
					   {"create", "CREATE", "Change the tables with SQL."},
					   {"insert", "INSERT", "Change the tables with SQL."},
					   {"merge", "MERGE", "Change the tables with SQL."},
					   {"set", "SET", "Change the tables with SQL."},
					   {"remove", "REMOVE", "Change the tables with SQL."},
					   {"delete", "DELETE", "Change the tables with SQL."},
					   {"detach", "DELETE", "Change the tables with SQL."}};

static int
foreign_clause_at(const Token *token)
{
	for (int i = 0; i < lengthof(foreign_clauses); i++)
		if (is_keyword(token, foreign_clauses[i].word))
			return i;
	return -1;
}

static void
refuse(const Parser *parser, const char *what, const char *hint)
{
	reject_feature(parser->query, parser->next->location, what, hint);
}

static bool
take_symbol(Parser *parser, char symbol)
{
	return is_symbol(parser->next, symbol) && parser->next++ != NULL;
}

static bool
take_keyword(Parser *parser, const char *word)
{
	return is_keyword(parser->next, word) && parser->next++ != NULL;
}

static void
expect_symbol(Parser *parser, char symbol)
{
	if (!take_symbol(parser, symbol))
		reject_syntax(parser->query, parser->next, psprintf("\"%c\"", symbol));
}

static void
reject_clause(const Parser *parser, const char *expected)
{
	int foreign = foreign_clause_at(parser->next);

	if (foreign >= 0)
		refuse(parser, foreign_clauses[foreign].name, foreign_clauses[foreign].hint);
	reject_syntax(parser->query, parser->next, expected);
}

static char *
take_word(Parser *parser, const char *expected)
{
	if (parser->next->kind != TOKEN_WORD)
		reject_syntax(parser->query, parser->next, expected);
	return pstrdup(parser->next++->word);
}

/* In an expression, SQL would take a variable such as `user` for something else. */
static char *
take_variable(Parser *parser)
{
	if (parser->next->is_reserved)
		reject_syntax(parser->query, parser->next, "a name, in double quotes if SQL reserves it");
	return take_word(parser, "a name");
}

/* Expressions */

/* Whether a word that could begin a clause is a name here, or a part of SQL's own syntax. */
static bool
continues_expression(const Token *token)
{
	const Token *before = token - 1;

	return is_symbol(token + 1, '.') || is_keyword(before, "as") || is_keyword(before, "within") ||
		   (before->kind == TOKEN_SYMBOL && bracket_of(before) == 0 && !is_symbol(before, '*')) ||
		   (is_keyword(token, "with") && is_keyword(token + 1, "time")) ||
		   (is_keyword(token, "filter") && is_symbol(token + 1, '('));
}

static bool
ends_expression(const Token *token, bool is_in_edge)
{
	if (is_symbol(token, ',') || is_symbol(token, ';') || bracket_of(token) < 0)
		return true;
	return (is_in_edge ? is_keyword(token, "cost")
					   : is_keyword(token, "return") || foreign_clause_at(token) >= 0) &&
		   !continues_expression(token);
}

/* Moves past an expression, and returns its first token. */
static const Token *
skip_expression(Parser *parser, bool is_in_edge)
{
	const Token *first = parser->next;

	for (int depth = 0; parser->next->kind != TOKEN_END; parser->next++)
	{
		const Token *token = parser->next;

		if (depth == 0 && ends_expression(token, is_in_edge))
			break;
		depth += bracket_of(token);
	}
	return first;
}

static bool
is_at_exists(const Token *token)
{
	return is_keyword(token, "exists") && is_symbol(token + 1, '{');
}

static ResTarget *
item_between(const Parser *parser, const Token *first, const Token *end)
{
	for (const Token *token = first; token < end; token++)
	{
		if (is_at_exists(token))
			reject_feature(parser->query, token->location, "EXISTS in this place",
						   "Put it in the WHERE of the first MATCH, joined to the rest by AND.");
		if (is_symbol(token, ')') && is_symbol(token + 1 + is_symbol(token + 1, '<'), '-') &&
			is_symbol(token + 2 + is_symbol(token + 1, '<'), '['))
			reject_feature(parser->query, token->location, "a path as an expression",
						   "Write EXISTS { path }.");
	}
	return parse_sql_between(parser->query, first, end);
}

static Node *
expression_between(const Parser *parser, const Token *first, const Token *end)
{
	ResTarget *target = item_between(parser, first, end);

	if (target->name != NULL)
		reject_syntax(parser->query, end - 1, "an operator, or the end of the expression");
	return target->val;
}

/* The ANDs at the top of a condition, which has none if an OR is above them. */
static List *
top_level_ands(const Token *token, const Token *end)
{
	List *ands = NIL;
	bool is_in_between = false;

	for (int depth = 0; token < end; token++)
	{
		if (is_symbol(token - 1, '.') && token->kind == TOKEN_WORD)
			continue;
		depth += bracket_of(token) + is_keyword(token, "case") - is_keyword(token, "end");
		if (depth != 0)
			continue;
		if (is_keyword(token, "or"))
			return NIL;
		if (is_keyword(token, "and") && !is_in_between)
			ands = lappend(ands, (void *) token);
		is_in_between =
			is_keyword(token, "between") || (is_in_between && !is_keyword(token, "and"));
	}
	return ands;
}

/* Returns whether the tokens are [NOT] EXISTS { ... }, which becomes a part of the pattern. */
static bool
parse_exists(Parser *parser, const Token *first, const Token *end)
{
	bool is_negated = is_keyword(first, "not");

	if (parser->part != 0 || !is_at_exists(first + is_negated))
		return false;

	const Token *closing = first + is_negated + 1;

	for (int depth = 0; closing < end && (depth += bracket_of(closing)) > 0;)
		closing++;
	if (closing + 1 < end)
		return false;
	parser->next = first + is_negated + 2;
	take_keyword(parser, "match");
	parse_part(parser, is_negated ? PART_NOT_EXISTS : PART_EXISTS);
	expect_symbol(parser, '}');
	return true;
}

static void
parse_where(Parser *parser, int owner, bool is_in_edge)
{
	if (!take_keyword(parser, "where"))
		return;

	const Token *first = skip_expression(parser, is_in_edge), *after = parser->next;
	ListCell *cell;

	foreach (cell, lappend(top_level_ands(first, after), (void *) after))
	{
		const Token *end = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (owner != NO_ELEMENT || !parse_exists(parser, first, end))
		{
			Condition *condition = palloc(sizeof(Condition));

			*condition = (Condition){expression_between(parser, first, end),
									 text_between(parser->query, first, end), first->location,
									 owner, parser->part};
			parser->pattern->conditions = lappend(parser->pattern->conditions, condition);
		}
		first = end + 1;
	}
	parser->next = after;
}

/* Elements */

static Element *
add_element(Parser *parser, bool is_edge, bool is_written)
{
	Pattern *pattern = parser->pattern;

	parser->written_elements += is_written;
	if (parser->written_elements > MAX_WRITTEN_ELEMENTS ||
		pattern->element_count == MAX_PATTERN_ELEMENTS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the pattern has more than %d nodes and edges", MAX_WRITTEN_ELEMENTS),
				errposition_in(parser->query, parser->next->location));
	pattern->elements[pattern->element_count] = (Element){.is_edge = is_edge,
														  .location = parser->next->location,
														  .path = list_length(pattern->paths),
														  .part = parser->part,
														  .part_kind = parser->part_kind,
														  .group = parser->group};
	return &pattern->elements[pattern->element_count++];
}

static void
parse_label(Parser *parser, Element *element)
{
	ElementLabel *label = palloc0(sizeof(ElementLabel));
	int location = parser->next->location;

	if (is_symbol(parser->next, '!') || is_symbol(parser->next, '%') ||
		is_symbol(parser->next, '('))
		refuse(parser, "a label expression", "Name the relations, as in :a|b, or use a view.");
	if (list_length(element->labels) == MAX_ALTERNATIVES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("an edge has more than %d labels", MAX_ALTERNATIVES),
				errposition_in(parser->query, location));
	label->name = makeRangeVar(NULL, take_word(parser, "the name of a relation"), location);
	if (take_symbol(parser, '.'))
	{
		label->name->schemaname = label->name->relname;
		label->name->relname = take_word(parser, "the name of a relation");
	}
	element->labels = lappend(element->labels, label);
}

/* What lies between an element's brackets. */
static void
parse_body(Parser *parser, Element *element)
{
	int number = (int) (element - parser->pattern->elements);

	if (parser->next->kind == TOKEN_WORD && !is_keyword(parser->next, "where") &&
		!is_keyword(parser->next, "is"))
		element->name = take_variable(parser);
	if (take_symbol(parser, ':') || take_keyword(parser, "is"))
		parse_label(parser, element);
	else if (element->is_edge)
		refuse(parser, "an edge without a label", "Name its relation, as in -[:transfers]->.");
	while (element->is_edge && take_symbol(parser, '|'))
	{
		take_symbol(parser, ':');
		parse_label(parser, element);
	}
	if (is_symbol(parser->next, '|') || is_symbol(parser->next, '&') ||
		is_symbol(parser->next, ':'))
		refuse(parser, "this combination of labels", "Use a view that combines the relations.");
	if (is_symbol(parser->next, '*') && element->is_edge)
		refuse(parser, "Cypher's *", "Put a quantifier after the edge, as in -[:knows]->{1,3}.");
	if (is_symbol(parser->next, '{'))
		refuse(parser, "a map of properties",
			   "Write a condition, as in (a:people WHERE a.name = $1).");
	parse_where(parser, number, element->is_edge);
	if (element->is_edge && take_keyword(parser, "cost"))
	{
		const Token *first = skip_expression(parser, false);

		element->cost = expression_between(parser, first, parser->next);
	}
}

/* To SQL, Cypher's --> and -- begin a comment, which would silently drop the rest of the line. */
static void
refuse_arrow_as_comment(const Parser *parser)
{
	const char *after = parser->query + parser->next[-1].location + 1;

	while (*after == ' ' || *after == '\t')
		after++;
	if (strncmp(after, "-->", 3) == 0 || strncmp(after, "--(", 3) == 0 ||
		strncmp(after, "<--", 3) == 0)
		reject_feature(parser->query, (int) (after - parser->query), "an edge without a label",
					   "Name its relation, as in -[:transfers]->.");
}

static bool
is_at_group(const Parser *parser)
{
	return is_symbol(parser->next, '(') &&
		   (is_symbol(parser->next + 1, '(') || is_symbol(parser->next + 1, '-') ||
			is_symbol(parser->next + 1, '<'));
}

static bool
is_at_edge(const Parser *parser)
{
	return is_symbol(parser->next, '-') || is_symbol(parser->next, '<') ||
		   is_symbol(parser->next, '~');
}

/* Beside a group, a node may be left out. */
static void
parse_node(Parser *parser, bool is_optional)
{
	Element *node = add_element(parser, false, true);

	if (is_at_group(parser) ? parser->group == NO_GROUP
							: is_optional && !is_symbol(parser->next, '('))
		return;
	if (is_at_group(parser))
		refuse(parser, "a group within a group", NULL);
	if (!take_symbol(parser, '('))
		reject_syntax(parser->query, parser->next, "a node, such as (a)");
	parse_body(parser, node);
	expect_symbol(parser, ')');
	refuse_arrow_as_comment(parser);
}

static void
parse_edge(Parser *parser)
{
	Element *edge = add_element(parser, true, true);
	bool points_left = take_symbol(parser, '<');

	if (is_symbol(parser->next, '~'))
		refuse(parser, "an undirected edge", "Write -[:relation]- to take each edge both ways.");
	expect_symbol(parser, '-');
	if (!take_symbol(parser, '['))
		refuse(parser, "an edge without a label", "Name its relation, as in -[:transfers]->.");
	parse_body(parser, edge);
	expect_symbol(parser, ']');
	expect_symbol(parser, '-');
	edge->direction = take_symbol(parser, '>') == points_left ? POINTS_EITHER_WAY
					  : points_left							  ? POINTS_LEFT
															  : POINTS_RIGHT;
}

/* Links */

static bool
is_quantifier(const Token *token)
{
	return is_symbol(token, '{') || is_symbol(token, '*') || is_symbol(token, '+') ||
		   is_symbol(token, '?');
}

static bool
edge_is_quantified(const Token *token)
{
	while (token->kind == TOKEN_SYMBOL && bracket_of(token) == 0)
		token++;
	for (int depth = 0; token->kind != TOKEN_END && (depth += bracket_of(token)) > 0;)
		token++;
	return is_symbol(token + 1, '-') && is_quantifier(token + 2 + is_symbol(token + 2, '>'));
}

static int32
take_bound(Parser *parser, int32 otherwise)
{
	if (parser->next->kind == TOKEN_PARAMETER)
		refuse(parser, "a parameter in a quantifier", "Put the number into the text, with format.");
	return parser->next->kind == TOKEN_INTEGER ? parser->next++->number : otherwise;
}

static void
parse_quantifier(Parser *parser, Link *link)
{
	link->location = parser->next->location;
	link->most = UNBOUNDED;
	if (is_symbol(parser->next, '?'))
		refuse(parser, "the quantifier ?", "Write {0,1}.");
	if (take_symbol(parser, '*') || take_symbol(parser, '+'))
	{
		link->least = is_symbol(parser->next - 1, '+');
		return;
	}
	if (!take_symbol(parser, '{'))
		reject_syntax(parser->query, parser->next, "a quantifier, such as {1,3}");
	link->least = take_bound(parser, -1);
	link->most = take_symbol(parser, ',') ? take_bound(parser, UNBOUNDED) : link->least;
	if (link->most < 0)
		reject_syntax(parser->query, parser->next, "a number of repetitions");
	link->least = Max(link->least, 0);
	expect_symbol(parser, '}');
	if (link->least > link->most)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("a quantifier's lower bound, %d, is above its upper bound", link->least),
				errposition_in(parser->query, link->location));
}

static void
parse_group(Parser *parser)
{
	int first = parser->pattern->element_count;

	expect_symbol(parser, '(');
	parse_node(parser, false);
	do
	{
		if (!is_at_edge(parser))
			reject_syntax(parser->query, parser->next, "an edge, such as -[:transfers]->");
		parse_edge(parser);
		if (is_quantifier(parser->next))
			refuse(parser, "a quantifier within a group", NULL);
		parse_node(parser, false);
	} while (is_at_edge(parser));
	if (is_at_group(parser))
		refuse(parser, "a group within a group", NULL);
	parse_where(parser, first, false);
	expect_symbol(parser, ')');
}

static void
parse_link(Parser *parser, PatternPath *path)
{
	Pattern *pattern = parser->pattern;
	Link *link = palloc(sizeof(Link));
	bool is_group = is_at_group(parser);

	*link =
		(Link){pattern->element_count - 1, 0, is_group || edge_is_quantified(parser->next), 1, 1};
	parser->group = link->repeats ? list_length(pattern->links) : NO_GROUP;
	if (is_group)
		parse_group(parser);
	else if (link->repeats)
	{
		add_element(parser, false, false);
		parse_edge(parser);
		add_element(parser, false, false);
	}
	else
		parse_edge(parser);
	if (link->repeats)
		parse_quantifier(parser, link);
	if (link->most == UNBOUNDED && path->mode == MODE_WALK && path->selector == SELECT_ALL)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("an unbounded quantifier needs a path mode or a selector"),
				errhint("Give it an upper bound, or begin the path with ANY SHORTEST, TRAIL or "
						"ACYCLIC. For the nodes within reach, ANY will do."),
				errposition_in(parser->query, link->location));
	parser->group = NO_GROUP;
	link->last = pattern->element_count;
	parse_node(parser, is_group);
	pattern->links = lappend(pattern->links, link);
}

/* Paths */

static Node *
take_path_count(Parser *parser)
{
	if (parser->next->kind != TOKEN_INTEGER && parser->next->kind != TOKEN_PARAMETER)
		return NULL;
	parser->next++;
	return expression_between(parser, parser->next - 1, parser->next);
}

/* Any path will do for ANY, and the shortest is the quickest to find. */
static void
parse_selector(Parser *parser, PatternPath *path)
{
	if (take_keyword(parser, "all"))
	{
		if (is_keyword(parser->next, "cheapest"))
			refuse(parser, "ALL CHEAPEST", "Use CHEAPEST with a number of paths.");
		path->selector = take_keyword(parser, "shortest") ? SELECT_ALL_SHORTEST : SELECT_ALL;
	}
	else if (take_keyword(parser, "any"))
	{
		path->selector = take_keyword(parser, "cheapest") ? SELECT_CHEAPEST : SELECT_SHORTEST;
		if (path->selector == SELECT_SHORTEST && !take_keyword(parser, "shortest"))
			path->k = take_path_count(parser);
	}
	else if (take_keyword(parser, "shortest") || take_keyword(parser, "cheapest"))
	{
		path->selector =
			is_keyword(parser->next - 1, "shortest") ? SELECT_SHORTEST : SELECT_CHEAPEST;
		path->k = take_path_count(parser);
		if (path->k == NULL)
			reject_syntax(parser->query, parser->next, "the number of paths, or a parameter");
	}
}

static void
parse_path(Parser *parser)
{
	static const char *const modes[] = {"walk", "trail", "acyclic", "simple"};
	PatternPath *path = palloc0(sizeof(PatternPath));

	path->location = parser->next->location;
	if (parser->next->kind == TOKEN_WORD && is_symbol(parser->next + 1, '='))
	{
		path->name = take_variable(parser);
		parser->next++;
	}
	if (is_keyword(parser->next, "shortestpath") || is_keyword(parser->next, "allshortestpaths"))
		refuse(parser, "Cypher's shortestPath",
			   "Begin the path with ANY SHORTEST or ALL SHORTEST.");
	parse_selector(parser, path);
	for (PathMode mode = MODE_WALK; mode <= MODE_SIMPLE; mode++)
		if (take_keyword(parser, modes[mode]))
		{
			path->mode = mode;
			break;
		}
	if (!take_keyword(parser, "path"))
		take_keyword(parser, "paths");
	if (is_keyword(parser->next, "group") || is_keyword(parser->next, "groups"))
		refuse(parser, "a selector with GROUPS", "For one group, use ALL SHORTEST.");

	path->first = parser->pattern->element_count;
	parse_node(parser, false);
	while (is_at_edge(parser) || is_at_group(parser))
		parse_link(parser, path);
	path->last = parser->pattern->element_count - 1;
	parser->pattern->paths = lappend(parser->pattern->paths, path);
}

static void
parse_part(Parser *parser, PartKind kind)
{
	parser->part = parser->parts++;
	parser->part_kind = kind;
	do
		parse_path(parser);
	while (take_symbol(parser, ','));
	parse_where(parser, NO_ELEMENT, false);
	parser->part = 0;
}

static void
parse_return(Parser *parser)
{
	Pattern *pattern = parser->pattern;

	if (!take_keyword(parser, "return"))
		reject_clause(parser, "an edge, WHERE or RETURN");
	pattern->is_distinct = take_keyword(parser, "distinct");
	if (is_symbol(parser->next, '*'))
		refuse(parser, "RETURN *", "List the items.");
	do
	{
		const Token *first = skip_expression(parser, false);

		CHECK_FOR_INTERRUPTS();
		if (list_length(pattern->items) == MAX_ITEMS)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("the pattern returns more than %d items", MAX_ITEMS),
					errposition_in(parser->query, first->location));
		pattern->items = lappend(pattern->items, item_between(parser, first, parser->next));
	} while (take_symbol(parser, ','));
	take_symbol(parser, ';');
	if (parser->next->kind != TOKEN_END)
		reject_clause(parser, "a comma, or the end of the pattern");
}

/* A match in some other string only keeps the analyzed pattern from being reused. */
static bool
has_clock_literal(const char *query, const Token *token)
{
	for (; token->kind != TOKEN_END; token++)
	{
		char *text = token->kind == TOKEN_OTHER ? text_between(query, token, token + 1) : "";

		if (mentions_clock(text))
			return true;
	}
	return false;
}

bool
mentions_clock(const char *literal)
{
	const char *folded = downcase_identifier(literal, (int) strlen(literal), false, false);

	for (const char *now = folded; (now = strstr(now, "now")) != NULL; now++)
		if ((now == folded || !isalpha((unsigned char) now[-1])) &&
			!isalpha((unsigned char) now[3]))
			return true;
	return strstr(folded, "today") != NULL || strstr(folded, "tomorrow") != NULL ||
		   strstr(folded, "yesterday") != NULL;
}

Pattern *
parse_pattern(const char *query)
{
	Parser parser = {query, tokens_of(query), palloc0(sizeof(Pattern)), .group = NO_GROUP};
	Pattern *pattern = parser.pattern;
	ListCell *cell;

	pattern->query = query;
	pattern->has_clock_literal = has_clock_literal(query, parser.next);
	if (!take_keyword(&parser, "match"))
		reject_clause(&parser, "MATCH");
	parse_part(&parser, PART_MATCH);
	while (is_keyword(parser.next, "optional") && is_keyword(parser.next + 1, "match"))
	{
		parser.next += 2;
		parse_part(&parser, PART_OPTIONAL);
	}
	parse_return(&parser);
	foreach (cell, pattern->paths)
		if (((PatternPath *) lfirst(cell))->selector != SELECT_ALL &&
			list_length(pattern->paths) > 1)
			reject_feature(query, ((PatternPath *) lfirst(cell))->location,
						   "a selector beside other paths", "Join two calls, or use LATERAL.");
	return pattern;
}
