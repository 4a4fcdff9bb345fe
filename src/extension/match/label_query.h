/* The text of the query that reads one input of a pattern. */
#ifndef GPUGRAPH_LABEL_QUERY_H
#define GPUGRAPH_LABEL_QUERY_H

#include "input/acquisition.h"
#include "match/plan.h"
#include "nodes/params.h"

/* One SELECT of an input's query. */
typedef struct Branch
{
	const KeyColumn *ends[2];
	int label; /* which of an element's labels it is, while that element's properties are added */
	const AttrNumber *costs; /* as in ElementLabel, or NULL */
	bool is_way_back;
} Branch;

/* A property of one element. */
typedef struct ItemUse
{
	const Property *property;
	const Element *element;
	List *branches;
} ItemUse;

/* Elements share an item if their properties are the same expression of the label's columns. */
typedef struct SelectItem
{
	const Property *property;
	const char *text; /* without guards, in the first branch */
	List *uses;
	int column;
} SelectItem;

typedef struct Draft
{
	List *branches;
	bool is_union_of_keys;
	bool is_computed;
	List *items;
	int location;
} Draft;

extern Oid key_upload_type(const Draft *draft, const KeyColumn *column);

/*
 * With these settings, the text of a constant means the same under any others. They must be in
 * force for unguarded_text_of and first_query_of. Names are written for the caller's search_path,
 * under which the text is parsed again. Returns the level for AtEOXact_GUC.
 */
extern int use_portable_settings(void);

/* The text of the select item for the first branch. Elements with equal texts share an item. */
extern char *unguarded_text_of(const ItemUse *use, ParamListInfo parameters);

/*
 * guards.h explains the two queries. The guarded one is written only when it is needed, so the
 * draft and the parameters must last until the call ends.
 */
extern char *first_query_of(const Draft *draft, ParamListInfo parameters);
extern GuardedQuery guarded_query_of(const Draft *draft, ParamListInfo parameters);

#endif
