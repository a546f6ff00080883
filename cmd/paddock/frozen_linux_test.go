package main

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/sandboxtest"
)

// frozen returns a fixture with the stored files of a release. Every later release must open them:
// never edit testdata/frozen, and add a folder when a format changes.
func frozen(t *testing.T, release string) *sandboxtest.Fixture {
	t.Parallel()
	f := sandboxtest.New(t)
	for name, folder := range map[string]string{"policy.yaml": ".config", "ledger.json": ".local/state", "audit.jsonl": ".local/state"} {
		text, err := os.ReadFile("testdata/frozen/" + release + "/" + name)
		f.Must(err)
		f.Write("home/"+folder+"/paddock/"+name, string(text))
	}
	f.Write("builds/a/out/", "", "licences/a", "", "agents/", "")
	return f
}

func TestTheFirstReleasesLedgerOpens(t *testing.T) {
	f := frozen(t, "0.1.0")
	if s := statusOf(f); len(s.Grants) != 2 || len(s.Pending) != 2 || s.Pending[1].Error != "no answer" || s.Grants[1].Rule != f.Path("trusted") {
		t.Errorf("the ledger reads as %+v", s)
	}
	// From the home directory, which is no workspace, apply finds the one that the ledger knows.
	f.Outside("cd; paddock apply").Says("revoke "+f.Path("gone"), "revoke "+f.Path("outside"), "grant  "+f.Path("builds/a/out"), "1 granted, 2 revoked, 1 kept.").Omits("corrupt")
}

func TestTheFirstReleasesAuditLogOpens(t *testing.T) {
	f := frozen(t, "0.1.0")
	decode := func(lines string) (entries []any) {
		f.Must(json.Unmarshal([]byte("["+strings.ReplaceAll(strings.TrimSpace(lines), "\n", ",")+"]"), &entries))
		return entries
	}
	if got := f.Paddock("log", "--json").Succeeds().Stdout; !reflect.DeepEqual(decode(got), decode(f.Read("home/.local/state/paddock/audit.jsonl"))) {
		t.Errorf("the log reads as\n%s", got)
	}
}

func TestTheFirstReleasesPolicyMeansTheSame(t *testing.T) {
	f := frozen(t, "0.1.0")
	for want, calls := range map[string][][]string{
		"allow":    {{"--write", "../trusted/a"}, {"--write", "../builds/a/out/a"}, {"cd . && go test ./..."}},
		"delegate": {{"--read", ".env.example"}, {"--read", "~/.ssh/known_hosts"}, {"cat ../licences/a"}, {"make"}},
		"ask":      {{"--read", "a.crt"}, {"git push"}, {"gh pr list"}, {"--tool", "pwsh", "go test"}},
		"deny":     {{"--write", "../outside/a"}, {"--write", "a/generated/b"}, {"--read", "~/contracts/a"}, {"--read", ".env"}, {"--read", "../licences/a"}, {"rm -rf a"}},
	} {
		for _, call := range calls {
			if got := f.Paddock(append([]string{"explain"}, call...)...).Succeeds().Stdout; !strings.HasPrefix(got, want+":") {
				t.Errorf("%q: want %s, got %s", call, want, got)
			}
		}
	}
	f.Env = append(f.Env, "NPM_TOKEN=kept", "GH_TOKEN=removed")
	f.Run("echo $NPM_TOKEN $GH_TOKEN").Prints("kept\n")
}
