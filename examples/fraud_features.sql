-- Build a table of graph features for a fraud model, one row an account, from a table of transfers.
--
--   psql -f examples/fraud_features.sql
--
-- Everything made here is temporary. To use your own data, replace step 1.
\set ON_ERROR_STOP on
CREATE EXTENSION IF NOT EXISTS gpugraph;

-- 1. Sample data. Accounts 1 to 2000 pay each other at random. Six rings of eight accounts, 9010 to
--    9017, 9020 to 9027 and so on, pass money around. The first four rings also pay outsiders.
--    Two accounts have been flagged in each ring but the last.
DO $$ BEGIN PERFORM setseed(0.42); END $$;

CREATE TEMP TABLE accounts (id bigint PRIMARY KEY, flagged boolean NOT NULL);
CREATE TEMP TABLE transfers (payer bigint, payee bigint, amount numeric(12, 2));

INSERT INTO accounts
SELECT id, false FROM generate_series(1, 2000) id
UNION ALL
SELECT 9000 + 10 * ring + seat, ring < 6 AND seat IN (0, 4)
FROM generate_series(1, 6) ring, generate_series(0, 7) seat;

INSERT INTO transfers
SELECT payer, 1 + floor(random() * 2000), 5 + random() * 200
FROM generate_series(1, 2000) payer, generate_series(1, 5)
UNION ALL
SELECT id, id / 10 * 10 + (id % 10 + step) % 8, 500 + random() * 500
FROM accounts, generate_series(1, 3) step WHERE id > 9000
UNION ALL
SELECT id, 1 + floor(random() * 2000), 50 + random() * 100
FROM accounts WHERE id BETWEEN 9010 AND 9047;

-- 2. Views give the columns the names that gpugraph looks for. A row with one NULL end makes a node
--    of an account that has no transfers.
CREATE TEMP VIEW payments AS
SELECT payer AS src, payee AS dst, amount AS weight FROM transfers
UNION ALL
SELECT id, NULL, NULL FROM accounts;

-- Here the known risk is 0 or 1. A model's score from an earlier run would serve too.
CREATE TEMP VIEW known_risk AS
SELECT id AS node, ARRAY[flagged::int] AS features FROM accounts;

-- 3. The features. One statement reads the transfers once for all four functions.
CREATE TEMP TABLE fraud_features AS
SELECT node AS account,
       flagged,
       -- A small component trades only with itself.
       component,
       count(*) OVER (PARTITION BY component) AS component_size,
       -- Ordinary customers' counterparties seldom pay each other.
       triangles,
       clustering,
       -- Where money that starts at a flagged account tends to be.
       reach.value AS flagged_pagerank,
       -- The counterparties' mean risk, weighted by the amounts paid and received.
       nearby.features[1] AS neighbour_risk
FROM gpugraph.components('payments')
JOIN gpugraph.triangles('payments') USING (node)
JOIN gpugraph.pagerank('payments', weighted => true,
                       personalize => ARRAY(SELECT id FROM accounts WHERE flagged)) reach USING (node)
JOIN gpugraph.spmm('payments', 'known_risk', direction => 'both', reduce => 'mean') nearby USING (node)
JOIN accounts ON id = node;

-- 4. Findings.
\echo Accounts not yet flagged that the most flagged money reaches:
SELECT account, round(flagged_pagerank::numeric, 4) AS flagged_pagerank,
       round(neighbour_risk::numeric, 2) AS neighbour_risk, triangles, component_size
FROM fraud_features
WHERE NOT flagged
ORDER BY fraud_features.flagged_pagerank DESC, account
LIMIT 10;

\echo Closed, tightly knit groups, whether or not anyone in them is flagged:
SELECT component, count(*) AS accounts, count(*) FILTER (WHERE flagged) AS flagged,
       round(avg(clustering)::numeric, 2) AS clustering
FROM fraud_features
WHERE component_size BETWEEN 3 AND 50
GROUP BY component
HAVING avg(clustering) > 0.5
ORDER BY component;
