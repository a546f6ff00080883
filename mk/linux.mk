TEST_TOOLS += linux-tools

.PHONY: linux-tools
linux-tools:
	$(call debian,bubblewrap git)
	@command -v npm >/dev/null || $(MAKE) --no-print-directory debian-npm

.PHONY: debian-npm
debian-npm:
	$(call debian,npm)
