-- Follow money through accounts in time order: where it went, and whether it came back.
--
--   psql -f examples/laundering.sql
--
-- Everything made here is temporary. To use your own data, drop step 1 and name your tables in the
-- patterns. SELECT gpugraph.track('transfers') keeps a lasting table in the engine between calls.
\set ON_ERROR_STOP on
CREATE EXTENSION IF NOT EXISTS gpugraph;

-- 1. Sample data: 2,000 accounts make 20,000 everyday payments in 90 days. Each of 40 rings then
--    passes a sum round 3 to 5 accounts, a few hours apart, and each account keeps a little.
DO $$ BEGIN PERFORM setseed(0.42); END $$;

CREATE TEMP TABLE accounts AS
SELECT md5('account' || n)::uuid AS id, n AS number, n % 97 = 0 AS is_offshore
FROM generate_series(0, 1999) n;

CREATE TEMP TABLE transfers AS
WITH everyday AS (
  SELECT floor(2000 * random()) AS payer, floor(2000 * random()) AS payee,
         exp(2 + 7 * random()) AS amount, 90 * 24 * random() AS hour, NULL::int AS ring
  FROM generate_series(1, 20000)),
rings AS (
  SELECT ring, 3 + ring % 3 AS size, 2000 + 4000 * random() AS amount, 80 * 24 * random() AS hour
  FROM generate_series(1, 40) ring),
planted AS (
  SELECT 45 * ring + seat, 45 * ring + (seat + 1) % size, amount * 0.97 ^ seat, hour + 5 * seat, ring
  FROM rings, generate_series(0, size - 1) seat)
SELECT row_number() OVER (ORDER BY hour) AS id, md5('account' || payer)::uuid AS src,
       md5('account' || payee)::uuid AS dst, round(amount::numeric, 2) AS amount,
       timestamp '2025-01-01' + hour * interval '1 hour' AS at, ring
FROM (TABLE everyday UNION ALL TABLE planted) payments
WHERE payer <> payee;

-- 2. Chains: how money from one account reached offshore accounts, in up to four payments.
CREATE TEMP TABLE chains AS
SELECT * FROM gpugraph.match($$
  MATCH p = TRAIL (a WHERE a = $1)
        -[t:transfers WHERE t.at BETWEEN $2 AND $3 AND t.at > PREV(t.at)]->{1,4}
        (b:accounts WHERE b.is_offshore)
  RETURN b.number, path_length(p), min(t.amount), t.id
$$, (SELECT id FROM accounts WHERE number = 45), '2025-01-01', '2025-03-31')
  AS m(offshore_account int, hops int, at_most numeric, payments bigint[]);

SELECT * FROM chains ORDER BY at_most DESC, payments LIMIT 3;

-- 3. Cycles: money that comes back, with each payment within a day of the last and nearly as large.
CREATE TEMP TABLE cycles AS
SELECT * FROM gpugraph.match($$
  MATCH p = SIMPLE (a)
        -[t:transfers WHERE t.amount > 1000
            AND t.at > PREV(t.at) AND t.at <= PREV(t.at) + interval '1 day'
            AND t.amount BETWEEN 0.9 * PREV(t.amount) AND PREV(t.amount)]->{2,6}
        (a)
  RETURN a, nodes(p), t.id, max(t.amount) - min(t.amount)
$$) AS m(account uuid, accounts uuid[], payments bigint[], kept numeric);

SELECT cardinality(payments) AS length, count(*) AS cycles, sum(kept) AS kept
FROM cycles GROUP BY 1 ORDER BY 1;

-- 4. Features for a model: what was known when each payment was made, and nothing later.
CREATE TEMP TABLE features AS
SELECT * FROM gpugraph.match($$
  MATCH (a)-[t:transfers]->()
  OPTIONAL MATCH (payer)-[u:transfers WHERE u.at < t.at AND u.at >= t.at - interval '1 day']->(a)
  RETURN t.id, count(DISTINCT payer), coalesce(sum(u.amount), 0)
$$) AS m(id bigint, fan_in bigint, received numeric)
JOIN gpugraph.match($$
  MATCH (a)-[t:transfers]->()
  OPTIONAL MATCH (a)-[u:transfers WHERE u.at < t.at AND u.at >= t.at - interval '1 day']->(payee)
  RETURN t.id, count(DISTINCT payee)
$$) AS n(id bigint, fan_out bigint) USING (id)
JOIN gpugraph.match($$
  MATCH (a)-[t:transfers]->(b)
  OPTIONAL MATCH p = (b)-[u:transfers WHERE u.at < t.at AND u.at >= t.at - interval '1 day'
                            AND u.at > PREV(u.at)]->{1,4}(a)
  RETURN t.id, count(path_length(p))
$$) AS o(id bigint, cycles_closed bigint) USING (id);

SELECT ring IS NOT NULL AS in_a_ring, round(avg(fan_in), 2) AS fan_in, round(avg(fan_out), 2) AS fan_out,
       round(avg(received)) AS received, round(avg(cycles_closed), 2) AS cycles_closed
FROM features JOIN transfers USING (id) GROUP BY 1 ORDER BY 1;
