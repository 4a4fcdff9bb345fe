/*
 * Lending GPU memory to the client, so that a mini-batch never leaves the device.
 *
 * A loan is an object in the engine that this backend keeps pinned between statements. The engine
 * frees it when the pin is released, or when the backend's socket closes, however the backend ends.
 * The right to borrow is EXECUTE on the SQL function.
 */
#include "postgres.h"

#include "call/function.h"
#include "client/device.h"
#include "miscadmin.h"
#include "sql/batch_arguments.h"
#include "utils/backend_status.h"
#include "utils/memutils.h"

static struct
{
	MemoryContext memory; /* owns the pin; NULL if there is no loan */
	Pin *pin;
	/* A client may keep its mapping for ever, so no other role's batch is written there. */
	Oid role;
	Oid outer_role; /* outside any SECURITY DEFINER function */
} loan;

PG_FUNCTION_INFO_V1(gpugraph_lend_mini_batch);

static void
end_loan(void)
{
	if (loan.memory != NULL)
		MemoryContextDelete(loan.memory);
	memset(&loan, 0, sizeof loan);
}

static void
refuse_loan(const char *reason)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("GPU memory is lent only %s", reason),
			errhint("Use gpugraph.mini_batch instead."));
}

/* The handle of the caller's loan, which is opened if need be. */
static uint64
current_loan(void)
{
	if (MyBEEntry == NULL || MyBEEntry->st_clientaddr.addr.ss_family != AF_UNIX)
		refuse_loan("over a Unix socket");

	/* This also notices an engine that has ended, which closes the loan's pin. */
	Lease *lease = lease_selected_device();

	if (lease_device_of(lease) != DEVICE_CUDA)
		refuse_loan("by the CUDA engine");
	if (loan.pin == NULL || pinned_handle(loan.pin) == 0 || loan.role != GetUserId() ||
		loan.outer_role != GetOuterUserId())
	{
		Reply reply;

		end_loan();
		loan.memory =
			AllocSetContextCreate(TopMemoryContext, "gpugraph loan", ALLOCSET_SMALL_SIZES);
		lease_call(lease, &(Operation){.name = "open_loan"}, NULL, &reply);
		loan.pin = pin_handle(lease, reply.handle, loan.memory);
		loan.role = GetUserId();
		loan.outer_role = GetOuterUserId();
	}
	lease_end(lease);
	return pinned_handle(loan.pin);
}

static void
pass_lending_arguments(Call *call)
{
	uint64 handle = current_loan();

	call_add(call, "loan", ARGUMENT_OBJECT)->value.integer = (int64) handle;
	pass_batch_arguments(call);
}

/* After an error the engine may still be writing to the buffer, so the next call gets another. */
Datum
gpugraph_lend_mini_batch(PG_FUNCTION_ARGS)
{
	static const SqlFunction function = {.name = "lend_mini_batch",
										 .pass_arguments = pass_lending_arguments};
	volatile Datum row = 0;

	PG_TRY();
	{
		row = function_call(&function, fcinfo);
	}
	PG_CATCH();
	{
		end_loan();
		PG_RE_THROW();
	}
	PG_END_TRY();
	return row;
}
