# A call sees what plain SQL sees in the same snapshot, whichever copy is resident.

setup
{
  CREATE TABLE g AS SELECT 1 AS src, 2 AS dst;
  SELECT gpugraph.track('g');
  CREATE VIEW both_ways AS
    SELECT ARRAY(SELECT src FROM gpugraph.edges('g')) AS ours,
           ARRAY(SELECT src FROM g ORDER BY 1) AS plain;
}
teardown { DROP TABLE g CASCADE; }

session old
step old_begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step old_reads { TABLE both_ways; }
step old_commits { COMMIT; }

session first
step first_writes { BEGIN; INSERT INTO g VALUES (3, 4); }
step first_reads { TABLE both_ways; }
step first_commits { COMMIT; }
step first_aborts { ROLLBACK; }

session second
step second_writes { INSERT INTO g VALUES (5, 6); }
step second_truncates { TRUNCATE g; INSERT INTO g VALUES (7, 8); }
step second_clusters { VACUUM FULL g; }
step second_reads { TABLE both_ways; }

# Uncommitted rows are never shared, and writers do not wait for each other.
permutation first_writes first_reads second_reads first_aborts second_reads
# Commits in another order than the writes.
permutation first_writes second_writes second_reads old_begin first_commits second_reads old_reads second_reads old_commits
# An old snapshot of a rewritten table must not leave its view of it behind.
permutation old_begin second_truncates old_reads second_reads old_reads old_commits
permutation old_begin second_writes second_clusters old_reads second_reads old_reads old_commits
