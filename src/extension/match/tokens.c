/*
 * PostgreSQL's own lexer finds the tokens, so strings, comments and names are exactly SQL's. It
 * joins symbols such as ->* into operators, and those are taken apart again.
 */
#include "postgres.h"

#include "common/keywords.h"
#include "compat.h"
#include "match/tokens.h"
#include "mb/pg_wchar.h"
#include "parser/parser.h"
#include "parser/scanner.h"
#include "parser/scansup.h"

#define MAX_QUERY_BYTES 65536
#define MAX_NESTING 32
#define END_TOKENS 4

/* parser/scanner.h promises this numbering to every grammar that uses the lexer. */
enum
{
	LEXED_NAME = 258,
	LEXED_OPERATOR = 265,
	LEXED_INTEGER,
	LEXED_PARAMETER,
	LEXED_FIRST_PAIR, /* the symbols of two characters, from :: to <> */
	LEXED_LAST_PAIR = 274
};

int
errposition_in(const char *query, int location)
{
	return location < 0 ? 0 : errposition(pg_mbstrlen_with_len(query, location) + 1);
}

static void
show_position_in_query(void *query)
{
	int position = geterrposition();

	if (position <= 0)
		return;
	errposition(0);
	internalerrposition(position);
	internalerrquery(query);
}

void
push_query_context(ErrorContextCallback *callback, const char *query)
{
	*callback = (ErrorContextCallback){error_context_stack, show_position_in_query, (void *) query};
	error_context_stack = callback;
}

int
bracket_of(const Token *token)
{
	if (token->kind != TOKEN_SYMBOL)
		return 0;
	return (strchr("([{", token->number) != NULL) - (strchr(")]}", token->number) != NULL);
}

char *
text_between(const char *query, const Token *first, const Token *end)
{
	int length = end->location - first->location;

	while (length > 0 && scanner_isspace(query[first->location + length - 1]))
		length--;
	return pnstrdup(query + first->location, length);
}

void
reject_syntax(const char *query, const Token *token, const char *expected)
{
	ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
			token->kind == TOKEN_END
				? errmsg("syntax error at end of pattern")
				: errmsg("syntax error at or near \"%s\"", text_between(query, token, token + 1)),
			errdetail("Expected %s.", expected), errposition_in(query, token->location));
}

void
reject_feature(const char *query, int location, const char *what, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s is not supported in a pattern", what),
			hint != NULL ? errhint("%s", hint) : 0, errposition_in(query, location));
}

static Token
word_token(const char *query, int location, const char *word)
{
	bool is_quoted = query[location] == '"';
	int keyword = is_quoted ? -1 : ScanKeywordLookup(word, &ScanKeywords);

	return (Token){TOKEN_WORD, location, word, is_quoted,
				   keyword >= 0 && ScanKeywordCategories[keyword] >= TYPE_FUNC_NAME_KEYWORD};
}

static void
check_nesting(const char *query, const Token *token)
{
	for (int depth = 0; token->kind != TOKEN_END; token++)
		if ((depth = Max(depth + bracket_of(token), 0)) > MAX_NESTING)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("the pattern has more than %d levels of nesting", MAX_NESTING),
					errposition_in(query, token->location));
}

Token *
tokens_of(const char *query)
{
	size_t length = strlen(query);

	if (length > MAX_QUERY_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the pattern has %zu bytes, but the limit is %d", length, MAX_QUERY_BYTES),
				errhint("Pass long lists as parameters."));

	Token *tokens = palloc((length + END_TOKENS) * sizeof(Token)), *next = tokens;
	core_yy_extra_type state;
	core_yyscan_t scanner = scanner_init(query, &state, &ScanKeywords, ScanKeywordTokens);
	core_YYSTYPE value;
	YYLTYPE at;

	/* Each expression is lexed again when it is parsed, and that gives any warning. */
	silence_escape_warnings(&state);
	for (int code; (code = core_yylex(&value, &at, scanner)) != 0;)
	{
		int symbols = code < LEXED_NAME ? 1
					  : code == LEXED_OPERATOR
						  ? (int) strlen(value.str)
						  : 2 * (code >= LEXED_FIRST_PAIR && code <= LEXED_LAST_PAIR);

		if (code == LEXED_NAME || code > LEXED_LAST_PAIR)
			*next++ = word_token(query, at, code == LEXED_NAME ? value.str : value.keyword);
		else if (code == LEXED_INTEGER || code == LEXED_PARAMETER)
			*next++ = (Token){code == LEXED_INTEGER ? TOKEN_INTEGER : TOKEN_PARAMETER, at,
							  .number = value.ival};
		else if (symbols == 0)
			*next++ = (Token){TOKEN_OTHER, at};
		for (int i = 0; i < symbols; i++)
			*next++ = (Token){TOKEN_SYMBOL, at + i, .number = query[at + i]};
	}
	scanner_finish(scanner);
	for (int i = 0; i < END_TOKENS; i++)
		*next++ = (Token){TOKEN_END, (int) length};
	check_nesting(query, tokens);
	return tokens;
}

/*
 * What comes before the expression becomes a comment with as many bytes and characters. A query
 * begins with two ASCII characters, and one comes just before any expression.
 */
ResTarget *
parse_sql_between(const char *query, const Token *first, const Token *end)
{
	char *sql = pnstrdup(query, end->location);

	if (first == end)
		reject_syntax(query, first, "an expression");
	for (int i = 0; i < first->location; i++)
		if (!IS_HIGHBIT_SET(sql[i]))
			sql[i] = (char) (i < 2 ? '-' : i == first->location - 1 ? '\n' : ' ');

	/* This mode takes all that may follow SELECT. */
	SelectStmt *select =
		castNode(SelectStmt, linitial_node(RawStmt, raw_parser(sql, RAW_PARSE_PLPGSQL_EXPR))->stmt);
	SelectStmt *bare = makeNode(SelectStmt);

	bare->targetList = select->targetList;
	if (list_length(select->targetList) != 1 || !equal(select, bare))
		reject_syntax(query, first, "one expression, without any clause of SELECT");
	pfree(sql);
	return linitial(select->targetList);
}
