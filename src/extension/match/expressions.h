/* Analyzing a pattern's expressions, with PostgreSQL's own analyzer. */
#ifndef GPUGRAPH_EXPRESSIONS_H
#define GPUGRAPH_EXPRESSIONS_H

#include "match/pattern.h"

/* Resolves the labels, and replaces each expression of the pattern by its analyzed form. */
extern void analyze_pattern(Pattern *pattern, const Parameters *parameters);

#endif
