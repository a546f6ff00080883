TEST_TOOLS += gate-tools

.PHONY: gate-tools bench-tools

# PowerShell's own parser is the oracle for the gate's reading of it.
gate-tools:
	$(call conda,powershell,powershell)

bench-tools: host-tools
