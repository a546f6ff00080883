TEST_TOOLS += linux-tools

.PHONY: linux-tools
linux-tools:
	$(call debian,bubblewrap git)
	@command -v npm >/dev/null || $(MAKE) --no-print-directory debian-npm

.PHONY: debian-npm
debian-npm:
	$(call debian,npm)

SRT_PEER := $(PADDOCK_TOOLS)/peers/srt-0.0.84

.PHONY: bench-tools srt-peer
bench-tools: srt-peer

srt-peer: linux-tools
	$(call debian,ripgrep socat)
	@[ -d "$(SRT_PEER)/node_modules" ] || npm install --silent --ignore-scripts --no-audit --no-fund --prefix "$(SRT_PEER)" @anthropic-ai/sandbox-runtime@0.0.84
