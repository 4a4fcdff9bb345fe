# The two scripts of this release: one installs it whole, and one updates the last release to it.
#
# Both have sql/common/, and each file of sql/functions/ once for each key type. What only one of them
# needs comes before and after those, from sql/install/ or sql/update/. Both end with the grants.
# Once a version is released, sql/released.sha256 pins both, and their parts must not change until the next.

KEY_TYPES = gpugraph:bigint gpugraph_uuid:uuid gpugraph_text:text
COMMON_PARTS = $(sort $(wildcard sql/common/*.sql))
KEYED_PARTS = $(sort $(wildcard sql/functions/*.sql))

define write_script
	@mkdir -p $(@D)
	{ cat $(1)/before.sql $(COMMON_PARTS); \
	  for pair in $(KEY_TYPES); do \
	    sed "s/@schema@/$${pair%:*}/g; s/@key@/$${pair#*:}/g" $(KEYED_PARTS); \
	  done; \
	  cat $(1)/after.sql sql/install/grants.sql; } >$@
endef

$(DATA_built): $(COMMON_PARTS) $(KEYED_PARTS) sql/install/grants.sql sql/common sql/functions

$(WHOLE_SCRIPT): $(wildcard sql/install/*.sql)
	$(call write_script,sql/install)

$(UPDATE_SCRIPT): $(wildcard sql/update/*.sql)
	$(call write_script,sql/update)
