/* Finding the ends of a relation's edges by a pair of names, or else by its foreign keys. */
#include "postgres.h"

#include <ctype.h>

#include "catalog.h"
#include "catalog/pg_type.h"
#include "columns/edge_ends.h"
#include "common/string.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

/* How the names of a source and its target begin. The rest must agree, as in from_iban, to_iban. */
static const char *const name_pairs[][2] = {{"src", "dst"},
											{"src", "dest"},
											{"source", "target"},
											{"source", "dest"},
											{"source", "destination"},
											{"origin", "dest"},
											{"origin", "destination"},
											{"origin", "target"},
											{"from", "to"},
											{"start_id", "end_id"},
											{"start_node", "end_node"},
											{"parent", "child"},
											{"sender", "receiver"},
											{"sender", "recipient"},
											{"follower", "followee"},
											{"follower", "followed"},
											{"follower", "following"},
											{"payer", "payee"},
											{"caller", "callee"},
											{"citing", "cited"}};

/* How names begin that hold no node. pandas writes "index" and "Unnamed: 0". */
static const char *const bookkeeping_names[] = {
	"tenant", "org", "organization", "organisation", "workspace", "shard", "index", "unnamed"};

/* What a column's foreign key refers to. */
typedef struct Reference
{
	Oid table; /* InvalidOid if the column has no foreign key */
	AttrNumber column;
	bool is_partial; /* the key has other columns too */
} Reference;

/* "fromAccountId" and "From Account Id" both become from_account_id. */
static char *
snake_case_name(Form_pg_attribute column)
{
	const unsigned char *name = (const unsigned char *) NameStr(column->attname);
	StringInfoData snake;

	initStringInfo(&snake);
	for (const unsigned char *at = name; *at != '\0'; at++)
	{
		if (at > name && islower(at[-1]) && isupper(*at))
			appendStringInfoChar(&snake, '_');
		appendStringInfoChar(&snake, (char) (strchr(" -.:", *at) ? '_' : pg_ascii_tolower(*at)));
	}
	return snake.data;
}

/* The rest of the column's name, less a final "_id". NULL if it does not begin with these words. */
static char *
name_after(Form_pg_attribute column, const char *words)
{
	char *name = snake_case_name(column);
	size_t length = strlen(words);

	if (strncmp(name, words, length) != 0 || (name[length] != '\0' && name[length] != '_'))
		return NULL;

	char *rest = name + length;

	if (pg_str_endswith(rest, "_id"))
		rest[strlen(rest) - strlen("_id")] = '\0';
	return rest;
}

bool
is_bookkeeping(Form_pg_attribute column)
{
	for (size_t i = 0; i < lengthof(bookkeeping_names); i++)
		if (name_after(column, bookkeeping_names[i]) != NULL)
			return true;
	return pg_str_endswith(snake_case_name(column), "_by");
}

/* Leaves out the bounds of a period, such as from_date and to_year. */
static List *
columns_that_begin(Relation relation, const char *words)
{
	List *found = NIL;
	ListCell *cell;

	foreach (cell, columns_of(relation))
	{
		Form_pg_attribute column = lfirst(cell);
		const char *rest = name_after(column, words);

		if (rest != NULL && strcmp(rest, "_year") != 0 &&
			TypeCategory(column->atttypid) != TYPCATEGORY_DATETIME)
			found = lappend(found, column);
	}
	return found;
}

/* Returns how many pairs of names the relation has, and sets `ends` to the last pair. */
static int
find_named_pairs(Relation relation, EdgeEnds *ends)
{
	int count = 0;
	ListCell *src, *dst;

	for (size_t i = 0; i < lengthof(name_pairs); i++)
	{
		const char *const *pair = name_pairs[i];
		List *targets = columns_that_begin(relation, pair[1]);

		foreach (src, columns_that_begin(relation, pair[0]))
			foreach (dst, targets)
				if (strcmp(name_after(lfirst(src), pair[0]), name_after(lfirst(dst), pair[1])) == 0)
				{
					*ends = (EdgeEnds){{lfirst(src), lfirst(dst)}};
					count++;
				}
	}
	return count;
}

