# The two engines, from one set of sources. A file named *_cuda.cu or *_cpu.cu belongs to one alone.

NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
WITH_CUDA ?= $(if $(NVCC),yes,no)
CUDA_HOME ?= $(if $(NVCC),$(abspath $(dir $(realpath $(NVCC)))..))
# Code for 8.0 also runs on 8.6 and 8.9.
RELEASE_CUDA_ARCH = 75 80 90
ifndef CUDA_ARCH
LOCAL_ARCH := $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null \
	| tr -d . | awk '$$1 >= 75' | sort -nu)
TOOLKIT_ARCH := $(if $(NVCC),$(subst compute_,,$(shell $(NVCC) --list-gpu-arch)))
CUDA_ARCH := $(or $(filter $(TOOLKIT_ARCH),$(LOCAL_ARCH)),$(RELEASE_CUDA_ARCH))
endif

# The engines share nothing with PostgreSQL's build, so they take neither its compiler nor its flags.
ENGINE_CC ?= cc
ENGINE_CXX ?= c++
ENGINE_INCLUDES = -Isrc -Icuda
ENGINE_WARNINGS = -Wall -Wextra $(WERROR)
# CHECKED=yes turns on the invariants of cuda/. See INVARIANT in cuda/runtime/platform.h.
CHECK_FLAGS = $(if $(filter yes,$(CHECKED)),-DGPUGRAPH_CHECKED)
ENGINE_CFLAGS = -std=gnu11 -O2 -D_GNU_SOURCE $(ENGINE_INCLUDES) $(ENGINE_WARNINGS)

# Thrust comes from the system (libthrust-dev), or else from the CUDA toolkit.
THRUST_INCLUDES = $(if $(wildcard /usr/include/thrust),,$(addprefix -isystem ,\
	$(wildcard $(CUDA_HOME)/include/cccl $(CUDA_HOME)/include)))
CPU_CXXFLAGS = -std=c++17 -O2 -ffp-contract=off -DTHRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_TBB \
	$(if $(filter x86_64,$(shell uname -m)),-mpopcnt) \
	$(ENGINE_INCLUDES) $(THRUST_INCLUDES) $(ENGINE_WARNINGS) $(CHECK_FLAGS)

NVCC_HOST_OPTIMIZATION ?= -O2
# The newest architecture also gets PTX, which the driver compiles for GPUs that are newer still.
NVCC_FLAGS = -std=c++17 $(NVCC_HOST_OPTIMIZATION) --extended-lambda --expt-relaxed-constexpr $(ENGINE_INCLUDES) \
	$(foreach arch,$(CUDA_ARCH),-gencode arch=compute_$(arch),code=sm_$(arch)) \
	-gencode arch=compute_$(lastword $(CUDA_ARCH)),code=compute_$(lastword $(CUDA_ARCH)) \
	$(if $(WERROR),-Werror all-warnings) $(CHECK_FLAGS)

