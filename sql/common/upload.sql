-- The aggregate through which parallel workers send the rows of a plan to an engine.

CREATE OR REPLACE FUNCTION upload_row(internal, bigint, bigint, VARIADIC "any") RETURNS internal
  AS 'MODULE_PATHNAME', 'gpugraph_upload_row' LANGUAGE c PARALLEL SAFE COST 4;
COMMENT ON FUNCTION upload_row IS 'internal: part of the aggregate upload';

CREATE OR REPLACE FUNCTION upload_combine(internal, internal) RETURNS internal
  AS 'MODULE_PATHNAME', 'gpugraph_upload_combine' LANGUAGE c PARALLEL SAFE;
COMMENT ON FUNCTION upload_combine IS 'internal: part of the aggregate upload';

CREATE OR REPLACE FUNCTION upload_finish(internal) RETURNS bytea
  AS 'MODULE_PATHNAME', 'gpugraph_upload_finish' LANGUAGE c STRICT PARALLEL SAFE;
COMMENT ON FUNCTION upload_finish IS 'internal: part of the aggregate upload';

CREATE OR REPLACE FUNCTION upload_deserialize(bytea, internal) RETURNS internal
  AS 'MODULE_PATHNAME', 'gpugraph_upload_deserialize' LANGUAGE c STRICT PARALLEL SAFE;
COMMENT ON FUNCTION upload_deserialize IS 'internal: part of the aggregate upload';

CREATE OR REPLACE AGGREGATE upload(bigint, bigint, VARIADIC "any") (
  SFUNC = upload_row, STYPE = internal, FINALFUNC = upload_finish, FINALFUNC_MODIFY = READ_WRITE,
  COMBINEFUNC = upload_combine, SERIALFUNC = upload_finish, DESERIALFUNC = upload_deserialize,
  PARALLEL = SAFE);
COMMENT ON AGGREGATE upload(bigint, bigint, VARIADIC "any") IS
  'internal: sends the rows of a relation to an engine';
