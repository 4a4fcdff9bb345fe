# A read takes its predicate locks even where a copy is resident, so write skew is detected.

setup
{
  CREATE TABLE g AS SELECT 1 AS src, 2 AS dst;
  CREATE TABLE h AS TABLE g;
  SELECT gpugraph.track('g'), gpugraph.track('h');
}
teardown { DROP TABLE g, h; }

session a
step warm { SELECT gpugraph.prewarm('g') > 0 AS resident; }
step a_reads { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM gpugraph.edges('g'); }
step a_writes { INSERT INTO g VALUES (3, 4); }
step a_commits { COMMIT; }

session b
step b_reads { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM gpugraph.edges('g'); }
step b_writes { INSERT INTO g VALUES (5, 6); }
step b_reads_other { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM gpugraph.edges('h'); }
step b_writes_other { INSERT INTO h VALUES (5, 6); }
step b_commits { COMMIT; }

permutation warm a_reads b_reads a_writes b_writes a_commits b_commits
# Tracking adds no conflict between different tables.
permutation a_reads b_reads_other a_writes b_writes_other a_commits b_commits
