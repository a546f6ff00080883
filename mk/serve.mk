TEST_TOOLS += serve-tools

.PHONY: serve-tools screenshot soak
serve-tools:
	$(call debian,chromium fonts-dejavu-core curl systemd)

# Retakes docs/page.png.
screenshot: serve-tools
	$(call debian,fonts-inter pngquant)
	dir=$$(mktemp -d) && go test -count=1 ./internal/service -run FitsEachScreen -screenshots "$$dir" && \
		pngquant --force --nofs --strip --output docs/page.png 128 "$$dir/page.png" && rm -r "$$dir"

soak:
	go test -count=1 -v -timeout 1h ./internal/service -run LoadLeavesNothingBehind -soak
