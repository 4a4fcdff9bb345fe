/* Sharing the pages of some tables among parallel workers, each with its own channel. */
#include "postgres.h"

#include "access/heapam.h"
#include "access/parallel.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/paths.h"
#include "read/page_reader.h"
#include "read/read_pages.h"
#include "source/outer_values.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#define JOB_KEY 1

/* Where one table's part lies, from the start of the job. */
typedef struct Part
{
	Size scan_text;
	Size position; /* its ParallelTableScanDesc */
} Part;

/* In shared memory. */
typedef struct Job
{
	RowFormat format;
	int part_count;
	Part parts[FLEXIBLE_ARRAY_MEMBER];
} Job;

PGDLLEXPORT void gpugraph_page_worker_main(dsm_segment *segment, shm_toc *toc);

static void
read_table(Job *job, Part part, RowWriter *rows)
{
	TableScan wanted = table_scan_from_string((char *) job + part.scan_text);
	Relation table = table_open(wanted.relid, AccessShareLock);
	PageReader *reader = page_reader_begin(table, &wanted, rows);
	TableScanDesc scan =
		table_beginscan_parallel(table, (ParallelTableScanDesc) ((char *) job + part.position));
	HeapScanDesc heap = (HeapScanDesc) scan;

	/*
	 * In page mode, getting a page's first tuple checks the visibility of them all, and brings
	 * predicate locks and the buffer ring with it. Standing on the last one then moves the scan to
	 * the next page.
	 */
	if (!(scan->rs_flags & SO_ALLOW_PAGEMODE))
		elog(ERROR, "the scan of \"%s\" is not in page mode", RelationGetRelationName(table));
	while (heap_getnext(scan, ForwardScanDirection) != NULL)
	{
		page_reader_read(reader, BufferGetPage(heap->rs_cbuf), heap->rs_vistuples,
						 (int) heap->rs_ntuples);
		heap->rs_cindex = heap->rs_ntuples - 1;
	}
	table_endscan(scan);
	page_reader_end(reader);
	table_close(table, AccessShareLock);
}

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
		read_table(job, job->parts[i], &rows);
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

static char *
bound_scan_text(const TableScan *scan, ParamListInfo values)
{
	return table_scan_to_string(
		&(TableScan){scan->relid, (List *) bind_outer_values((Node *) scan->conditions, values),
					 (List *) bind_outer_values((Node *) scan->outputs, values)});
}

int
read_pages(List *scans, ParamListInfo values, Lease *lease, const RowFormat *format)
{
	int count = list_length(scans);
	Relation *tables = palloc(count * sizeof(Relation));
	char **texts = palloc(count * sizeof(char *));
	Part *parts = palloc(count * sizeof(Part));
	Size size = MAXALIGN(offsetof(Job, parts) + count * sizeof(Part));

	for (int i = 0; i < count; i++)
	{
		const TableScan *scan = list_nth(scans, i);

		tables[i] = table_open(scan->relid, NoLock);
		texts[i] = bound_scan_text(scan, values);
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

	/* With no slot free none starts, and this process reads it all. */
	LaunchParallelWorkers(parallel);
	run_job(job, lease);
	WaitForParallelWorkersToFinish(parallel);

	int workers = parallel->nworkers_launched;

	DestroyParallelContext(parallel);
	ExitParallelMode();
	return workers;
}
