/* The clauses of a pattern: its parts and its items. parsing.h has the rest of the parser. */
#include "postgres.h"

#include "match/parser.h"
#include "match/parsing.h"
#include "miscadmin.h"
#include "parser/scansup.h"

#define MAX_ITEMS 1600

static void parse_part(Parser *parser, PartKind kind, int parent);

static void
parse_subpatterns(Parser *parser, int parent)
{
	const Token *after = parser->next;
	Pattern *pattern = parser->pattern;
	List *subpatterns = parser->subpatterns;
	ListCell *cell;

	parser->subpatterns = NIL;
	foreach (cell, subpatterns)
	{
		const Subpattern *each = lfirst(cell);
		TestedPart *tested = palloc(sizeof(TestedPart));

		*tested = (TestedPart){each->exists->location, list_length(pattern->paths)};
		if (each->kind == PART_TESTED)
			pattern->tested_parts = lappend(pattern->tested_parts, tested);
		parser->next = each->exists + 2;
		take_keyword(parser, "match");
		parse_part(parser, each->kind, parent);
		expect_symbol(parser, '}');
	}
	parser->next = after;
}

static void
parse_part(Parser *parser, PartKind kind, int parent)
{
	Pattern *pattern = parser->pattern;
	int part = parser->parts++, first = pattern->element_count;

	parser->part = part;
	parser->part_kind = kind;
	parser->parent_part = parent;
	do
		parse_path(parser);
	while (take_symbol(parser, ','));
	parse_where(parser, NO_ELEMENT, false);

	int end = pattern->element_count;

	parse_subpatterns(parser, part);
	for (int i = first; i < end; i++)
		pattern->elements[i].last_seen_in =
			kind == PART_MATCH || kind == PART_OPTIONAL ? AFTER_PARTS : parser->parts - 1;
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
		pattern->items =
			lappend(pattern->items, item_between(parser, first, parser->next, NO_ELEMENT));
	} while (take_symbol(parser, ','));
	take_symbol(parser, ';');
	if (parser->next->kind != TOKEN_END)
		reject_clause(parser, "a comma, or the end of the pattern");
}

/* A string that is no time may have such a word too, which only prevents the pattern's reuse. */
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

	pattern->query = query;
	pattern->has_clock_literal = has_clock_literal(query, parser.next);
	if (!take_keyword(&parser, "match"))
		reject_clause(&parser, "MATCH");
	parse_part(&parser, PART_MATCH, 0);
	while (is_keyword(parser.next, "optional") && is_keyword(parser.next + 1, "match"))
	{
		parser.next += 2;
		parse_part(&parser, PART_OPTIONAL, 0);
	}
	parse_return(&parser);
	parse_subpatterns(&parser, 0);
	return pattern;
}
