// The exceptions that operators throw. api.cu turns an Error into a Failure, which the extension
// raises as a SQL error with the same SQLSTATE, message and hint.
#pragma once

#include <cinttypes>
#include <cstdarg>
#include <cstdio>

#include "operation.h"

namespace gpugraph {

namespace sqlstate {
constexpr const char *not_supported = "0A000";
constexpr const char *out_of_range = "22003";
constexpr const char *null_not_allowed = "22004";
constexpr const char *invalid_argument = "22023";
constexpr const char *shape_mismatch = "2202E";
constexpr const char *repeated_key = "23505";
constexpr const char *out_of_memory = "53200";
constexpr const char *past_limit = "54000";
constexpr const char *cancelled = "57014";
constexpr const char *engine_failure = "58000";
constexpr const char *internal = "XX000";
}  // namespace sqlstate

// throw Error(sqlstate::..., "lower-case message").with_hint("A sentence.");
struct Error {
  Failure failure{};

  explicit Error(const Failure &failure) : failure(failure) {}
  Error(const char *sqlstate, const char *format, ...) __attribute__((format(printf, 3, 4)));
  Error with_hint(const char *hint) const;
};

// Unwinds a request that must free its memory and start again later. Only api.cu catches it.
struct Retry {};

// A message or a hint that does not fit in a Failure is cut short.
inline Error::Error(const char *sqlstate, const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(failure.message, sizeof failure.message, format, values);
  va_end(values);
  snprintf(failure.sqlstate, sizeof failure.sqlstate, "%s", sqlstate);
}

inline Error Error::with_hint(const char *hint) const {
  Error hinted = *this;
  snprintf(hinted.failure.hint, sizeof hinted.failure.hint, "%s", hint);
  return hinted;
}

}  // namespace gpugraph
