-- Recommend products from past orders, and check the recommendations against the orders that followed.
--
--   psql -f examples/recommendations.sql
--
-- Everything made here is temporary. To use your own data, replace step 1 and the date in step 2.
\set ON_ERROR_STOP on
CREATE EXTENSION IF NOT EXISTS gpugraph;

-- 1. Sample data: a year of orders by 1,000 customers, for 600 products in 20 departments.
--    Four in five orders are from the customer's favourite department. Both kinds of id start at 0.
DO $$ BEGIN PERFORM setseed(0.42); END $$;

CREATE TEMP TABLE orders AS
SELECT customer,
       30 * CASE WHEN random() < 0.8 THEN customer % 20 ELSE floor(random() * 20)::int END
         + floor(random() ^ 2 * 30)::int AS product,
       date '2024-01-01' + floor(random() * 366)::int AS day
FROM generate_series(0, 999) customer, generate_series(1, 10);

-- 2. Split by time. Only a product that is new to the customer counts as a hit.
\set cutoff '2024-11-01'

CREATE TEMP VIEW bought WITH (security_invoker) AS
SELECT customer AS src, product AS dst FROM orders WHERE day < :'cutoff';

CREATE TEMP TABLE held_out AS
SELECT customer, product FROM orders WHERE day >= :'cutoff'
EXCEPT TABLE bought;

-- 3. Ten products for each customer, by random walks from the customer.
CREATE TEMP TABLE recommendations AS
SELECT 'personalized_pagerank' AS method, start AS customer, node AS product
FROM gpugraph.personalized_pagerank('bought', ARRAY(SELECT customer FROM held_out), top => 10,
                                    tolerance => 1e-4, bipartite => true, exclude_neighbours => true);

-- 4. Ten by embeddings. fastrp takes one set of keys, so products get negative ones. Odd and even hops
--    from a node end on different sides of the graph, so a product is embedded by its second hop, and a
--    customer by the third. Both are then mixtures of the products' random vectors.
CREATE TEMP VIEW links WITH (security_invoker) AS SELECT src, -1 - dst AS dst FROM bought;

CREATE TEMP TABLE customers AS
SELECT * FROM gpugraph.fastrp('links', hop_weights => '{0,0,1}') WHERE node >= 0;
CREATE TEMP TABLE products AS
SELECT -1 - node AS node, features FROM gpugraph.fastrp('links', hop_weights => '{0,1}') WHERE node < 0;

INSERT INTO recommendations
SELECT 'fastrp', src, dst
FROM gpugraph.nearest('customers', 'products', top => 10, metric => 'cosine', exclude => 'bought',
                      nodes => ARRAY(SELECT customer FROM held_out));

-- 5. A baseline to beat: the ten best sellers that the customer has not bought.
INSERT INTO recommendations
WITH sales AS MATERIALIZED (SELECT dst AS product, count(*) FROM bought GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 50)
SELECT 'best_sellers', customer, product
FROM (SELECT customer, product, row_number() OVER (PARTITION BY customer ORDER BY count DESC, product) AS place
      FROM (SELECT DISTINCT customer FROM held_out) c, sales
      WHERE (customer, product) NOT IN (TABLE bought)) ranked
WHERE place <= 10;

-- 6. Recall at 10: the share of the held-out orders that were recommended.
CREATE TEMP TABLE recalls AS
SELECT method, count(h.customer) AS hits, (SELECT count(*) FROM held_out) AS held_out,
       round(count(h.customer)::numeric / (SELECT count(*) FROM held_out), 3) AS recall
FROM recommendations LEFT JOIN held_out h USING (customer, product)
GROUP BY method;

SELECT * FROM recalls ORDER BY recall DESC, method;
