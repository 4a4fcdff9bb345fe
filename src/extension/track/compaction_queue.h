/* Asking for this database's log to be kept small. No request waits or fails. */
#ifndef GPUGRAPH_COMPACTION_QUEUE_H
#define GPUGRAPH_COMPACTION_QUEUE_H

/* What a compactor does. It finds this in the first byte of bgw_extra. */
typedef enum Duty
{
	DUTY_COMPACT, /* summarize, and trim only a log that has grown too large */
	DUTY_TRIM
} Duty;

/* Soon: readers have many tokens to add up, or the log has grown fast. */
extern void request_compaction(void);

/* In time: the log has rows that must not outlast gpugraph.log_retention. */
extern void request_trimming(void);

#endif
