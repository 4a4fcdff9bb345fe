/* Parsing the text of a pattern. */
#ifndef GPUGRAPH_PARSER_H
#define GPUGRAPH_PARSER_H

#include "match/pattern.h"

/* Reads no catalog. The expressions are left as PostgreSQL's parser gives them. */
extern Pattern *parse_pattern(const char *query);

/* Whether a literal could be a time such as 'today'. */
extern bool mentions_clock(const char *literal);

#endif
