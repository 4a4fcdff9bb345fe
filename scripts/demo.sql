-- What scripts/demo shows on a table with uuid keys: a pattern before and after a write, and then
-- remapped ids, an induced subgraph, a sparse intersection and PageRank.
-- It all stays in the schema "demo", so that the tutorial can follow in the same database.
CREATE EXTENSION gpugraph;
CREATE SCHEMA demo;
SET search_path = demo;

\echo 'The engine:'
SELECT device, name FROM gpugraph.status() \gx

\echo 'Making a million payments among 100,000 accounts in 100 days, with a few busy accounts.'
SELECT setseed(0) \g /dev/null
CREATE TABLE accounts AS
SELECT md5(n::text)::uuid AS id, 'account ' || n AS name FROM generate_series(0, 99999) n;
CREATE TABLE payments AS
SELECT md5(floor(100000 * random() ^ 3)::text)::uuid AS payer,
       md5(floor(100000 * random() ^ 3)::text)::uuid AS payee,
       round(100 * random()::numeric, 2) AS amount,
       date '2025-01-01' + floor(100 * random())::int AS day
FROM generate_series(1, 1000000);
ALTER TABLE accounts ADD PRIMARY KEY (id);
VACUUM ANALYZE accounts, payments;
SELECT id AS sender FROM accounts WHERE name = 'account 7000' \gset
SELECT id AS receiver FROM accounts WHERE name = 'account 50000' \gset
SELECT array_agg(id ORDER BY name) AS listed FROM accounts
WHERE name IN ('account 40', 'account 50', 'account 60', 'account 70') \gset

\set ECHO queries
\echo
\echo 'A graph is any table or view with src and dst. Tracking keeps it resident, and never stale.'
CREATE VIEW pays WITH (security_invoker) AS
SELECT payer AS src, payee AS dst, amount AS weight, day FROM payments;
SELECT gpugraph.track('pays') \g /dev/null

\timing on
\echo
\echo 'Pattern: the shortest way that money could have gone between two accounts, each payment later'
\echo 'than the one before. This first call reads the table.'
SELECT * FROM gpugraph.match($$
  MATCH p = ANY SHORTEST (a WHERE a = $1)-[t:pays WHERE t.day > PREV(t.day)]->+(b WHERE b = $2)
  RETURN path_length(p), t.day, t.weight
$$, :'sender', :'receiver') AS m(payments int, days date[], amounts numeric[]);

\echo
\echo 'A new payment, and the same query. It merges that row into the resident copy.'
INSERT INTO payments VALUES (:'sender', :'receiver', 12.50, '2025-04-11');
SELECT * FROM gpugraph.match($$
  MATCH p = ANY SHORTEST (a WHERE a = $1)-[t:pays WHERE t.day > PREV(t.day)]->+(b WHERE b = $2)
  RETURN path_length(p), t.day, t.weight
$$, :'sender', :'receiver') AS m(payments int, days date[], amounts numeric[]);
SELECT relation, merges, merged_rows FROM gpugraph.merges;

\echo
\echo 'Remap: uuids to numbers from 0. A stranger gets NULL. This builds the copy that functions use.'
SELECT * FROM gpugraph_uuid.remap('pays', ARRAY[:'sender', :'receiver', md5('nobody')]::uuid[]);

\echo
\echo 'Subgraph: the payments among four accounts, with their ends numbered as the list is.'
SELECT src, dst, weight, src_idx, dst_idx FROM gpugraph_uuid.subgraph('pays', :'listed');

\echo
\echo 'Intersection: accounts that pay each other, with the product of the sums that go each way.'
CREATE VIEW paid_by WITH (security_invoker) AS SELECT dst AS src, src AS dst, weight FROM pays;
SELECT src, dst, round(weight) AS product FROM gpugraph_uuid.sparse_mul('pays', 'paid_by')
WHERE src < dst ORDER BY weight DESC LIMIT 3;

\echo
\echo 'The most central accounts.'
SELECT name, value FROM (SELECT * FROM gpugraph_uuid.pagerank('pays') ORDER BY value DESC LIMIT 3) top
JOIN accounts ON id = node ORDER BY value DESC;
