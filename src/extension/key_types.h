/* The three types of key. Each has a schema of its own, with the same functions. */
#ifndef GPUGRAPH_KEY_TYPES_H
#define GPUGRAPH_KEY_TYPES_H

#include "chunks.h"

typedef struct KeyType
{
	const char *schema;
	Oid type;
	Oid array_type;
	ColumnType column;
} KeyType;

extern const KeyType bigint_keys, text_keys;

/* A function takes the key type of the schema that it is in. */
extern const KeyType *key_type_of_function(Oid function);

/* The keys that a table's column of this type holds, or NULL. Domains count as their base type. */
extern const KeyType *key_type_of_column(Oid type);

/* Whether the collation is known to order text as the engine does, by bytes. */
extern bool collation_is_bytewise(Oid collation);

#endif
