/* Every difference between PostgreSQL 15, 16, 17, 18 and 19 that matters here. */
#ifndef GPUGRAPH_COMPAT_H
#define GPUGRAPH_COMPAT_H

#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "commands/explain.h"
#include "storage/lock.h"
#include "utils/acl.h"
#include "utils/wait_event.h"

/* A later version may compile and yet be wrong: docs/development.md says what to review for one. */
#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 200000
#error "gpugraph supports PostgreSQL 15 to 19. Set PG_CONFIG to the pg_config of one of those."
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#define share_range_table(to, from) \
	((to)->rtable = (from)->rtable, (to)->permInfos = (from)->permInfos)
#define share_permissions(to, from) ((to)->rteperminfos = copyObject((from)->rteperminfos))
#define owns_relation(relid, role) object_ownercheck(RelationRelationId, relid, role)
#define check_execute(function, role) \
	object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE)
#define check_usage(schema, role) object_aclcheck(NamespaceRelationId, schema, role, ACL_USAGE)
#define expression_pathkey(root, expr, op, relids) \
	build_expression_pathkey(root, expr, op, relids, false)
#else
#define share_range_table(to, from) ((to)->rtable = (from)->rtable)
#define share_permissions(to, from) ((void) 0)
#define owns_relation(relid, role) pg_class_ownercheck(relid, role)
#define check_execute(function, role) pg_proc_aclcheck(function, role, ACL_EXECUTE)
#define check_usage(schema, role) pg_namespace_aclcheck(schema, role, ACL_USAGE)
#define expression_pathkey(root, expr, op, relids) \
	build_expression_pathkey(root, expr, NULL, op, relids, false)
#endif

#if PG_VERSION_NUM >= 160000
#define set_trigger_firing(table, name, fires) \
	EnableDisableTrigger(table, name, InvalidOid, fires, false, false, ShareRowExclusiveLock)
#else
#define set_trigger_firing(table, name, fires) \
	EnableDisableTrigger(table, name, fires, false, ShareRowExclusiveLock)
#endif

#if PG_VERSION_NUM >= 170000
#define holds_lock(tag, mode) LockHeldByMe(tag, mode, false)
#define named_wait_event(name) WaitEventExtensionNew(name)
#define new_wait_event_set(count) CreateWaitEventSet(NULL, count)
#define estimated_array_length(root, expr) estimate_array_length(root, expr)
#else
#define holds_lock(tag, mode) LockHeldByMe(tag, mode)
#define named_wait_event(name) PG_WAIT_EXTENSION
#define new_wait_event_set(count) CreateWaitEventSet(CurrentMemoryContext, count)
#define estimated_array_length(root, expr) estimate_array_length(expr)
#endif

/* The parts of stability.c's lists that not every version has. */
#if PG_VERSION_NUM >= 170000
#define is_json_syntax(node) (IsA(node, JsonConstructorExpr) || IsA(node, JsonExpr))
#define JSON_NODE_TAGS \
	T_JsonConstructorExpr, T_JsonValueExpr, T_JsonIsPredicate, T_JsonExpr, T_JsonBehavior
#elif PG_VERSION_NUM >= 160000
#define is_json_syntax(node) IsA(node, JsonConstructorExpr)
#define JSON_NODE_TAGS T_JsonConstructorExpr, T_JsonValueExpr, T_JsonIsPredicate
#else
#define is_json_syntax(node) false
#define JSON_NODE_TAGS
#endif

#if PG_VERSION_NUM >= 160000
#define json_constructor_arguments(node) \
	(IsA(node, JsonConstructorExpr) ? ((JsonConstructorExpr *) (node))->args : NIL)
#else
#define json_constructor_arguments(node) NIL
#endif

#if PG_VERSION_NUM >= 180000
#define GROUP_ENTRY_KIND RTE_GROUP
#define VERSIONED_QUERY_FIELDS(each) each(rteperminfos), each(hasGroupRTE)
#define VERSIONED_ENTRY_FIELDS(each) each(perminfoindex), each(groupexprs)
#elif PG_VERSION_NUM >= 160000
#define GROUP_ENTRY_KIND
#define VERSIONED_QUERY_FIELDS(each) each(rteperminfos)
#define VERSIONED_ENTRY_FIELDS(each) each(perminfoindex)
#else
#define GROUP_ENTRY_KIND
#define VERSIONED_QUERY_FIELDS(each)
#define VERSIONED_ENTRY_FIELDS(each) each(requiredPerms), each(checkAsUser), each(selectedCols)
#endif

#if PG_VERSION_NUM >= 190000
#define begin_index_scan(table, index, snapshot, keys) \
	index_beginscan(table, index, snapshot, NULL, keys, 0, SO_NONE)
