/* A field is one column of an input, such as a graph's `weight`: finding it, and typing it. */
#ifndef GPUGRAPH_FIELDS_H
#define GPUGRAPH_FIELDS_H

#include "catalog/pg_attribute.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

#define MAX_FIELDS 6

typedef enum Content
{
	CONTENT_KEY,
	CONTENT_ID,
	CONTENT_TIME,
	CONTENT_NUMBER,
	CONTENT_ARRAY
} Content;

/* A field's column must exist and have a usable type, except as this says. */
typedef enum Need
{
	REQUIRED,
	OPTIONAL,			/* the column may be missing */
	ABSENT_IF_UNUSABLE, /* likewise, and a column of another type counts as missing */
	NULL_IF_UNUSABLE	/* likewise, but a column of another type is read as NULLs */
} Need;

/* In a list of fields the keys come first. A field without a name ends the list. */
typedef struct Field
{
	const char *name;		/* what to look for in this relation */
	const char *usual_name; /* what a view should call it */
	Content content;
	Need need;
} Field;

static inline bool
tolerates_any_type(const Field *field)
{
	return field->need == ABSENT_IF_UNUSABLE || field->need == NULL_IF_UNUSABLE;
}

/* The Form_pg_attribute of each column that has not been dropped. */
extern List *columns_of(Relation relation);

/*
 * Finds the column of this lower-case name, or else of the name in another letter case, or returns
 * NULL. If two columns are equally good, `rival` is set to the other column.
 */
extern Form_pg_attribute find_column(Relation relation, const char *name, Form_pg_attribute *rival);
/* As find_column, but two columns that are equally good are an error. */
extern Form_pg_attribute find_one_column(Relation relation, const char *name);
/* As find_column, but either of two such columns will do. */
extern Form_pg_attribute column_named(Relation relation, const char *name);
extern bool has_pair(Relation relation, const char *first, const char *second);

extern bool is_integer_type(Oid type);
extern bool is_number_type(Oid type);

/* Whether SQL may take different strings in this column as equal. Keys are compared by bytes. */
extern bool compares_loosely(Form_pg_attribute column);

/* The type that a column is cast to for the upload, or InvalidOid if it is unusable. */
extern Oid upload_type(Form_pg_attribute column, Content content);

#endif
