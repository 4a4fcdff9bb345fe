-- What scripts/demo shows: remapped ids, an induced subgraph and a sparse intersection of a table with
-- uuid keys, and then a path through it before and after a write.
CREATE EXTENSION gpugraph;

\echo 'The engine:'
SELECT device, name FROM gpugraph.status() \gx

\echo 'Making a million payments among 100,000 accounts, a few of them busy.'
SELECT setseed(0) \g /dev/null
CREATE TABLE accounts AS
SELECT md5(n::text)::uuid AS id, 'account ' || n AS name FROM generate_series(0, 99999) n;
CREATE TABLE payments AS
SELECT md5(floor(100000 * random() ^ 3)::text)::uuid AS payer,
       md5(floor(100000 * random() ^ 3)::text)::uuid AS payee,
       round(100 * random()::numeric, 2) AS amount
FROM generate_series(1, 1000000);
ALTER TABLE accounts ADD PRIMARY KEY (id);
VACUUM ANALYZE accounts, payments;
SELECT id AS sender FROM accounts WHERE name = 'account 70000' \gset
SELECT id AS receiver FROM accounts WHERE name = 'account 90000' \gset
SELECT array_agg(id ORDER BY name) AS listed FROM accounts
WHERE name IN ('account 40', 'account 50', 'account 60', 'account 70') \gset
\set path 'SELECT step, name, node FROM gpugraph_uuid.shortest_paths(''pays'', ARRAY[' :'sender' ']::uuid[], ARRAY[' :'receiver' ']::uuid[]) JOIN accounts ON accounts.id = node ORDER BY step'

\set ECHO queries
\echo
\echo 'A graph is any table or view with src and dst. Tracking keeps it resident, and never stale.'
CREATE VIEW pays AS SELECT payer AS src, payee AS dst, amount AS weight FROM payments;
CREATE VIEW paid_by WITH (security_invoker) AS SELECT dst AS src, src AS dst, weight FROM pays;
SELECT gpugraph.track('pays') \g /dev/null

\timing on
\echo
\echo 'Remap: uuids to numbers from 0. This first call reads the table. A stranger gets NULL.'
SELECT * FROM gpugraph_uuid.remap('pays', ARRAY[:'sender', :'receiver', md5('nobody')]::uuid[]);

\echo
\echo 'Subgraph: the payments among four accounts, with their ends numbered as the list is.'
SELECT src, dst, weight, src_idx, dst_idx FROM gpugraph_uuid.subgraph('pays', :'listed');

\echo
\echo 'Intersection: accounts that pay each other, with the product of the sums that go each way.'
SELECT src, dst, round(weight) AS product FROM gpugraph_uuid.sparse_mul('pays', 'paid_by')
WHERE src < dst ORDER BY weight DESC LIMIT 3;

\echo
\echo 'How could money have gone from one account to another?'
:path;

\echo
\echo 'A new payment. The next call merges that row into the resident copy.'
INSERT INTO payments VALUES (:'sender', :'receiver', 12.50);
:path;
SELECT relation, merges, merged_rows FROM gpugraph.merges;

\echo
\echo 'The most central accounts.'
SELECT name, value FROM (SELECT * FROM gpugraph_uuid.pagerank('pays') ORDER BY value DESC LIMIT 3) top
JOIN accounts ON id = node ORDER BY value DESC;