#elif PG_VERSION_NUM >= 180000
#define begin_index_scan(table, index, snapshot, keys) \
	index_beginscan(table, index, snapshot, NULL, keys, 0)
#else
#define begin_index_scan(table, index, snapshot, keys) \
	index_beginscan(table, index, snapshot, keys, 0)
#endif

#if PG_VERSION_NUM >= 180000
#define is_virtual(column) ((column)->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL)
#define NOT_NULL_HAS_CONSTRAINT true
#define is_not_null_constraint(kind) ((kind) == CONSTRAINT_NOTNULL)
#else
#define is_virtual(column) false
#define NOT_NULL_HAS_CONSTRAINT false
#define is_not_null_constraint(kind) false
#endif

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#define EXECUTOR_RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count
#define EXECUTOR_RUN_ARGUMENTS query, direction, count
#define run_to_completion(query) ExecutorRun(query, ForwardScanDirection, 0)
#define run_without_moving(query) ExecutorRun(query, NoMovementScanDirection, 0)
#else
#define EXECUTOR_RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count, bool once
#define EXECUTOR_RUN_ARGUMENTS query, direction, count, once
#define run_to_completion(query) ExecutorRun(query, ForwardScanDirection, 0, true)
#define run_without_moving(query) ExecutorRun(query, NoMovementScanDirection, 0, false)
#endif

#if PG_VERSION_NUM >= 190000
#define begin_table_scan(table, snapshot) table_beginscan(table, snapshot, 0, NULL, SO_NONE)
#define join_parallel_scan(table, position) table_beginscan_parallel(table, position, SO_NONE)
#define run_planner(query, sql, options, values) pg_plan_query(query, sql, options, values, NULL)
#define MORE_PLANNER_PARAMETERS , ExplainState *explain
#define MORE_PLANNER_ARGUMENTS , explain
#define relation_hook build_simple_rel_hook
#define RELATION_HOOK_PARAMETERS PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *entry
#define RELATION_HOOK_ARGUMENTS root, rel, entry
#define statement_timer(query) ((query)->query_instr)
#define start_timer(timer) InstrStart(timer)
#define stop_timer(timer) InstrStop(timer)
#define node_milliseconds(node) INSTR_TIME_GET_MILLISEC((node)->instrument->instr.total)
#define resolve_function(name, arguments, count, types, ...) \
	func_get_detail(name, arguments, NIL, count, types, false, false, false, &(int){0}, __VA_ARGS__)
#define silence_escape_warnings(lexer) ((void) 0)
#define VERSIONED_PRINTABLE_TYPES OID8OID
/* A descriptor whose entries were set one by one needs this before a slot or a tuple may use it. */
#define finish_descriptor(columns) TupleDescFinalize(columns)
#else
#define begin_table_scan(table, snapshot) table_beginscan(table, snapshot, 0, NULL)
#define join_parallel_scan(table, position) table_beginscan_parallel(table, position)
#define run_planner(query, sql, options, values) pg_plan_query(query, sql, options, values)
#define MORE_PLANNER_PARAMETERS
#define MORE_PLANNER_ARGUMENTS
#define relation_hook get_relation_info_hook
#define RELATION_HOOK_PARAMETERS PlannerInfo *root, Oid relid, bool is_parent, RelOptInfo *rel
#define RELATION_HOOK_ARGUMENTS root, relid, is_parent, rel
#define statement_timer(query) ((query)->totaltime)
#define start_timer(timer) InstrStartNode(timer)
#define stop_timer(timer) InstrStopNode(timer, 0)
#define node_milliseconds(node) (1000 * (node)->instrument->total)
#define resolve_function(name, arguments, count, types, ...) \
	func_get_detail(name, arguments, NIL, count, types, false, false, false, __VA_ARGS__)
#define silence_escape_warnings(lexer) ((lexer)->escape_string_warning = false)
#define VERSIONED_PRINTABLE_TYPES
#define finish_descriptor(columns) ((void) 0)
#endif

/*
 * Calls date2timestamp, date2timestamptz or timestamp2timestamptz. A time beyond the new type's
 * range becomes an infinity, and sets the TimeOverflow, which starts as NO_TIME_OVERFLOW.
 */
#if PG_VERSION_NUM >= 190000
#include "nodes/miscnodes.h"
typedef ErrorSaveContext TimeOverflow;
#define NO_TIME_OVERFLOW \
	{ \
		T_ErrorSaveContext \
	}
#define convert_time(conversion, time, overflow) conversion##_safe(time, (Node *) (overflow))
#define has_overflowed(overflow) ((overflow).error_occurred)
#else
typedef int TimeOverflow;
#define NO_TIME_OVERFLOW 0
#define convert_time(conversion, time, overflow) conversion##_opt_overflow(time, overflow)
#define has_overflowed(overflow) ((overflow) != 0)
#endif

#endif
