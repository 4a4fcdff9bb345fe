"""One call of each operator, and the relations that they read.

Each module here has CALLS, from a function's name to its arguments, and may have more TABLES, and
OVERLOADS as pairs of a name and arguments. All write a key as k(1) and a list of keys as keys(1, 2), so
that they serve every key type.
"""

import importlib
import pkgutil

import psycopg

SCHEMAS = {"bigint": "gpugraph", "uuid": "gpugraph_uuid", "text": "gpugraph_text"}
# For numbers from 0, each keeps their order. The text differs in length, after a long prefix.
KEY_OF_NUMBER = {
    "bigint": "$1",
    "uuid": "(lpad(to_hex($1 / 4), 16, '0') || lpad(to_hex($1 % 4 * 60), 16, '0'))::uuid",
    "text": "'customer:' || lpad($1::text, 9, '0') || repeat('é', ($1 % 11)::int)",
}
FAMILIES = [importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)]
CALLS = {name: arguments for family in FAMILIES for name, arguments in family.CALLS.items()}
OVERLOADS = [call for family in FAMILIES for call in getattr(family, "OVERLOADS", [])]


def key_functions(key_type, key_of_number):
    return f"""
        CREATE FUNCTION k(bigint) RETURNS {key_type} IMMUTABLE RETURN {key_of_number};
        CREATE FUNCTION keys(VARIADIC bigint[]) RETURNS {key_type}[] IMMUTABLE
          RETURN ARRAY(SELECT k(n) FROM unnest($1) n);"""


def tables(key_type, key_of_number=None):
    functions = key_functions(key_type, key_of_number or KEY_OF_NUMBER[key_type])
    return functions + "".join(getattr(f, "TABLES", "") for f in FAMILIES)


def query(name, key_type="bigint"):
    return f"SELECT * FROM {SCHEMAS[key_type]}.{name}({CALLS[name]})"


def table_names(db):
    own = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema ORDER BY 1"
    return [name for (name,) in db.rows(own)]


def drop_tables(db):
    db.execute(f"DROP FUNCTION k, keys CASCADE; DROP TABLE {', '.join(table_names(db))} CASCADE")


def keyed_functions(db):
    keyed = "SELECT proname FROM pg_proc WHERE pronamespace = 'gpugraph_uuid'::regnamespace"
    return sorted({name for (name,) in db.rows(keyed)})


def functions_of_key_order(db):
    """All but fastrp, which hashes the keys themselves, give the same for keys in the same order."""
    return [name for name in keyed_functions(db) if name != "fastrp"]


def functions_for(db, key_type):
    """The schema of each function that takes this type of key."""
    own = CALLS if key_type == "bigint" else keyed_functions(db)
    return dict.fromkeys(own, SCHEMAS[key_type]) | {"mini_batch": "gpugraph", "match": "gpugraph"}


def every_query(db, key_type):
    schemas = functions_for(db, key_type)
    calls = [*CALLS.items(), *OVERLOADS]
    return [f"SELECT * FROM {schemas[name]}.{name}({x})" for name, x in calls if name in schemas]


def key_columns(db):
    """Each table's first column, which holds keys."""
    first = "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum = 1"
    return {table: db.value(first, table) for table in table_names(db)}


def track_tables(db):
    for table in table_names(db):
        db.execute("SELECT gpugraph.track(%s)", (table,))


def reads(query, table):
    return f"'{table}'" in query or f'"{table}"' in query


def answer(db, name, key_type):
    """The call's rows, or its SQLSTATE if the tables' rows do not suit it."""
    try:
        return db.rows(query(name, key_type))
    except psycopg.DataError as error:
        return error.sqlstate


TABLES = tables("bigint")
QUERIES = {name: query(name) for name in CALLS}

# Runs until it is cancelled.
ENDLESS = (
    "SELECT count(*) FROM gpugraph.pagerank('g', tolerance => 0, max_iterations => 2000000000)"
)


def make_large_graph(db, name="large", edges=300000):
    db.execute(
        f"""CREATE TABLE {name} AS SELECT i % 20011 src, i * 7 % 19997 dst
            FROM generate_series(1, {edges}::int8) i"""
    )
