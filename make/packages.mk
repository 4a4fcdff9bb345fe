# make dist: the source archive for PGXN. make deb: Debian packages. Both go into dist/.

dist:
	mkdir -p dist
	git archive --prefix=gpugraph-$(RELEASE)/ -o dist/gpugraph-$(RELEASE).zip HEAD

deb:
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(abspath $(BUILD))/deb/gpugraph CUDA_ARCH='$(RELEASE_CUDA_ARCH)'
	scripts/pack-debs $(BUILD)/deb $(pkglibdir) $(MAJORVERSION) $(RELEASE) dist

.PHONY: dist deb
