-- Recommend friends from the past, and check the recommendations against what happened next.
--
--   psql -f examples/link_prediction.sql
--
-- Everything made here is temporary. To use your own data, replace step 1 and the date in step 2.
\set ON_ERROR_STOP on
CREATE EXTENSION IF NOT EXISTS gpugraph;

-- 1. Sample data: a year of friendships among 2,000 people in circles of 25.
--    Four in five stay within a circle.
DO $$ BEGIN PERFORM setseed(0.42); END $$;

CREATE TEMP TABLE friendships AS
WITH meetings AS (
  SELECT person,
         CASE WHEN random() < 0.8 THEN person / 25 * 25 + floor(random() * 25)::int
              ELSE floor(random() * 2000)::int END AS other,
         date '2024-01-01' + floor(random() * 366)::int AS day
  FROM generate_series(0, 1999) person, generate_series(1, 8))
SELECT least(person, other) AS person, greatest(person, other) AS friend, min(day) AS since
FROM meetings
WHERE person <> other
GROUP BY 1, 2;

-- 2. Split by time. A random split would let the future leak into the recommendations.
\set cutoff '2024-11-01'

CREATE TEMP VIEW past WITH (security_invoker) AS
SELECT person AS src, friend AS dst FROM friendships WHERE since < :'cutoff';

-- Each new friendship, as seen from each of its ends.
CREATE TEMP TABLE held_out AS
SELECT person AS src, friend AS dst FROM friendships WHERE since >= :'cutoff'
UNION
SELECT friend, person FROM friendships WHERE since >= :'cutoff'
EXCEPT
(SELECT src, dst FROM past UNION SELECT dst, src FROM past);

-- 3. Ten recommendations for each person, by each metric.
CREATE TEMP TABLE recommendations AS
SELECT method, src, dst
FROM unnest(ARRAY['common', 'jaccard', 'adamic_adar']) method,
     gpugraph.similar_nodes('past', ARRAY(SELECT DISTINCT src FROM held_out),
                            top => 10, metric => method);

-- A baseline to beat: offer everyone the ten people with the most friends.
INSERT INTO recommendations
SELECT 'most_popular', src, key
FROM (SELECT DISTINCT src FROM held_out) people, gpugraph.count_keys('past', top => 10);

-- 4. The hit rate: the share of held-out edges that were recommended.
CREATE TEMP TABLE hit_rates AS
SELECT method, count(h.src) AS hits, (SELECT count(*) FROM held_out) AS held_out,
       round(count(h.src)::numeric / (SELECT count(*) FROM held_out), 3) AS hit_rate
FROM recommendations LEFT JOIN held_out h USING (src, dst)
GROUP BY method;

SELECT * FROM hit_rates ORDER BY hit_rate DESC, method;
