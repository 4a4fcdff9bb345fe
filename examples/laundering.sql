-- Follow money through accounts in time order: where it went, whether it came back, and how much a
-- model gains from knowing that.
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

-- 4. Features for a model: what was known when each payment was made, and nothing later. In the
--    day before, who paid the payer and whom did it pay? Did it get about this sum? Is this a way back?
CREATE TEMP TABLE features AS
SELECT * FROM gpugraph.match($$
  MATCH (a)-[t:transfers]->()
  OPTIONAL MATCH (payer)-[u:transfers WHERE u.at < t.at AND u.at >= t.at - interval '1 day']->(a)
  RETURN t.id, count(DISTINCT payer), coalesce(sum(u.amount), 0)
$$) AS m(id bigint, fan_in bigint, received numeric)
JOIN gpugraph.match($$
  MATCH (a)-[t:transfers]->()
  OPTIONAL MATCH (a)-[u:transfers WHERE u.at < t.at AND u.at >= t.at - interval '1 day']->(payee)
  RETURN t.id, count(DISTINCT payee), coalesce(sum(u.amount), 0)
$$) AS n(id bigint, fan_out bigint, paid numeric) USING (id)
JOIN gpugraph.match($$
  MATCH (a)-[t:transfers]->()
  OPTIONAL MATCH ()-[u:transfers WHERE u.at < t.at AND u.at >= t.at - interval '1 day'
                     AND u.amount BETWEEN t.amount AND t.amount / 0.9]->(a)
  RETURN t.id, count(u)
$$) AS p(id bigint, passed_on bigint) USING (id)
JOIN gpugraph.match($$
  MATCH (a)-[t:transfers]->(b)
  OPTIONAL MATCH p = (b)-[u:transfers WHERE u.at < t.at AND u.at >= t.at - interval '1 day'
                            AND u.at > PREV(u.at)]->{1,4}(a)
  RETURN t.id, count(path_length(p))
$$) AS o(id bigint, cycles_closed bigint) USING (id);

SELECT ring IS NOT NULL AS in_a_ring, round(avg(fan_in), 2) AS fan_in, round(avg(fan_out), 2) AS fan_out,
       round(avg(received)) AS received, round(avg(passed_on), 2) AS passed_on,
       round(avg(cycles_closed), 2) AS cycles_closed
FROM features JOIN transfers USING (id) GROUP BY 1 ORDER BY 1;

-- 5. A model: naive Bayes, which counts how often each value of a feature occurs inside and outside the
--    rings. It learns from the first 50 days, once with only the payment's own columns and once with the
--    graph's features too. Average precision says how well it then ranks the later payments: 1 is perfect.
CREATE TEMP TABLE evidence AS
SELECT id, ring IS NOT NULL AS in_a_ring, at < '2025-02-20' AS is_training, feature, value, of_graph
FROM transfers JOIN features USING (id), LATERAL (VALUES
  ('amount', round(ln(amount)), false), ('weekday', extract(dow FROM at), false),
  ('fan_in', least(fan_in, 2), true), ('fan_out', least(fan_out, 2), true),
  ('received', round(ln(1 + received) / 2), true), ('paid', round(ln(1 + paid) / 2), true),
  ('passed_on', least(passed_on, 1), true), ('cycles_closed', least(cycles_closed, 1), true)
) f(feature, value, of_graph);

CREATE TEMP TABLE models AS
WITH counts AS (
  SELECT feature, value, count(*) FILTER (WHERE in_a_ring) + 0.1 AS inside,
         count(*) FILTER (WHERE NOT in_a_ring) + 0.1 AS outside
  FROM evidence WHERE is_training GROUP BY 1, 2),
weights AS (
  SELECT feature, value, ln(inside / sum(inside) OVER w) - ln(outside / sum(outside) OVER w) AS weight
  FROM counts WINDOW w AS (PARTITION BY feature)),
scores AS (
  SELECT uses_graph, in_a_ring, sum(weight) AS score
  FROM evidence JOIN weights USING (feature, value), (VALUES (false), (true)) m(uses_graph)
  WHERE NOT is_training AND (uses_graph OR NOT of_graph) GROUP BY uses_graph, id, in_a_ring),
ranked AS (
  SELECT *, avg(in_a_ring::int) OVER (PARTITION BY uses_graph ORDER BY score DESC) AS precision
  FROM scores)
SELECT uses_graph, round(avg(precision), 2) AS average_precision FROM ranked WHERE in_a_ring GROUP BY 1;

SELECT * FROM models ORDER BY uses_graph;
