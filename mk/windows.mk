TEST_TOOLS += windows-tools
LINT_CHECKS += lint-workflows

# Go programs import ProcessPrng from a DLL that Wine 8 lacks. This one has no code: it forwards
# the name to the same generator in advapi32.
WINE_PRNG := $(PADDOCK_TOOLS)/wine/bcryptprimitives.dll
ACTIONLINT := $(PADDOCK_TOOLS)/actionlint/bin/actionlint

.PHONY: windows-tools lint-workflows
windows-tools:
	$(call debian,wine wine64 binutils-mingw-w64-x86-64 python3-samba)
	@[ -f "$(WINE_PRNG)" ] || { mkdir -p "$(PADDOCK_TOOLS)/wine" && cd "$(PADDOCK_TOOLS)/wine" && \
		printf 'LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >forward.def && \
		x86_64-w64-mingw32-as -o empty.o /dev/null && \
		x86_64-w64-mingw32-ld --shared -e 0 -s -o bcryptprimitives.dll forward.def empty.o; }

lint-workflows:
	$(call conda,actionlint,actionlint)
	"$(ACTIONLINT)" .github/workflows/*.yml