static Reference
reference_of(Relation relation, Form_pg_attribute column)
{
	/* A copy, since a catalog lookup may rebuild the relation's own list. */
	List *keys = copyObject(RelationGetFKeyList(relation));
	Reference found = {InvalidOid};
	ListCell *cell;

	foreach (cell, keys)
	{
		const ForeignKeyCacheInfo *key = lfirst(cell);

		/* A key to a partitioned table is listed again for each partition. */
		if (OidIsValid(found.table) && get_rel_relispartition(key->confrelid))
			continue;
		for (int i = 0; i < key->nkeys; i++)
			if (key->conkey[i] == column->attnum)
				found = (Reference){key->confrelid, key->confkey[i], key->nkeys > 1};
	}
	return found;
}

/* The columns keep the table's order, unless a name says that the edge goes the other way. */
static EdgeEnds
oriented(Form_pg_attribute first, Form_pg_attribute second)
{
	for (size_t i = 0; i < lengthof(name_pairs); i++)
		if (name_after(first, name_pairs[i][1]) || name_after(second, name_pairs[i][0]))
			return (EdgeEnds){{second, first}};
	return (EdgeEnds){{first, second}};
}

/* A row is an edge between the two rows that it refers to, or from itself to its parent. */
static EdgeEnds
ends_by_references(Relation relation)
{
	List *to_itself = NIL, *to_others = NIL;
	ListCell *cell;

	foreach (cell, columns_of(relation))
	{
		Oid table = reference_of(relation, lfirst(cell)).table;

		if (!OidIsValid(table) || is_bookkeeping(lfirst(cell)))
			continue;
		if (table == RelationGetRelid(relation))
			to_itself = lappend(to_itself, lfirst(cell));
		else
			to_others = lappend(to_others, lfirst(cell));
	}
	if (to_itself == NIL && list_length(to_others) == 2)
		return oriented(linitial(to_others), lsecond(to_others));
	if (list_length(to_itself) != 1 || list_length(to_others) > 1)
		return (EdgeEnds){0};

	AttrNumber key = reference_of(relation, linitial(to_itself)).column;

	return (EdgeEnds){{TupleDescAttr(RelationGetDescr(relation), key - 1), linitial(to_itself)}};
}

/* Equal values in the two columns are one node only if both refer to the same column. */
static EdgeEnds
with_kinds(Relation relation, EdgeEnds ends)
{
	Reference src = reference_of(relation, ends.columns[0]);
	Reference dst = reference_of(relation, ends.columns[1]);

	if (src.is_partial || dst.is_partial)
		return (EdgeEnds){0};
	/* A row's own key may refer to another table, while the other end refers to that key. */
	if (!OidIsValid(src.table) || !OidIsValid(dst.table) ||
		(dst.table == RelationGetRelid(relation) && dst.column == ends.columns[0]->attnum))
		return ends;
	if (src.table == dst.table)
		return src.column == dst.column ? ends : (EdgeEnds){0};

	bool are_namesakes = strcmp(get_rel_name(src.table), get_rel_name(dst.table)) == 0;

	ends.kinds[0] = are_namesakes ? qualified_name(src.table) : get_rel_name(src.table);
	ends.kinds[1] = are_namesakes ? qualified_name(dst.table) : get_rel_name(dst.table);
	return ends;
}

EdgeEnds
find_edge_ends(Relation relation, Form_pg_attribute src, Form_pg_attribute dst)
{
	EdgeEnds ends = {{src, dst}};
	int pairs = src != NULL && dst != NULL ? 1 : find_named_pairs(relation, &ends);

	/* A second pair, such as source_type beside source_id, may be part of a node's identity. */
	if (pairs > 1)
		return (EdgeEnds){0};
	if (pairs == 0)
		ends = ends_by_references(relation);
	return ends.columns[0] != NULL ? with_kinds(relation, ends) : ends;
}
