-- Whatever the default privileges are. Each view shows a caller only what a SELECT would.
GRANT SELECT ON resident, progress, merges TO PUBLIC;
