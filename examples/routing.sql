-- Route on a pgRouting edge table: a trip, the area that a depot serves, a table of travel times,
-- alternative routes, and a closed road.
--
--   psql -f examples/routing.sql
--
-- Everything made here is temporary. To use your own data, drop step 1 and name your table in place
-- of ways. SELECT gpugraph.track('ways') keeps a lasting table in the engine between calls.
\set ON_ERROR_STOP on
CREATE EXTENSION IF NOT EXISTS gpugraph;

-- 1. Sample data: a town of 40 x 40 crossings. Costs are in seconds, and as in pgRouting a negative
--    one closes a street in that direction. One street in five is one-way, and a few are closed.
DO $$ BEGIN PERFORM setseed(0.42); END $$;

CREATE TEMP TABLE ways AS
WITH streets AS (
  SELECT crossing AS source, crossing + step AS target, 20 + 60 * random() AS seconds, random() AS kind
  FROM generate_series(0, 1599) crossing, (VALUES (1), (40)) steps (step)
  WHERE crossing + step < 1600 AND (step = 40 OR crossing % 40 < 39))
SELECT row_number() OVER (ORDER BY source, target) AS id, source, target,
       CASE WHEN kind < 0.12 THEN -1 ELSE seconds END AS cost,
       CASE WHEN kind < 0.02 OR kind > 0.9 THEN -1 ELSE 1.1 * seconds END AS reverse_cost
FROM streets;

-- 2. A trip across town, as pgr_dijkstra gives it: each row has the street that leaves its node.
CREATE TEMP TABLE trip AS
SELECT step + 1 AS seq, node, coalesce(lead(id) OVER steps, -1) AS edge,
       coalesce(lead(distance) OVER steps - distance, 0) AS cost, distance AS agg_cost
FROM gpugraph.shortest_paths('ways', ARRAY[41], ARRAY[1558], weighted => true)
WINDOW steps AS (ORDER BY step);

SELECT count(*) - 1 AS streets, round(max(agg_cost) / 60) AS minutes FROM trip;

-- 3. Each crossing's nearest depot, if one is within ten minutes.
CREATE TEMP TABLE depots (node) AS VALUES (410), (430), (1220);

CREATE TEMP TABLE served AS
SELECT node, start AS depot, distance AS seconds
FROM gpugraph.distances('ways', ARRAY(SELECT node FROM depots), weighted => true,
                        max_distance => 600);

SELECT depot, count(*) AS crossings FROM served GROUP BY depot ORDER BY depot;

-- 4. The time from each depot to each other, as pgr_dijkstraCostMatrix gives it.
CREATE TEMP TABLE travel_times AS
SELECT start AS start_vid, node AS end_vid, distance AS agg_cost
FROM gpugraph.distances('ways', ARRAY(SELECT node FROM depots), weighted => true, per_start => true)
JOIN depots USING (node)
WHERE node <> start;

SELECT start_vid, end_vid, round(agg_cost / 60) AS minutes FROM travel_times ORDER BY 1, 2;

-- 5. The three quickest routes for the trip, as pgr_ksp gives them.
CREATE TEMP TABLE alternatives AS
SELECT * FROM gpugraph.match($$
  MATCH p = CHEAPEST 3 ACYCLIC (a WHERE a = $1)-[w:ways COST w.cost]->+(b WHERE b = $2)
  RETURN cost(p), nodes(p), w.id
$$, 41, 1558) AS m(agg_cost float8, nodes bigint[], edges bigint[]);

SELECT cardinality(edges) AS streets, round(agg_cost) AS seconds FROM alternatives ORDER BY agg_cost;

-- 6. The same trip when its tenth street is closed. A tracked table is not read again for this.
CREATE TEMP TABLE detour AS
SELECT * FROM gpugraph.match($$
  MATCH p = ANY CHEAPEST (a WHERE a = $1)-[w:ways WHERE w.id <> ALL ($3) COST w.cost]->+(b WHERE b = $2)
  RETURN cost(p), nodes(p), w.id
$$, 41, 1558, ARRAY(SELECT edge FROM trip WHERE seq = 10))
  AS m(agg_cost float8, nodes bigint[], edges bigint[]);

SELECT round(agg_cost - (SELECT max(agg_cost) FROM trip)) AS seconds_lost FROM detour;
