TEST_TOOLS += host-tools

# Claude Code, Codex and opencode. opencode searches with the system's ripgrep.
.PHONY: host-tools
host-tools: js-tools
	$(call debian,ripgrep)
	$(call npm,hosts,integration/testdata/hosts)
