# The command gpugraph-subscribe: a launcher among PostgreSQL's programs, and its Python modules.

SUBSCRIBE_MODULES = $(datadir)/gpugraph-subscribe

install: install-tools
install-tools:
	$(MKDIR_P) '$(DESTDIR)$(bindir)' '$(DESTDIR)$(SUBSCRIBE_MODULES)'
	$(INSTALL_DATA) tools/subscribe/*.py '$(DESTDIR)$(SUBSCRIBE_MODULES)/'
	sed "s|@modules@|$$(realpath -ms --relative-to='$(bindir)' '$(SUBSCRIBE_MODULES)')|" \
	  tools/subscribe/launcher.sh >'$(DESTDIR)$(bindir)/gpugraph-subscribe'
	chmod 755 '$(DESTDIR)$(bindir)/gpugraph-subscribe'

uninstall: uninstall-tools
uninstall-tools:
	rm -rf '$(DESTDIR)$(bindir)/gpugraph-subscribe' '$(DESTDIR)$(SUBSCRIBE_MODULES)'

.PHONY: install-tools uninstall-tools
