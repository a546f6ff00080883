TEST_TOOLS += dsh-tools
bench-tools: dsh-tools

# npm does not finish resolving DSH's dependencies, so pnpm installs it.
.PHONY: dsh-tools
dsh-tools: js-tools
	$(call debian,chromium)
	$(call packages,dsh,$(addprefix integration/dsh/testdata/host/,package.json pnpm-lock.yaml),CI=true pnpm install --frozen-lockfile --ignore-scripts --silent)
