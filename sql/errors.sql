-- The text of the errors and warnings that a new user is likeliest to meet.
CREATE TABLE follows (id serial, since date, follower bigint, followee bigint);
SELECT * FROM gpugraph.edges('follows');

CREATE TABLE typed (src text, dst uuid, weight boolean);
SELECT * FROM gpugraph.edges('typed');

CREATE TABLE cased ("Src" int, "SRC" int, dst int);
SELECT * FROM gpugraph.edges('cased');

CREATE TABLE routes (id int, source int, target int);
SELECT * FROM gpugraph.renumber('routes');
SELECT * FROM gpugraph.renumber('typed');
SELECT * FROM gpugraph.pagerank('routes', weighted => true);
SELECT * FROM gpugraph.edges('follows_id_seq');
SELECT * FROM gpugraph.edges(0);

CREATE TABLE twice (key, idx) AS VALUES (7, 0), (7, 1);
SELECT * FROM gpugraph.renumber('twice');

SELECT * FROM gpugraph.subgraph('routes', '{{1,2},{3,4}}');
SELECT * FROM gpugraph.array_subgraph('{1,2}', '{1}', '{1}');
SELECT * FROM gpugraph.array_renumber('{1}', NULL);
SELECT * FROM gpugraph.count_keys('twice', -2);
SELECT * FROM gpugraph.k_hop('routes', '{1}', 1, 'up');
SELECT * FROM gpugraph.pagerank('routes', damping => 'NaN');

CREATE VIEW recent AS SELECT source, target FROM routes WHERE random() < 2;
SELECT gpugraph.prewarm('routes');
SELECT gpugraph.track('recent');

DROP VIEW recent;
DROP TABLE follows, typed, cased, routes, twice;