DEVICE_SOURCES = $(wildcard cuda/*.cu cuda/*/*.cu cuda/*/*/*.cu)
SERVER_OBJECTS = $(patsubst src/engine/%.c,$(BUILD)/server/%.o,$(wildcard src/engine/*.c))
CPU_OBJECTS = $(patsubst cuda/%.cu,$(BUILD)/cpu/%.o,$(filter-out %_cuda.cu,$(DEVICE_SOURCES)))
CUDA_OBJECTS = $(patsubst cuda/%.cu,$(BUILD)/cuda/%.o,$(filter-out %_cpu.cu,$(DEVICE_SOURCES)))

# Most of what nvcc and clang-tidy spend on a file goes into its headers. A unit includes all the
# files of one folder, so two files of a folder must not give their private things the same name.
DEVICE_FOLDERS = $(sort $(patsubst %/,%,$(dir $(DEVICE_SOURCES))))
# The files of folder $(1), but for those of the engine $(2).
files_of_unit = $(filter-out %_$(2).cu,$(wildcard $(1)/*.cu))
ifeq ($(CUDA_UNITS),yes)
CUDA_OBJECTS = $(DEVICE_FOLDERS:cuda%=$(BUILD)/cuda%/unit.o)
endif

ENGINES = $(BUILD)/gpugraph-cpu $(if $(filter yes,$(WITH_CUDA)),$(BUILD)/gpugraph-cuda)

all: engines
engines: $(ENGINES)

$(BUILD)/server/%.o: src/engine/%.c $(BUILD)/server/options
	@mkdir -p $(@D)
	$(ENGINE_CC) $(ENGINE_CFLAGS) $(SANITIZER_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/cpu/%.o: cuda/%.cu $(BUILD)/cpu/options
	@mkdir -p $(@D)
	$(ENGINE_CXX) $(CPU_CXXFLAGS) $(SANITIZER_FLAGS) -MMD -MP -x c++ -c $< -o $@

$(BUILD)/cuda/%.o: cuda/%.cu $(BUILD)/cuda/options
	@mkdir -p $(@D)
	$(NVCC) $(NVCC_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/%/unit.o: $(BUILD)/cuda/options
	@mkdir -p $(@D)
	printf '#include "%s"\n' $(abspath $(call files_of_unit,$*,cpu)) >$(@:.o=.cu)
	$(NVCC) $(NVCC_FLAGS) -MMD -MP -c $(@:.o=.cu) -o $@

# Each of these files is rewritten only when its options change, and its objects are then rebuilt.
$(BUILD)/server/options: OPTIONS = $(SANITIZER_FLAGS)
$(BUILD)/cpu/options: OPTIONS = $(SANITIZER_FLAGS) $(CHECK_FLAGS)
$(BUILD)/cuda/options: OPTIONS = $(CUDA_ARCH) $(CHECK_FLAGS) $(NVCC_HOST_OPTIMIZATION)
$(BUILD)/server/options $(BUILD)/cpu/options $(BUILD)/cuda/options: FORCE
	@mkdir -p $(@D)
	@echo $(OPTIONS) | cmp -s - $@ || echo $(OPTIONS) >$@

$(BUILD)/gpugraph-cpu: $(SERVER_OBJECTS) $(CPU_OBJECTS)
	$(ENGINE_CXX) $(SANITIZER_FLAGS) $^ -pthread -ltbb -o $@

$(BUILD)/gpugraph-cuda: $(SERVER_OBJECTS) $(CUDA_OBJECTS)
	$(NVCC) -Wno-deprecated-gpu-targets $^ -o $@

# The tests of the primitives: a program for each engine, made of its two lowest layers.
PRIMITIVE_TESTS = $(wildcard test/primitives/*.cu)
with_tests = $(patsubst %.cu,$(BUILD)/$(1)/%.o,$(PRIMITIVE_TESTS)) \
	$(filter $(BUILD)/$(1)/runtime/% $(BUILD)/$(1)/primitives/%,$(2))

$(BUILD)/cpu/test/%.o: test/%.cu $(BUILD)/cpu/options
	@mkdir -p $(@D)
	$(ENGINE_CXX) $(CPU_CXXFLAGS) $(SANITIZER_FLAGS) -MMD -MP -x c++ -c $< -o $@

$(BUILD)/cuda/test/%.o: test/%.cu $(BUILD)/cuda/options
	@mkdir -p $(@D)
	$(NVCC) $(NVCC_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/primitives-cpu: $(call with_tests,cpu,$(CPU_OBJECTS))
	$(ENGINE_CXX) $(SANITIZER_FLAGS) $^ -pthread -ltbb -o $@

$(BUILD)/primitives-cuda: $(call with_tests,cuda,$(CUDA_OBJECTS))
	$(NVCC) -Wno-deprecated-gpu-targets $^ -o $@

-include $(wildcard $(BUILD)/*/test/primitives/*.d)
-include $(SERVER_OBJECTS:.o=.d) $(CPU_OBJECTS:.o=.d) $(CUDA_OBJECTS:.o=.d)

install: install-engines
install-engines: engines installdirs
	$(INSTALL_PROGRAM) $(ENGINES) '$(DESTDIR)$(pkglibdir)/'

uninstall: uninstall-engines
uninstall-engines:
	rm -f '$(DESTDIR)$(pkglibdir)/gpugraph-cpu' '$(DESTDIR)$(pkglibdir)/gpugraph-cuda'

.PHONY: engines install-engines uninstall-engines FORCE
