/* The SQL functions on sparse tensors. */
#include "postgres.h"

#include "function.h"

SQL_FUNCTION(array_sparse_coalesce, .order = {1}, .rows = {0, 1})(Call *call)
{
}

SQL_FUNCTION(array_sparse_mul, .order = {1}, .rows = {0, 1})(Call *call)
{
}

SQL_FUNCTION(array_sparse_add, .order = {1}, .rows = {0, 1})(Call *call)
{
}

SQL_FUNCTION(array_sparse_mask, .order = {1}, .rows = {0, 1})(Call *call)
{
}
