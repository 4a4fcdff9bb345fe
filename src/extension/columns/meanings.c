/*
 * Reading a relation's column names and foreign keys. See meanings.h.
 *
 * A name is taken as words: from_account_id and "fromAccountId" are both from, account and id.
 */
#include "postgres.h"

#include <ctype.h>

#include "access/sysattr.h"
#include "catalog.h"
#include "catalog/pg_type.h"
#include "columns/meanings.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

/* In each list of words, spaces separate them. */
#define ID_WORDS "id key uuid"
#define NODE_WORDS "node vertex account user customer person email address page url station stop"
#define SCOPE_WORDS "tenant org organization organisation workspace shard"
#define SERIES_PREFIXES "f x v feat feature dim emb embedding"

/* Words for where an edge starts, and for where it then ends. */
static const char *const roles[][2] = {{"src source from origin", "dst dest destination target to"},
									   {"start", "end"},
									   {"parent", "child"},
									   {"sender", "receiver recipient"},
									   {"follower", "followee followed following"},
									   {"payer", "payee"},
									   {"caller", "callee"},
									   {"citing", "cited"}};

/* What a column's foreign key refers to. */
typedef struct Reference
{
	Oid table; /* InvalidOid if it has none */
	AttrNumber column;
	bool is_partial; /* the key has other columns too */
} Reference;

static bool
is_among(const char *word, const char *words)
{
	return strstr(psprintf(" %s ", words), psprintf(" %s ", word)) != NULL;
}

/* As a list of String nodes, in lower case. */
static List *
words_of(Form_pg_attribute column)
{
	const char *name = NameStr(column->attname);
	StringInfoData spaced;
	List *words = NIL;
	char *rest;

	initStringInfo(&spaced);
	for (const char *at = name; *at != '\0'; at++)
	{
		if (at > name && islower((unsigned char) at[-1]) && isupper((unsigned char) *at))
			appendStringInfoChar(&spaced, ' ');
		appendStringInfoChar(&spaced, (char) pg_ascii_tolower(*at));
	}
	for (char *word = strtok_r(spaced.data, " _-.:", &rest); word != NULL;
		 word = strtok_r(NULL, " _-.:", &rest))
		words = lappend(words, makeString(word));
	return words;
}

static List *
words_except(List *words, const char *unwanted)
{
	List *kept = NIL;
	ListCell *cell;

	foreach (cell, words)
		if (!is_among(strVal(lfirst(cell)), unwanted))
			kept = lappend(kept, lfirst(cell));
	return kept;
}

static bool
has_word(Form_pg_attribute column, const char *wanted)
{
	List *words = words_of(column);

	return list_length(words_except(words, wanted)) < list_length(words);
}

/* Whether the name is one of these words, with nothing else but "id" and the like. */
static bool
is_called(Form_pg_attribute column, const char *wanted)
{
	List *words = words_except(words_of(column), ID_WORDS);

	return list_length(words) == 1 && is_among(strVal(linitial(words)), wanted);
}

/* pandas writes "index" and "Unnamed: 0"; "by" is for created_by and the like. */
bool
is_bookkeeping(Form_pg_attribute column)
{
	return is_called(column, "index " SCOPE_WORDS) || has_word(column, "unnamed by");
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

static List *
columns_in_role(Relation relation, const char *role)
{
	List *found = NIL;
	ListCell *cell;

	foreach (cell, columns_of(relation))
	{
		Form_pg_attribute column = lfirst(cell);

		if (has_word(column, role) && TypeCategory(column->atttypid) != TYPCATEGORY_DATETIME)
			found = lappend(found, column);
	}
	return found;
}

static List *
words_beside_role(Form_pg_attribute column, const char *role)
{
	return words_except(words_except(words_of(column), role), ID_WORDS);
}

/* from_account does, but year_from and a bare "start" are more likely the bounds of a range. */
static bool
names_a_node(Relation relation, Form_pg_attribute column, const char *role)
{
	List *others = words_beside_role(column, role);

	if (has_word(column, ID_WORDS) || OidIsValid(reference_of(relation, column).table))
		return true;
	return others == NIL ? !has_word(column, "start") : words_except(others, NODE_WORDS) == NIL;
}

/*
 * Counts the pairs of names that differ only in their role, and sets `ends` if there is just one
 * and it names nodes. A second pair, as source_type beside source_id, may be part of a node's
 * identity.
 */
static int
find_named_pairs(Relation relation, Ends *ends)
{
	int count = 0;
	ListCell *src, *dst;

	for (size_t i = 0; i < lengthof(roles); i++)
	{
		List *sources = columns_in_role(relation, roles[i][0]);
		List *targets = columns_in_role(relation, roles[i][1]);

		foreach (src, sources)
			foreach (dst, targets)
			{
				if (lfirst(src) == lfirst(dst) ||
					!equal(words_beside_role(lfirst(src), roles[i][0]),
						   words_beside_role(lfirst(dst), roles[i][1])))
					continue;
				*ends = (Ends){0};
				if (++count > 1)
					return count;
				if (names_a_node(relation, lfirst(src), roles[i][0]))
					*ends = (Ends){{lfirst(src), lfirst(dst)}};
			}
	}
	return count;
}

/* In the table's order, unless a name says which way the edge goes. */
static Ends
oriented(Form_pg_attribute first, Form_pg_attribute second)
{
	for (size_t i = 0; i < lengthof(roles); i++)
		if (has_word(first, roles[i][1]) || has_word(second, roles[i][0]))
			return (Ends){{second, first}};
	return (Ends){{first, second}};
}

/* A row is an edge between the two rows that it refers to, or from itself to its parent. */
static Ends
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
		return (Ends){0};

	AttrNumber key = reference_of(relation, linitial(to_itself)).column;

	return (Ends){{TupleDescAttr(RelationGetDescr(relation), key - 1), linitial(to_itself)}};
}

