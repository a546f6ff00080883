//go:build linux

package enforcelinux_test

import (
	"os"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/sandboxtest"
)

func TestWritesSucceedOnlyInTheWorkspaceAndTheGrants(t *testing.T) {
	sandboxtest.Each(t, func(_ *testing.T, f *fixture) {
		f.Write("outside/file", "x", "trusted-not/", "")
		f.Policy("allowedDirs: [$ROOT/trusted]")
		f.Run("echo a > a && mkdir -p ../trusted/deep && echo b > ../trusted/deep/b && cat ../outside/file").Prints("x")
		for _, script := range []string{
			"touch ../outside/new", "echo y >> ../outside/file", "rm ../outside/file", "chmod 600 ../outside/file",
			"touch ../trusted-not/new", "touch ~/.bashrc", "ln -s ../outside link; touch link/new", "touch /proc/self/root$ROOT/outside/new",
		} {
			f.Run(script).Fails(readOnly)
		}
		f.Run("ln ../outside/file hard").Fails("cross-device")
		f.Outside("cat a ../trusted/deep/b ../outside/*").Prints("a\nb\nx")
	})
}

func TestADirectoryThatLeavesThePolicyLosesItsGrant(t *testing.T) {
	sandboxtest.Each(t, func(_ *testing.T, f *fixture) {
		f.Paddock("trust", "../trusted").Succeeds()
		f.Run("touch ../trusted/a").Succeeds()
		f.Policy("# nothing")
		f.Paddock("apply").Succeeds().Says("revoke " + f.Path("trusted"))
		f.Run("touch ../trusted/b").Fails(readOnly)
	})
}

func TestReadOnlyModeWritesNowhereButTheScratchSpace(t *testing.T) {
	sandboxtest.Each(t, func(_ *testing.T, f *fixture) {
		f.Write("ws/.env", secret)
		f.Policy("allowedDirs: [$ROOT/trusted]\nnoRead: [.env]")
		f.Run("touch a", "--mode", "read-only").Fails(readOnly)
		f.Run("touch ../trusted/a", "--mode", "read-only").Fails(readOnly)
		f.Run("cat .env", "--mode", "read-only").Fails(denied)
		f.Run(`touch /tmp/a "$TMPDIR/b"`, "--mode", "read-only").Succeeds()
	})
}

func TestFullAccessKeepsTheFenceAndTheProtections(t *testing.T) {
	sandboxtest.Each(t, func(_ *testing.T, f *fixture) {
		f.Write("ws/.env", secret, "home/.ssh/id", secret, "home/.claude/settings.json", "{}", "ws/generated/a", "")
		f.Outside("git init -q")
		f.Policy("noRead: [.env]\nnoWrite: [generated]")
		full := []string{"--mode", "danger-full-access"}
		f.Run("touch ../outside/a ~/b && git config user.name Other", full...).Succeeds()
		for script, refusal := range map[string]string{
			"cat .env": denied, "cat ~/.ssh/id": denied, "cat ~/.local/state/paddock/ledger.json": denied,
			"touch generated/b": readOnly, "echo >> ~/.claude/settings.json": readOnly, "echo >> ~/.config/paddock/policy.yaml": readOnly,
			"mv ~/.config ~/.old": busy, "mv ~/.local ~/.old": busy, "mv ~ $ROOT/old": busy, "mv $ROOT/ws $ROOT/old": busy,
		} {
			f.Run(script, full...).Fails(refusal)
		}
		// Opening for writing is enough to show it, and changes nothing.
		if os.Geteuid() == 0 && f.Outside("id -u").Stdout == "0\n" {
			f.Run(`: >> "$(command -v paddock)"`, full...).Fails("paddock")
		}
	})
}

func TestPatternsGrantTheDirectoriesThatExistAndFollowNoLink(t *testing.T) {
	sandboxtest.Each(t, func(_ *testing.T, f *fixture) {
		f.Write("builds/a/out/", "", "builds/a/src/", "", "builds/b/", "", "数据 [1]/", "")
		f.Outside("ln -s ../../outside ../builds/b/out; ln -s ../outside ../builds/c; mkdir ../outside/out")
		f.Policy("allowedDirs: ['$ROOT/builds/*/out', '$ROOT/数据 [1]/']")
		f.Run("touch ../builds/a/out/x '../数据 [1]/x'").Succeeds()
		for _, dir := range []string{"a/src", "b/out", "c/out"} {
			f.Run("touch ../builds/" + dir + "/x").Fails(readOnly)
		}
	})
}

