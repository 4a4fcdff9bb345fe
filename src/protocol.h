/*
 * What the extension and the engine say to each other.
 *
 * A connection is a SOCK_SEQPACKET socket, so a message arrives whole or not at all, and a shared
 * buffer for columns. The engine greets with a Reply and the buffer's descriptor. Nothing here
 * names an operator.
 *
 * An object is anything that the engine holds: an upload, a built input or a result. A copy is a
 * built input that has a label, by which others find it. A resident copy also outlives its users.
 */
#ifndef GPUGRAPH_PROTOCOL_H
#define GPUGRAPH_PROTOCOL_H

#include "operation.h"

#define RELEASE "0.3.0"
/* The number rises with each change to this file. Both sides must agree. */
#define ENGINE_VERSION RELEASE "-4"

/* An engine gets commands on stdin, says this or why not on stdout, and accepts on descriptor 3. */
#define ENGINE_READY "ready"
#define ENGINE_LISTENER 3

/* Says which relation an input is of, and in which state. */
typedef struct Label
{
	uint32_t database;
	uint32_t relation;
	uint32_t role;	/* who read it */
	int32_t client; /* the backend's pid, also in its parallel workers */
	char kind[16];
	/* Equal fingerprints and versions mean equal rows. Only writes to its tables change the
	 * version. */
	uint8_t fingerprint[32];
	uint64_t version;
	/* A relation has one copy for each variant: 0, or a hash of the policies and values applied. */
	uint64_t variant;
	uint64_t definition; /* a hash of the views that it was read through */
	uint64_t horizon;	 /* a later snapshot has a higher one; 0 without a fingerprint */
	/* Whether it has a column that most calls do without: a graph's `time`. Otherwise it is narrow.
	 */
	uint64_t is_wide;
} Label;

/* A handle in a reply is pinned by that connection until it is released or the connection ends. */
typedef enum RequestKind
{
	REQUEST_OPEN,		  /* label, columns, rows expected, reserved_rows -> an upload's handle */
	REQUEST_APPEND,		  /* handle, label.client, columns, rows, half -> rows in all */
	REQUEST_CALL,		  /* operation, arguments -> an object's handle, or columns and a chunk */
	REQUEST_FETCH,		  /* handle, rows to skip -> the chunk that starts there */
	REQUEST_RELEASE,	  /* handle; has no reply */
	REQUEST_FIND,		  /* label -> handle of that fingerprint, and version if possible; a Copy */
	REQUEST_PUBLISH,	  /* handle, Copy in the buffer -> rows: 1 if it is now resident */
	REQUEST_EVICT,		  /* label.database, label.relation -> rows: how many */
	REQUEST_LIST,		  /* rows to skip, or one variant's label -> rows: CopyInfo in the buffer */
	REQUEST_STATUS,		  /* -> status */
	REQUEST_HOLD,		  /* handle: keeps it while memory allows; has no reply */
	REQUEST_UNHOLD,		  /* handle; has no reply */
	REQUEST_LIST_IN_TURN, /* likewise, for a few resident copies; others come next time */
	REQUEST_READ_NOTE,	  /* handle as a key -> rows: its note, or 0 */
	REQUEST_WRITE_NOTE,	  /* handle as a key, rows as its note */
	REQUEST_KIND_COUNT
} RequestKind;

/* In a message, the request is followed by its operation's arguments. */
typedef struct Request
{
	uint16_t kind; /* RequestKind */
	uint16_t half;
	uint32_t column_count;
	uint64_t handle;
	int64_t rows;
	int64_t reserved_rows;
	Label label;
	Operation operation;
	ColumnInfo columns[MAX_COLUMNS];
} Request;

typedef struct Message
{
	Request request;
	Argument arguments[MAX_ARGUMENTS];
} Message;

typedef struct EngineStatus
{
	char name[96];
	int64_t pid;
	int64_t memory_used;
	int64_t memory_limit;
	int64_t builds;
	int64_t hits;
	int64_t evictions;
} EngineStatus;

/*
 * A call may name its inputs by their labels, so that a hit is one request. It runs only if there
 * is a copy of exactly each label, and pins none of them past its end. A call with one label that
 * misses is answered as REQUEST_FIND would be.
 */
#define MAX_COPY_ARGUMENTS 16

typedef struct FoundCopy
{
	uint64_t handle;
	int64_t bytes;
} FoundCopy;

typedef struct Reply
{
	Failure failure;
	Failure warning;
	uint64_t handle; /* 0 for columns that fit one chunk */
	int64_t rows;	 /* with a chunk: how many rows it spans */
	int64_t bytes;
	double milliseconds;	  /* the operator's time */
	double copy_milliseconds; /* of this chunk, out of the device */
	uint64_t column_count;
	ColumnInfo columns[MAX_COLUMNS];
	EngineStatus status;
	uint64_t has_missed;				 /* a copy was not there, so the call did not run */
	FoundCopy found[MAX_COPY_ARGUMENTS]; /* otherwise, in the order of the arguments */
} Reply;

/* A resident copy, or a relation that is being read. */
typedef struct CopyInfo
{
	Label label;
	/* Of a wide copy: the narrow input that it serves too. If none, the fingerprint is all zeros.
	 */
	uint8_t narrow_fingerprint[32];
	uint64_t narrow_variant;
	int64_t resident;
	int64_t has_pending_changes; /* only in a copy that is found */
	int64_t rows;
	int64_t nodes;
	int64_t expected_rows;
	int64_t bytes;
	int64_t hits;
	int64_t unix_microseconds;
	double build_milliseconds;
	/* since it was read */
	int64_t merges;
	int64_t merged_rows;
	double merge_milliseconds;
} CopyInfo;

#define COPIES_IN_BUFFER (BUFFER_BYTES / sizeof(CopyInfo))
#define COPIES_IN_TURN 64

typedef enum Residency
{
	RESIDENT_IF_NEWEST,
	RESIDENT_IF_SEEN_BEFORE, /* and if another transaction has published its variant */
	RESIDENT_NEVER
} Residency;

/* A labelled input, as it is published and found. */
typedef struct Copy
{
	CopyInfo info;
	uint64_t transaction; /* tells the publisher's from others */
	uint16_t residency;	  /* Residency */
	uint16_t spares_wide; /* it was read for a caller who may not merge into the wide copy */
	uint32_t stored_snapshot_bytes;
	uint64_t snapshot[]; /* the snapshot that it was made under; the engine only keeps it */
} Copy;

static inline bool
request_has_reply(RequestKind kind)
{
	return kind != REQUEST_RELEASE && kind != REQUEST_HOLD && kind != REQUEST_UNHOLD;
}

#endif
