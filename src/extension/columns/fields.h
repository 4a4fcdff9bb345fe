/* A field is one column of an input, such as a graph's `weight`: finding it, and typing it. */
#ifndef GPUGRAPH_FIELDS_H
#define GPUGRAPH_FIELDS_H

#include "catalog/pg_attribute.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

#define MAX_FIELDS 5

typedef enum Content
{
	CONTENT_KEY,
	CONTENT_ID,
	CONTENT_TIME,
	CONTENT_NUMBER,
	CONTENT_ARRAY
} Content;

typedef enum Need
{
	REQUIRED,
	EXPECTED, /* its absence draws a warning */
	OPTIONAL,
	IF_USABLE /* ignored when its type is another */
} Need;

/* In a list of fields the keys come first, and one without a name ends it. */
typedef struct Field
{
	const char *name;		/* what to look for in this relation */
	const char *usual_name; /* what a view should call it */
	Content content;
	Need need;
} Field;

/* The Form_pg_attribute of each column that has not been dropped. */
extern List *columns_of(Relation relation);

/* In any letter case, where lower case wins. `rival` is set if two others tie. */
extern Form_pg_attribute find_column(Relation relation, const char *name, Form_pg_attribute *rival);
extern Form_pg_attribute column_named(Relation relation, const char *name);
extern bool has_pair(Relation relation, const char *first, const char *second);

extern bool is_number_type(Oid type);

/* Whether SQL takes different strings in this column as equal, which keys never are. */
extern bool compares_loosely(Form_pg_attribute column);

/* The type that a column is cast to for the upload, or InvalidOid if it is unusable. */
extern Oid upload_type(Form_pg_attribute column, Content content);

#endif
