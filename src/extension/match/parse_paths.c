/* A recursive descent over one path's brackets and arrows. docs/patterns.md has the grammar. */
#include "postgres.h"

#include "match/parsing.h"
#include "nodes/makefuncs.h"

#define MAX_WRITTEN_ELEMENTS 32
#define MAX_ALTERNATIVES 32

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
														  .parent_part = parser->parent_part,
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

		element->cost = expression_between(parser, first, parser->next, number);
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
	return expression_between(parser, parser->next - 1, parser->next, NO_ELEMENT);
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

/*
 * A subpattern is matched once for each match of the path. That is too late for a condition on each
 * repetition, and for one that decides among which paths a selector chooses.
 */
static void
check_subpatterns(const Parser *parser, const PatternPath *path)
{
	ListCell *cell;

	foreach (cell, parser->subpatterns)
	{
		const Subpattern *each = lfirst(cell);
		int owner = each->owner;

		if (owner >= path->first &&
			(parser->pattern->elements[owner].group != NO_GROUP ||
			 (path->selector != SELECT_ALL && owner != path->first && owner != path->last)))
			reject_feature(parser->query, each->exists->location,
						   "EXISTS under a quantifier, or between the ends of a selector's path",
						   "Put the EXISTS in a view, and use that as the label.");
	}
}

void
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
	check_subpatterns(parser, path);
	parser->pattern->paths = lappend(parser->pattern->paths, path);
}
