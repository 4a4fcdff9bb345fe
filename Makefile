# WITH_CUDA=yes|no   whether to build the CUDA engine; default: whether nvcc is there
# CUDA_ARCH=...      compute capabilities, such as "80 90"; default: this machine's GPU, else all
# SANITIZE=...       for -fsanitize, such as address,undefined
# CHECKED=yes        engines that assert their invariants, for tests
# CUDA_UNITS=yes     compile the CUDA engine a folder at a time, which is quicker on few cores
# BUILD=...          where the engines are built

EXTENSION = gpugraph
RELEASE := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" gpugraph.control)
LAST_RELEASE = 0.2.0
DATA = $(wildcard sql/gpugraph--*.sql)
DATA_built = $(WHOLE_SCRIPT) $(UPDATE_SCRIPT)

BUILD ?= build
WHOLE_SCRIPT = $(BUILD)/gpugraph--$(RELEASE).sql
UPDATE_SCRIPT = $(BUILD)/gpugraph--$(LAST_RELEASE)--$(RELEASE).sql
SANITIZER_FLAGS = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -g)

MODULE_big = gpugraph
EXTENSION_SOURCES = $(wildcard src/extension/*.c src/extension/*/*.c)
OBJS = $(EXTENSION_SOURCES:.c=.o)
PG_CPPFLAGS = -Isrc -Isrc/extension
PG_CFLAGS = -MMD -MP -Wno-declaration-after-statement \
	$(if $(filter thread,$(SANITIZE)),,$(SANITIZER_FLAGS)) $(WERROR)

REGRESS = $(basename $(notdir $(wildcard expected/*.out)))
REGRESS_OPTS = --load-extension=gpugraph
ISOLATION = $(basename $(notdir $(wildcard test/isolation/specs/*.spec)))
ISOLATION_OPTS = --load-extension=gpugraph --inputdir=test/isolation

EXTRA_CLEAN = $(BUILD) $(OBJS:.o=.d) src/extension/.flags

# Nothing here is worth inlining into a JIT-compiled query.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
# With prefix=, PGXS would look for the server's headers under that prefix too.
override includedir_server := $(shell $(PG_CONFIG) --includedir-server)
include $(PGXS)

# Debian's PGXS has absolute folders, so it would ignore prefix= and install into the server's own.
ifeq ($(origin prefix),command line)
ifeq ($(filter $(prefix)/%,$(pkglibdir)),)
override bindir = $(prefix)/bin
override datadir = $(prefix)/share/postgresql
override pkglibdir = $(prefix)/lib/postgresql
endif
endif

src/extension/call/arrays.o: CFLAGS += $(CFLAGS_VECTORIZE)

# Rebuild when a header, the server or the flags change.
$(OBJS): src/extension/.flags
src/extension/.flags: FORCE
	@echo $(includedir_server) $(PG_CFLAGS) | cmp -s - $@ || echo $(includedir_server) $(PG_CFLAGS) >$@
-include $(OBJS:.o=.d)

include make/sql.mk
include make/engines.mk
include make/tools.mk
include make/checks.mk
include make/packages.mk
