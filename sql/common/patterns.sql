-- Patterns. Their variables have any key type, so there is one function for all three.

CREATE OR REPLACE FUNCTION match(query text) RETURNS SETOF record
  AS 'MODULE_PATHNAME', 'gpugraph_match'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION match(text) IS 'the matches of a graph pattern, written in GQL';

CREATE OR REPLACE FUNCTION match(query text, VARIADIC parameters "any") RETURNS SETOF record
  AS 'MODULE_PATHNAME', 'gpugraph_match'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION match(text, "any") IS 'the matches of a graph pattern with parameters $1, $2 and so on';
