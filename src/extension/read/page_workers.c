/* Sharing the pages of some tables among parallel workers, each with its own channel. */
#include "postgres.h"

#include "access/parallel.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/paths.h"
#include "read/heap_scan.h"
#include "read/page_workers.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#define JOB_KEY 1

/* Where one table's scan and its shared position lie, in bytes from the start of the Job. */
typedef struct Part
{
	Size scan_text;
	Size position; /* its ParallelTableScanDesc */
} Part;

/* What the leader and its workers are to read. It lies in shared memory. */
typedef struct Job
{
	RowFormat format;
	int part_count;
	Part parts[FLEXIBLE_ARRAY_MEMBER];
} Job;

PGDLLEXPORT void gpugraph_page_worker_main(dsm_segment *segment, shm_toc *toc);

static void
run_job(Job *job, Lease *lease)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "gpugraph table", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	RowWriter rows;

	rows_begin(&rows, lease, &job->format);
	for (int i = 0; i < job->part_count; i++)
	{
		TableScan scan = table_scan_from_string((char *) job + job->parts[i].scan_text);

		scan_heap_table(&scan, (ParallelTableScanDesc) ((char *) job + job->parts[i].position),
						&rows);
		MemoryContextReset(memory);
	}
	rows_finish(&rows);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

void
gpugraph_page_worker_main(dsm_segment *segment, shm_toc *toc)
{
	Job *job = shm_toc_lookup(toc, JOB_KEY, false);

	run_job(job, lease_device(job->format.upload.device));
}

/* A worker for each two units of min_parallel_table_scan_size, which about repays its start. */
static int
choose_workers(Relation *tables, int count)
{
	int64 pages = 0;

	for (int i = 0; i < count; i++)
	{
		if (RelationUsesLocalBuffers(tables[i]))
			return 0;
		pages += RelationGetNumberOfBlocks(tables[i]);
	}

	int64 workers = pages / Max(2 * (int64) min_parallel_table_scan_size, 1);

	if (count == 1 && RelationGetParallelWorkers(tables[0], -1) >= 0)
		workers = RelationGetParallelWorkers(tables[0], -1);
	return IsParallelWorker() ? 0 : (int) Min(workers, max_parallel_workers_per_gather);
}

int
read_with_page_workers(List *scans, ParamListInfo values, Lease *lease, const RowFormat *format)
{
	int count = list_length(scans);
	Relation *tables = palloc(count * sizeof(Relation));
	char **texts = palloc(count * sizeof(char *));
	Part *parts = palloc(count * sizeof(Part));
	Size size = MAXALIGN(offsetof(Job, parts) + count * sizeof(Part));

	for (int i = 0; i < count; i++)
	{
		TableScan scan = with_hashed_lists(bind_table_scan(list_nth(scans, i), values));

		tables[i] = table_open(scan.relid, NoLock);
		texts[i] = table_scan_to_string(&scan);
		parts[i] =
			(Part){.scan_text = size, .position = add_size(size, MAXALIGN(strlen(texts[i]) + 1))};
		size = add_size(parts[i].position,
						MAXALIGN(table_parallelscan_estimate(tables[i], GetActiveSnapshot())));
	}

	EnterParallelMode();
	ParallelContext *parallel = CreateParallelContext(EXTENSION_NAME, "gpugraph_page_worker_main",
													  choose_workers(tables, count));

	shm_toc_estimate_chunk(&parallel->estimator, size);
	shm_toc_estimate_keys(&parallel->estimator, 1);
	InitializeParallelDSM(parallel);

	Job *job = shm_toc_allocate(parallel->toc, size);

	job->format = *format;
	job->part_count = count;
	for (int i = 0; i < count; i++)
	{
		job->parts[i] = parts[i];
		memcpy((char *) job + parts[i].scan_text, texts[i], strlen(texts[i]) + 1);
		table_parallelscan_initialize(tables[i],
									  (ParallelTableScanDesc) ((char *) job + parts[i].position),
									  GetActiveSnapshot());
		table_close(tables[i], NoLock);
	}
	shm_toc_insert(parallel->toc, JOB_KEY, job);

	/* If no worker slot is free, this process reads all the pages. */
	LaunchParallelWorkers(parallel);
	run_job(job, lease);
	WaitForParallelWorkersToFinish(parallel);

	int workers = parallel->nworkers_launched;

	DestroyParallelContext(parallel);
	ExitParallelMode();
	return workers;
}