/* Equal values in the two columns are one node only if both refer to the same column. */
static Ends
with_kinds(Relation relation, Ends ends)
{
	Reference src = reference_of(relation, ends.columns[0]);
	Reference dst = reference_of(relation, ends.columns[1]);

	if (src.is_partial || dst.is_partial)
		return (Ends){0};
	/* A row's own key may refer to another table, while the other end refers to that key. */
	if (!OidIsValid(src.table) || !OidIsValid(dst.table) ||
		(dst.table == RelationGetRelid(relation) && dst.column == ends.columns[0]->attnum))
		return ends;
	if (src.table == dst.table)
		return src.column == dst.column ? ends : (Ends){0};

	bool are_namesakes = strcmp(get_rel_name(src.table), get_rel_name(dst.table)) == 0;

	ends.kinds[0] = are_namesakes ? qualified_name(src.table) : get_rel_name(src.table);
	ends.kinds[1] = are_namesakes ? qualified_name(dst.table) : get_rel_name(dst.table);
	return ends;
}

Ends
settled_ends(Relation relation, Form_pg_attribute src, Form_pg_attribute dst)
{
	Ends ends = {{src, dst}};

	if (src == NULL || dst == NULL)
	{
		ends = (Ends){0};
		if (find_named_pairs(relation, &ends) <= 1 && ends.columns[0] == NULL)
			ends = ends_by_references(relation);
	}
	return ends.columns[0] != NULL ? with_kinds(relation, ends) : ends;
}

Form_pg_attribute
settled_key(Relation relation)
{
	List *columns = columns_of(relation);
	Bitmapset *primary = RelationGetIndexAttrBitmap(relation, INDEX_ATTR_BITMAP_PRIMARY_KEY);
	int member;

	if (list_length(columns) == 1)
		return linitial(columns);
	if (!bms_get_singleton_member(primary, &member))
		return NULL;

	Form_pg_attribute column =
		TupleDescAttr(RelationGetDescr(relation), member + FirstLowInvalidHeapAttributeNumber - 1);

	return is_bookkeeping(column) ? NULL : column;
}

Form_pg_attribute
settled_synonym(Relation relation, const char *names, Content content)
{
	List *found = NIL;
	ListCell *cell;

	foreach (cell, columns_of(relation))
		if (is_called(lfirst(cell), names) && !has_word(lfirst(cell), ID_WORDS) &&
			OidIsValid(upload_type(lfirst(cell), content)))
			found = lappend(found, lfirst(cell));
	return list_length(found) == 1 ? linitial(found) : NULL;
}

/* Where the digits at the end of its name begin. */
static const char *
trailing_digits(Form_pg_attribute column)
{
	const char *name = NameStr(column->attname), *digits = name + strlen(name);

	while (digits > name && isdigit((unsigned char) digits[-1]))
		digits--;
	return digits;
}

static int
compare_trailing_numbers(const ListCell *a, const ListCell *b)
{
	long first = strtol(trailing_digits(lfirst(a)), NULL, 10);
	long second = strtol(trailing_digits(lfirst(b)), NULL, 10);

	return (first > second) - (first < second);
}

List *
settled_series(Relation relation)
{
	List *series = NIL;
	char *prefix = NULL;
	ListCell *cell;

	foreach (cell, columns_of(relation))
	{
		Form_pg_attribute column = lfirst(cell);
		const char *name = NameStr(column->attname);
		size_t length = trailing_digits(column) - name;

		if (name[length] == '\0' || is_bookkeeping(column))
			continue;

		char *own = pnstrdup(name, length > 0 && name[length - 1] == '_' ? length - 1 : length);

		if (!is_number_type(getBaseType(column->atttypid)) ||
			(prefix != NULL && strcmp(prefix, own) != 0))
			return NIL;
		prefix = own;
		series = lappend(series, column);
	}
	if (list_length(series) < 2 || (prefix[0] != '\0' && !is_among(prefix, SERIES_PREFIXES)))
		return NIL;
	list_sort(series, compare_trailing_numbers);
	return series;
}
