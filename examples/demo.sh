#!/bin/sh
# Shows paddock's main job in a scratch home, which is removed afterwards. `make demo` runs it.
set -eu
scratch=$(mktemp -d /var/tmp/paddock-demo.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
export HOME="$scratch"
unset XDG_CONFIG_HOME XDG_STATE_HOME PADDOCK_POLICY PADDOCK_STATE_DIR
mkdir "$HOME/project" "$HOME/shared"
cd "$HOME/project"
echo API_KEY=secret >.env

works() {
	printf '\n$ %s\n' "$1"
	eval "$1"
}

is_refused() {
	if works "$1"; then
		echo "That should have been refused." >&2
		exit 1
	fi
}

works 'paddock init'
works 'paddock trust ~/shared'
works 'paddock run -- touch ~/shared/report.txt && ls ~/shared'
is_refused 'paddock run -- touch ~/elsewhere.txt'
is_refused 'paddock run -- cat .env'
is_refused 'paddock run -- grep -r API_KEY .'
works "sed -i '/^  - ~.shared/d' ~/.config/paddock/policy.yaml"
works 'paddock apply'
is_refused 'paddock run -- touch ~/shared/report.txt'