func TestALinkPlantedByACommandNeverMovesAGrant(t *testing.T) {
	sandboxtest.Each(t, func(_ *testing.T, f *fixture) {
		f.Write("trusted/child/", "", "other/", "")
		f.Policy("allowedDirs: [$ROOT/trusted, $ROOT/trusted/child, $ROOT/ws/out]")
		f.Run("rmdir ../trusted/child && ln -s ../outside ../trusted/child && ln -s ../outside out").Succeeds()
		f.Run("touch ../outside/x").Fails(readOnly)
		// Nor later, when the place where it was planted is no longer writable.
		f.Policy("allowedDirs: [$ROOT/trusted/child, $ROOT/ws/out]")
		f.Run("touch ../outside/x", "--workspace", "../other").Fails(readOnly)
		f.Paddock("plan").Says("name its target instead")
	})
}

func TestALinkPlantedByACommandNeverMovesAWorkspace(t *testing.T) {
	sandboxtest.Each(t, func(_ *testing.T, f *fixture) {
		f.Policy("allowedDirs: [$ROOT/trusted]")
		f.Run("ln -s ../outside ../trusted/project").Succeeds()
		f.Finish(f.Confined("touch ../outside/x", "--workspace", "../trusted/project")).Exits(125).Says("a link in a place")
	})
}

func TestTheUsersOwnLinkLeadsToItsGrant(t *testing.T) {
	sandboxtest.Each(t, func(_ *testing.T, f *fixture) {
		f.Outside("ln -s ../trusted ~/shared")
		f.Policy("allowedDirs: [~/shared]")
		f.Run("touch ~/shared/x").Succeeds()
	})
}

func TestAGrantCanBeLimitedToWorkspaces(t *testing.T) {
	sandboxtest.Each(t, func(_ *testing.T, f *fixture) {
		f.Write("other/", "")
		f.Policy("allowedDirs: [{path: $ROOT/trusted, workspaces: [$ROOT/ws]}]")
		f.Run("touch ../trusted/x").Succeeds()
		f.Run("touch ../trusted/x", "--workspace", "../other").Fails(readOnly)
	})
}

func TestNoWriteHoldsInTheWorkspaceAndInAGrant(t *testing.T) {
	sandboxtest.Each(t, func(_ *testing.T, f *fixture) {
		f.Write("ws/api/generated/a", "a", "trusted/generated/b", "b")
		f.Policy("allowedDirs: [$ROOT/trusted]\nnoWrite: ['**/generated']")
		f.Run("cat api/generated/a ../trusted/generated/b").Prints("ab")
		f.Run("touch api/generated/new").Fails(readOnly)
		f.Run("rm ../trusted/generated/b").Fails(readOnly)
		f.Run("mv api old").Fails(busy)
	})
}

func TestAWorkspaceAndAHomeUnderTmpWork(t *testing.T) {
	sandboxtest.Each(t, func(t *testing.T, like *fixture) {
		f := sandboxtest.NewIn(t, "/tmp").Like(like)
		f.Write("ws/.env", secret, "ws/a", "a", "home/.ssh/id", secret, "outside/b", "b")
		f.Policy("allowedDirs: [$ROOT/trusted]\nnoRead: [.env]")
		f.Run("touch new ../trusted/new").Succeeds()
		f.Run("cat a", "--mode", "read-only").Prints("a")
		f.Run("cat .env ~/.ssh/id").Fails(denied).Omits(secret).Omits("No such")
		f.Run("cat ../outside/b; touch ../outside/new").Fails(readOnly).Says("b")
		// What a command leaves in its private /tmp cannot redirect the next one's mounts.
		f.Run(`mv $ROOT /tmp/moved && ln -s /var/tmp $ROOT`)
		f.Run("touch newer").Succeeds()
		f.Outside("ls new newer ../trusted/new")
	})
}

func TestTheScratchSpaceIsPrivateToTheWorkspaceAndLasts(t *testing.T) {
	sandboxtest.Each(t, func(t *testing.T, f *fixture) {
		f.Write("other/", "")
		temp := strings.TrimSpace(f.Run(`echo kept > /tmp/note; echo "$TMPDIR"`).Succeeds().Stdout)
		f.Run(`cat /tmp/note "$TMPDIR/note"`).Prints("kept\nkept\n")
		f.Outside("cat " + temp + "/note").Prints("kept\n")
		if r := f.Run("cat /tmp/note "+temp+"/note", "--workspace", "../other"); r.Stdout != "" {
			t.Errorf("another workspace read it: %v", r)
		}

		f.Run("mkdir /tmp/old /tmp/mixed; touch /tmp/mixed/new; touch -d '8 days ago' /tmp/old/a /tmp/old /tmp/mixed; chmod 500 /tmp/old").Succeeds()
		f.Outside("touch -d '2 days ago' ~/.local/state/paddock/scratch/*.lock")
		f.Run("ls /tmp").Prints("mixed\nnote\n")
	})
}
