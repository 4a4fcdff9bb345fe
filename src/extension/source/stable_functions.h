/*
 * The functions that a resident copy may depend on: those whose result only their arguments
 * decide.
 */
#ifndef GPUGRAPH_STABLE_FUNCTIONS_H
#define GPUGRAPH_STABLE_FUNCTIONS_H

/*
 * Returns why the function is not allowed, or NULL. Sets `uses_time_zone` if the function is
 * allowed, but depends on the time zone or its abbreviations too.
 */
extern const char *function_obstacle(Oid function, bool is_explicit_cast, bool *uses_time_zone);

/* Whether values of this type are printed alike under all settings. */
extern bool prints_without_settings(Oid type);

#endif
