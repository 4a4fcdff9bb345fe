/* What becomes of the write buffer when the transaction, or a subtransaction, ends. */
#ifndef GPUGRAPH_COMMIT_H
#define GPUGRAPH_COMMIT_H

extern void commit_install_callbacks(void);

/* Adds an entry to the log for each table that was written since the last call. */
extern void log_buffered_writes(void);

#endif
