# make format, make lint, and make tidy/FILE for one file. They need clang-format, clang-tidy, shellcheck, ruff and mypy.

FORMATTED = $(wildcard src/*.h src/*/*.[ch] src/*/*/*.[ch] test/*/*.c test/primitives/* \
	cuda/*.h cuda/*/*.h cuda/*/*/*.h) $(DEVICE_SOURCES)
SHELL_SCRIPTS = .ci/run bench/run tools/subscribe/launcher.sh $(filter-out %.sql,$(wildcard scripts/*))

# clang-tidy reads the device code as the CPU engine compiles it; nvcc checks the rest.
TIDY_EXTENSION = $(addprefix tidy/,$(EXTENSION_SOURCES) $(wildcard test/modules/*.c))
TIDY_SERVER = $(addprefix tidy/,$(wildcard src/engine/*.c test/fuzz/*.c test/sanitize/*.c))
TIDY_DEVICE = $(addprefix tidy/,$(filter-out %_cuda.cu,$(DEVICE_SOURCES)))
TIDY_UNITS = $(addprefix tidy-unit/,$(DEVICE_FOLDERS))
TIDY = $(TIDY_EXTENSION) $(TIDY_SERVER) $(TIDY_DEVICE)

$(TIDY_EXTENSION): TIDY_FLAGS = -Isrc -Isrc/extension -isystem $(includedir_server) -D_GNU_SOURCE
$(TIDY_SERVER): TIDY_FLAGS = $(ENGINE_CFLAGS) -Isrc/engine
# With its default budget, the analyzer spends a quarter of an hour in the same inlined code.
$(TIDY_EXTENSION) $(TIDY_SERVER): TIDY_FLAGS += -Xclang -analyzer-config -Xclang max-nodes=75000
$(TIDY_DEVICE) $(TIDY_UNITS): TIDY_FLAGS = -x c++ $(CPU_CXXFLAGS) -Xclang -analyzer-config -Xclang max-nodes=20000

$(TIDY): tidy/%:
	clang-tidy --quiet --extra-arg=-fno-caret-diagnostics $* -- $(TIDY_FLAGS)

# The analyzer follows the paths in included files only if the unit has this name, and theirs end as
# those of C++ sources do. Hence the links.
$(TIDY_UNITS): UNIT = $(BUILD)/tidy/$*
$(TIDY_UNITS): tidy-unit/%:
	rm -f $(UNIT)/*.cpp && mkdir -p $(UNIT)
	for file in $(call files_of_unit,$*,cuda); do \
	  ln -s $(CURDIR)/$$file $(UNIT)/$${file##*/}.cpp && echo "#include \"$${file##*/}.cpp\"  // NOLINT"; \
	done >$(UNIT)/UnifiedSource.cpp
	clang-tidy --quiet --extra-arg=-fno-caret-diagnostics --config-file=.clang-tidy \
	  --header-filter='^(\./)?(src|cuda|$(BUILD)/tidy)/|\.cu\.cpp$$' $(UNIT)/UnifiedSource.cpp -- $(TIDY_FLAGS)

format:
	clang-format -i $(FORMATTED)
	ruff check --quiet --fix-only
	ruff format --quiet

lint: lint-quick $(TIDY_UNITS) $(TIDY_EXTENSION) $(TIDY_SERVER)

lint-quick:
	scripts/check-layers
	clang-format --dry-run --Werror $(FORMATTED)
	shellcheck $(wildcard $(SHELL_SCRIPTS))
	ruff check --quiet
	ruff format --quiet --check
	mypy
	mypy tools/subscribe

.PHONY: format lint lint-quick $(TIDY) $(TIDY_UNITS)
