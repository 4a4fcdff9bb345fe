/* A pattern's text as tokens, and errors that point into it. */
#ifndef GPUGRAPH_TOKENS_H
#define GPUGRAPH_TOKENS_H

#include "nodes/parsenodes.h"

typedef enum TokenKind
{
	TOKEN_WORD,
	TOKEN_INTEGER,
	TOKEN_PARAMETER,
	TOKEN_SYMBOL, /* one character, so an arrow is two tokens */
	TOKEN_OTHER,
	TOKEN_END
} TokenKind;

typedef struct Token
{
	TokenKind kind;
	int location;	  /* in bytes */
	const char *word; /* folded to lower case unless it was quoted */
	bool is_quoted;
	bool is_reserved; /* SQL would not take it as a column's name */
	int number;		  /* of an integer or a parameter, or a symbol's character */
} Token;

/* The last tokens are TOKEN_END, enough of them to look a few tokens ahead anywhere. */
extern Token *tokens_of(const char *query);

static inline bool
is_symbol(const Token *token, char symbol)
{
	return token->kind == TOKEN_SYMBOL && token->number == symbol;
}

static inline bool
is_keyword(const Token *token, const char *word)
{
	return token->kind == TOKEN_WORD && !token->is_quoted && strcmp(token->word, word) == 0;
}

/* 1 for an opening bracket of any kind, -1 for a closing one, and otherwise 0. */
extern int bracket_of(const Token *token);

/* The query from one token up to another, without the space at its end. */
extern char *text_between(const char *query, const Token *first, const Token *end);

/* Parses that text as one SQL expression, perhaps with a name. Its locations are in the query. */
extern ResTarget *parse_sql_between(const char *query, const Token *first, const Token *end);

/*
 * Until the callback is popped from error_context_stack, the position of an error is shown in the
 * query and not in the statement that made the call.
 */
extern void push_query_context(ErrorContextCallback *callback, const char *query);

/* For ereport. */
extern int errposition_in(const char *query, int location);

extern void reject_syntax(const char *query, const Token *token,
						  const char *expected) pg_attribute_cold;
/* Raises 0A000. `what` is the subject of "is not supported in a pattern". `hint` may be NULL. */
extern void reject_feature(const char *query, int location, const char *what,
						   const char *hint) pg_attribute_cold;

#endif
