TEST_TOOLS += js-tools
LINT_CHECKS += lint-js

# Node 24, and the programs of package.json. Tests find them with sandboxtest.Node.
NODE_BIN := $(PADDOCK_TOOLS)/node-24/bin
JS_BIN := $(PADDOCK_TOOLS)/js/node_modules/.bin
WITH_NODE := PATH="$(NODE_BIN):$(JS_BIN):$$PATH"

# $(call packages,FOLDER,FILES,COMMAND) runs an installer in $(PADDOCK_TOOLS)/FOLDER, beside a copy
# of the files, unless it has already succeeded with the same files.
packages = @cat $(2) | cmp -s - "$(PADDOCK_TOOLS)/$(1)/installed" || { \
	mkdir -p "$(PADDOCK_TOOLS)/$(1)" && rm -f "$(PADDOCK_TOOLS)/$(1)/installed" && cp $(2) "$(PADDOCK_TOOLS)/$(1)" && \
	(cd "$(PADDOCK_TOOLS)/$(1)" && $(WITH_NODE) $(3)) && cat $(2) >"$(PADDOCK_TOOLS)/$(1)/installed"; }

# $(call npm,FOLDER,DIR) installs what DIR/package-lock.json pins.
npm = $(call packages,$(1),$(2)/package.json $(2)/package-lock.json,npm ci --ignore-scripts --no-audit --no-fund)

.PHONY: js-tools lint-js
js-tools:
	$(call conda,node-24,nodejs=24)
	$(call npm,js,.)

lint-js: js-tools
	$(WITH_NODE) tsc --typeRoots "$(PADDOCK_TOOLS)/js/node_modules/@types"
	$(WITH_NODE) oxlint --deny-warnings
