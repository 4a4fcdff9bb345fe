CREATE EXTENSION gpugraph;

\echo 'The engine:'
SELECT device, name FROM gpugraph.status() \gx

\echo 'Making follows: a million edges among 100,000 users, a few of them popular.'
CREATE TABLE follows AS
SELECT 1000 + (100000 * random() ^ 3)::bigint AS src, 1000 + (100000 * random() ^ 3)::bigint AS dst
FROM generate_series(1, 1000000);
CREATE VIEW followed_by AS SELECT dst AS src, src AS dst FROM follows;
CREATE INDEX ON follows (src, dst);
VACUUM ANALYZE follows;
DO $$ BEGIN PERFORM gpugraph.track('follows'); END $$;

\timing on
\set ECHO queries
\echo
\echo 'Remap: user ids to numbers from 0. This first call reads the table and builds the graph.'
SELECT * FROM gpugraph.remap('follows', ARRAY[1030, 1010, 7]);

\echo
\echo 'Subgraph: the edges among 10,000 users, from the resident copy.'
SELECT count(*) FROM gpugraph.subgraph('follows', ARRAY(SELECT generate_series(50000, 59999)));

\echo
\echo 'The same in plain SQL, which has an index.'
SELECT count(*) FROM follows WHERE src IN (SELECT generate_series(50000, 59999)) AND dst IN (SELECT generate_series(50000, 59999));

\echo
\echo 'Intersection: the pairs who follow each other.'
SELECT count(*) FROM gpugraph.sparse_mul('follows', 'followed_by');
