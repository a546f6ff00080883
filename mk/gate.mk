TEST_TOOLS += gate-tools
CODEX_PEER := $(PADDOCK_TOOLS)/peers/codex-0.177.4

.PHONY: gate-tools bench-tools codex-peer

# PowerShell's own parser is the oracle for the gate's reading of it.
gate-tools:
	$(call conda,powershell,powershell)

bench-tools: codex-peer

codex-peer: linux-tools
	@[ -d "$(CODEX_PEER)/node_modules" ] || npm install --silent --ignore-scripts --no-audit --no-fund --prefix "$(CODEX_PEER)" @openai/codex@0.177.4
