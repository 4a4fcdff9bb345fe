/*
 * Whatever lies after WHERE, COST or RETURN goes to PostgreSQL's parser. This file finds where such
 * an expression ends, divides a condition at its ANDs, and takes out the subpatterns.
 */
#include "postgres.h"

#include "match/parsing.h"
#include "miscadmin.h"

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

void
reject_clause(const Parser *parser, const char *expected)
{
	int foreign = foreign_clause_at(parser->next);

	if (foreign >= 0)
		refuse(parser, foreign_clauses[foreign].name, foreign_clauses[foreign].hint);
	reject_syntax(parser->query, parser->next, expected);
}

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

const Token *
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

/* The token after the braces of an EXISTS, or `end`. */
static const Token *
after_exists(const Token *exists, const Token *end)
{
	const Token *token = exists + 2;

	for (int depth = 1; token < end && depth > 0; token++)
		depth += bracket_of(token);
	return token;
}

static void
add_subpattern(Parser *parser, const Token *exists, PartKind kind, int owner)
{
	Subpattern *subpattern = palloc(sizeof(Subpattern));

	*subpattern = (Subpattern){exists, kind, owner};
	parser->subpatterns = lappend(parser->subpatterns, subpattern);
}

/*
 * Overwrites an EXISTS { ... } with the parameter $0 and a comment. The text keeps its number of
 * bytes and of characters, and so later errors keep their positions.
 */
static void
hide_subpattern(char *text, const Token *exists, const Token *after)
{
	int end = after[-1].location + 1;

	for (int i = exists->location; i < end; i++)
		if (!IS_HIGHBIT_SET(text[i]))
			text[i] = ' ';
	text[exists->location] = '$';
	text[exists->location + 1] = '0';
	text[exists->location + 2] = text[exists->location + 3] = '-';
	text[end - 1] = '\n';
}

ResTarget *
item_between(Parser *parser, const Token *first, const Token *end, int owner)
{
	char *text = NULL;

	for (const Token *token = first; token < end; token++)
	{
		if (is_at_exists(token))
		{
			const Token *after = after_exists(token, end);

			if (!is_symbol(after - 1, '}'))
				reject_syntax(parser->query, after - (after < end), "\"}\"");
			text = text != NULL ? text : pstrdup(parser->query);
			hide_subpattern(text, token, after);
			add_subpattern(parser, token, PART_TESTED, owner);
			token = after - 1;
		}
		if (is_symbol(token, ')') && is_symbol(token + 1 + is_symbol(token + 1, '<'), '-') &&
			is_symbol(token + 2 + is_symbol(token + 1, '<'), '['))
			reject_feature(parser->query, token->location, "a path as an expression",
						   "Write EXISTS { path }.");
	}
	return parse_sql_between(text != NULL ? text : parser->query, first, end);
}

Node *
expression_between(Parser *parser, const Token *first, const Token *end, int owner)
{
	ResTarget *target = item_between(parser, first, end, owner);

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

/* Returns whether the tokens are just [NOT] EXISTS { ... }, which then needs no expression. */
static bool
take_exists(Parser *parser, const Token *first, const Token *end, int owner)
{
	bool is_negated = is_keyword(first, "not");
	const Token *exists = first + is_negated;

	if (!is_at_exists(exists) || after_exists(exists, end) < end)
		return false;
	add_subpattern(parser, exists, is_negated ? PART_NOT_EXISTS : PART_EXISTS, owner);
	return true;
}

void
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
		if (!take_exists(parser, first, end, owner))
		{
			Condition *condition = palloc(sizeof(Condition));

			*condition = (Condition){expression_between(parser, first, end, owner),
									 text_between(parser->query, first, end), first->location,
									 owner, parser->part};
			parser->pattern->conditions = lappend(parser->pattern->conditions, condition);
		}
		first = end + 1;
	}
}
