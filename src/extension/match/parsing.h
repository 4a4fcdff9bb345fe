/* What the files of the parser share: its state, and the steps over single tokens. */
#ifndef GPUGRAPH_MATCH_PARSING_H
#define GPUGRAPH_MATCH_PARSING_H

#include "match/pattern.h"
#include "match/tokens.h"

/* An EXISTS { ... } that is yet to be parsed, after the paths of the part around it. */
typedef struct Subpattern
{
	const Token *exists;
	PartKind kind;
	int owner; /* as in a Condition */
} Subpattern;

typedef struct Parser
{
	const char *query;
	const Token *next;
	Pattern *pattern;
	int written_elements;
	int group;
	int part, parent_part;
	PartKind part_kind;
	int parts;		   /* so far */
	List *subpatterns; /* of the current part */
} Parser;

static inline void
refuse(const Parser *parser, const char *what, const char *hint)
{
	reject_feature(parser->query, parser->next->location, what, hint);
}

static inline bool
take_symbol(Parser *parser, char symbol)
{
	return is_symbol(parser->next, symbol) && parser->next++ != NULL;
}

static inline bool
take_keyword(Parser *parser, const char *word)
{
	return is_keyword(parser->next, word) && parser->next++ != NULL;
}

static inline void
expect_symbol(Parser *parser, char symbol)
{
	if (!take_symbol(parser, symbol))
		reject_syntax(parser->query, parser->next, psprintf("\"%c\"", symbol));
}

/* parse_expressions.c */

/* Raises the error for an unexpected token, which may begin an unsupported clause. */
extern void reject_clause(const Parser *parser, const char *expected);
/* Moves past an expression, and returns its first token. */
extern const Token *skip_expression(Parser *parser, bool is_in_edge);
/* These two add each EXISTS among the tokens to the parser's subpatterns. */
extern ResTarget *item_between(Parser *parser, const Token *first, const Token *end, int owner);
extern Node *expression_between(Parser *parser, const Token *first, const Token *end, int owner);
/* Adds the conditions of a WHERE, if one comes next. `owner` is as in a Condition. */
extern void parse_where(Parser *parser, int owner, bool is_in_edge);

/* parse_paths.c */

extern void parse_path(Parser *parser);

#endif
