-- Query a knowledge graph whose facts have labels, and which each reader sees only in part.
--
--   psql -f examples/knowledge_graph.sql
--
-- It all happens in one transaction that is rolled back. Making the reader's role needs CREATEROLE.
\set ON_ERROR_STOP on
CREATE EXTENSION IF NOT EXISTS gpugraph;
BEGIN;

-- 1. One table of things, and one of facts about them. A fact needs a clearance to be read.
CREATE TEMP TABLE things (id text PRIMARY KEY, kind text);
INSERT INTO things VALUES
  ('aspirin', 'drug'), ('ibuprofen', 'drug'), ('warfarin', 'drug'), ('compound 7', 'drug'),
  ('NSAID', 'class'), ('anticoagulant', 'class'), ('medicine', 'class'),
  ('COX-1', 'protein'), ('COX-2', 'protein'), ('VKORC1', 'protein'),
  ('clotting', 'process'), ('inflammation', 'process');

CREATE TEMP TABLE facts (src text, predicate text, dst text, clearance int);
INSERT INTO facts VALUES
  ('aspirin', 'is a', 'NSAID', 0), ('ibuprofen', 'is a', 'NSAID', 0),
  ('warfarin', 'is a', 'anticoagulant', 0), ('compound 7', 'is a', 'anticoagulant', 1),
  ('NSAID', 'is a', 'medicine', 0), ('anticoagulant', 'is a', 'medicine', 0),
  ('aspirin', 'inhibits', 'COX-1', 0), ('ibuprofen', 'inhibits', 'COX-2', 0),
  ('warfarin', 'inhibits', 'VKORC1', 0), ('compound 7', 'inhibits', 'COX-2', 1),
  ('COX-1', 'takes part in', 'clotting', 0), ('VKORC1', 'takes part in', 'clotting', 0),
  ('COX-2', 'takes part in', 'inflammation', 0);

ALTER TABLE facts ENABLE ROW LEVEL SECURITY;
CREATE POLICY cleared ON facts USING (clearance <= current_setting('app.clearance')::int);
CREATE ROLE knowledge_graph_reader;
GRANT SELECT ON things, facts TO knowledge_graph_reader;
GRANT knowledge_graph_reader TO CURRENT_USER;
SET LOCAL ROLE knowledge_graph_reader;
SET LOCAL app.clearance = 0;

-- 2. Every drug that is a medicine, through any number of classes.
PREPARE drugs_that_are(text) AS
SELECT * FROM gpugraph.match($$
  MATCH ANY (d:things WHERE d.kind = 'drug')-[f:facts WHERE f.predicate = 'is a']->+(c WHERE c = $1)
  RETURN d
$$, $1) AS m(drug text) ORDER BY drug;

EXECUTE drugs_that_are('medicine');

-- 3. Pairs of drugs that act on the same process.
SELECT * FROM gpugraph.match($$
  MATCH (a)-[f:facts WHERE f.predicate = 'inhibits']->()-[:facts]->(process:things),
        (b)-[g:facts WHERE g.predicate = 'inhibits']->()-[:facts]->(process)
  WHERE process.kind = 'process' AND a < b
  RETURN a, b, process
$$) AS m(drug text, other text, process text);

-- 4. How two things are related: the shortest chains of facts, read in either direction.
PREPARE relation_of(text, text) AS
SELECT * FROM gpugraph.match($$
  MATCH p = ALL SHORTEST (a WHERE a = $1)-[f:facts]-+(b WHERE b = $2)
  RETURN nodes(p), f.predicate
$$, $1, $2) AS m(things text[], predicates text[]) ORDER BY things;

EXECUTE relation_of('warfarin', 'inflammation');

-- 5. With a higher clearance, the same queries find more, and a shorter chain.
SET LOCAL app.clearance = 1;
EXECUTE drugs_that_are('medicine');
EXECUTE relation_of('warfarin', 'inflammation');

ROLLBACK;
