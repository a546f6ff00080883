#!/bin/sh
# Usage: dist.sh VERSION FOLDER OS_ARCH...
# Builds an archive for each target, a .deb for each Linux one, and SHA256SUMS. `make dist` runs it.
set -eu
umask 022
version=$1
mkdir -p "$2"
out=$(cd "$2" && pwd)
shift 2
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# The same commit gives the same bytes.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH LC_ALL=C TZ=UTC

common=$stage/common
mkdir -p "$common/completions"
cp -R README.md CHANGELOG.md LICENSE docs packaging/policy.schema.json "$common"
go run -trimpath -tags manpage ./cmd/paddock manpage >"$stage/paddock.1"
for shell in bash zsh fish powershell; do
	go run -trimpath -tags manpage ./cmd/paddock completion $shell >"$common/completions/paddock.$shell"
done
mv "$common/completions/paddock.powershell" "$common/completions/paddock.ps1"

for target; do
	os=${target%_*} arch=${target#*_} name=paddock_${version}_$target
	tree=$stage/$name
	cp -R "$common" "$tree"
	GOOS=$os GOARCH=$arch go build -trimpath -ldflags '-s -w' -o "$tree/" ./cmd/paddock
	# The program is linked with its libraries, whose licences ask to go with it.
	{
		printf '==== Go\n\n'
		cat "$(go env GOROOT)/LICENSE"
		GOOS=$os GOARCH=$arch go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/paddock | sort -u |
			while read -r module dir; do
				printf '\n==== %s\n\n' "$module"
				find "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -print0 | sort -z | xargs -0r cat
			done
	} >"$tree/THIRD-PARTY-LICENSES"
	if [ "$os" = linux ]; then
		cp -R packaging/systemd packaging/apparmor "$tree"
		gzip -9n <"$stage/paddock.1" >"$tree/paddock.1.gz"
	else
		cp -R packaging/windows/. "$tree"
	fi
	chmod -R u=rwX,go=rX "$tree"
	find "$tree" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
	if [ "$os" = linux ]; then
		tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner -czf "$out/$name.tar.gz" "$name"
		TREE=$tree ARCH=$arch VERSION=$version "$NFPM" package -f packaging/deb/nfpm.yaml -p deb -t "$out/paddock_${version}_$arch.deb"
	else
		rm -f "$out/$name.zip"
		(cd "$stage" && find "$name" | sort | zip -qX "$out/$name.zip" -@)
	fi
done
cd "$out"
sha256sum paddock_"$version"_* >SHA256SUMS
