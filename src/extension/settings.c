/* Defining the settings. docs/reference.md describes them. */
#include "postgres.h"

#include "settings.h"
#include "utils/guc.h"

int setting_device = DEVICE_AUTO;
double setting_memory_limit;
int setting_cuda_device;
int setting_cpu_threads;
int setting_log_limit_kb = 16384;
int setting_log_retention = 300;

static const struct config_enum_entry devices[] = {
	{"cuda", DEVICE_CUDA, false},
	{"cpu", DEVICE_CPU, false},
	{"auto", DEVICE_AUTO, false},
	{NULL, 0, false},
};

const char *
device_name(Device device)
{
	return devices[device].name;
}

void
settings_define(void)
{
	DefineCustomEnumVariable(
		"gpugraph.device", "Selects the engine that runs gpugraph's functions.",
		"With auto, the CPU engine stands in where the GPU cannot be used.", &setting_device,
		DEVICE_AUTO, devices, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomRealVariable(
		"gpugraph.memory_limit",
		"Sets the memory that an engine may hold, working memory included.",
		"0 means 80% of the GPU's memory, or for a device that uses the host's memory, "
		"25% of RAM or of the cgroup's limit.",
		&setting_memory_limit, 0, 0, 1e15, PGC_SIGHUP, GUC_UNIT_BYTE, NULL, NULL, NULL);
	DefineCustomIntVariable("gpugraph.cuda_device", "Selects the GPU.",
							"A change restarts the CUDA engine.", &setting_cuda_device, 0, 0, 1023,
							PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"gpugraph.cpu_threads", "Sets the most threads that a call on the CPU engine uses.",
		"0 means one for each core that the server may use. A change restarts the CPU engine.",
		&setting_cpu_threads, 0, 0, 4096, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"gpugraph.log_limit", "Sets how much of a transaction's writes is logged for merging.",
		"After a larger one, the next call reads the table again.", &setting_log_limit_kb, 16384, 0,
		262144, PGC_SUSET, GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable("gpugraph.log_retention",
							"Sets how long written rows are kept for merging.",
							"A copy that is further behind is read again.", &setting_log_retention,
							300, 0, 86400, PGC_SIGHUP, GUC_UNIT_S, NULL, NULL, NULL);
	MarkGUCPrefixReserved(EXTENSION_NAME);
}
