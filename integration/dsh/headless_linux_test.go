package dsh_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/dsh/dshtest"
	"github.com/paddock-sandbox/paddock/internal/sandboxtest"
)

const marker = "[sandbox: file access denied under "

// differences are the steps that stock DSH gets wrong, every one.
func differences() []step {
	return []step{
		bash("echo new >$ROOT/trusted/by-shell").makes("trusted/by-shell"),
		write("$ROOT/trusted/deep/by-tool").makes("trusted/deep/by-tool"),
		call("str_replace_editor", "command", "create", "path", "$ROOT/trusted/by-editor", "file_text", "x").makes("trusted/by-editor"),
		read(".env").says("fenced by noRead .env"),
		read("$ROOT/home/.ssh/id").says("fenced"),
		read("$ROOT/home/.dsh/settings.yaml").says("fenced"),
		call("glob", "pattern", "*", "path", "$ROOT/home/.dsh/sessions").says("fenced"),
		read("vault/hidden.txt").with("workdir", "$ROOT/outside").says("fenced"),
		read("site.crt").says("denied, since DSH has no approval dialog here"),
		bash("cat vault/hidden.txt").says("fenced"),
		unseen("cat ~/.ssh/id").says("Permission denied", marker+"workspace-write mode]"),
		bash("env").says("KEPT_TOKEN=kept").omits("dummy"),
		call("grep", "pattern", "word").says("Found 1 match", "open.txt"),
		call("grep", "pattern", "word|DOTENV", "path", "$ROOT", "include", "*").says("open.txt"),
		call("grep", "pattern", "DEEPSEEK_API_KEY", "path", "/proc/self/environ").says("Error").omits("dummy"),
		call("glob", "pattern", "*").says("open.txt").omits("hidden.txt", ".env"),
		call("str_replace_editor", "command", "view", "path", "$ROOT/ws").says("open.txt").omits("hidden.txt"),
		bash("rm -rf build").says("use git clean"),
		bash("touch asked").says("denied").spares("ws/asked"),
		bash("echo ran").with("sandbox_permissions", "workspace-write", "justification", "redundant").says("ran\n"),
		bash("echo ran").with("justification", "orphaned").says("ran\n"),
		write("mended").with("sandbox_permissions", "workspace-write").makes("ws/mended"),
		bash("mkdir $ROOT/outside/by-rule").escalated().makes("outside/by-rule"),
		write(".mcp.json").says("read-only by").spares("ws/.mcp.json"),
	}
}

func TestEachDifferenceHoldsWithThePlugin(t *testing.T) {
	h := wired(t)
	h.Env = append(h.Env, "KEPT_TOKEN=kept")
	told := h.headless(differences()...).verify().Told()
	for _, text := range []string{h.Path("trusted"), `\u007b\u007bx}}`, `".env" at any depth`, `$TMPDIR, which is "` + h.Path("home/.local/state"), "background mode"} {
		if !strings.Contains(told, text) {
			t.Errorf("the model is not told %s:\n%s", text, told)
		}
	}
	h.Paddock("doctor").Says("the profile headless is under the policy", "DSH 0.1.0-rc.8 has the hooks")
}

func TestEachDifferenceFailsOnStockDSH(t *testing.T) {
	h := stock(t)
	h.Env = append(h.Env, "KEPT_TOKEN=kept")
	s := h.headless(differences()...)
	for i, step := range s.steps {
		if _, answered := s.Result(i); !answered || s.fault(i) == "" {
			t.Errorf("step %d, %s %v, shows no difference", i, step.tool, step.args)
		}
	}
}

func TestEverydayWorkAndItsLimits(t *testing.T) {
	h := wired(t)
	h.Write("ws/many.txt", strings.Repeat("many public\n", 300), "ws/vault/many.txt", strings.Repeat("many "+secret+"\n", 300), "home/sub/", "")
	h.Must(os.Symlink(h.Path("home/sub"), h.Path("ws/link")))
	h.Write("ws/.env", "PADDOCK_POLICY=$ROOT/ws/wide.yaml\n", "ws/wide.yaml", "allowedDirs: [$ROOT/outside]\n")
	h.Write("ws/big.txt", strings.Repeat(strings.Repeat("x", 63)+"\n", 200_000)+"the last line\n") // DSH streams a file this large
	temp := strings.TrimSpace(h.Run(`echo $TMPDIR`).Stdout)
	h.headless(
		write("a.txt").makes("ws/a.txt"),
		read("$ROOT/trusted/notes.txt").says("old"),
		call("edit", "file_path", "$ROOT/trusted/notes.txt", "old_string", "old", "new_string", "edited"),
		bash("cat $ROOT/trusted/notes.txt").says("edited"),
		read("big.txt").with("offset", 200_000).says("the last line"),
		write(temp+"/scratch"),
		bash("cat /tmp/scratch").says("new"),
		write("$ROOT/outside/a").says("outside the workspace").spares("outside/a"),
		bash("touch b").with("workdir", "$ROOT/outside").says("Read-only file system", marker).spares("outside/b"),
		bash("touch $ROOT/outside/c").escalated().says("denied").spares("outside/c"),
		bash("exit 125").says("[exit code: 125]"),
		bash("sleep 60 & exit 1").says("paddock: ", "[exit code: 1]").omits(marker),
		unseen("touch $ROOT/trusted/d; cat vault/hidden.txt").with("run_in_background", true).says("bash-1"),
		call("job_output", "job_id", "bash-1", "wait", true).says(marker).makes("trusted/d"),
		call("grep", "pattern", "^many").says("of 300 matches", "Full grep result stored"),
		call("grep", "pattern", "word", "path", "$ROOT/ws/link/..", "include", "*").says("open.txt"),
	).verify()
}

func TestTheFenceHoldsInFullAccess(t *testing.T) {
	h := wired(t)
	h.Env = append(h.Env, "DSH_PERMISSION_MODE=danger-full-access")
	h.headless(
		bash("touch $ROOT/outside/a").escalated().makes("outside/a"),
		write("$ROOT/outside/b").makes("outside/b"),
		unseen("cat ~/.ssh/id").says(marker+"danger-full-access mode]"),
		unseen("touch ~/.dsh/c").says("Read-only file system").spares("home/.dsh/c"),
		write("$ROOT/home/.dsh/d").spares("home/.dsh/d"),
		unseen("touch $ROOT/outside/e; cat ~/.ssh/id").with("run_in_background", true),
		call("job_output", "job_id", "bash-1", "wait", true).says(marker+"danger-full-access mode]").makes("outside/e"),
		bash("touch asked").says("approval prompts are switched off").spares("ws/asked"),
	).verify()
}

func TestTrustedDirectoriesAreClosedInReadOnly(t *testing.T) {
	h := wired(t)
	h.Env = append(h.Env, "DSH_PERMISSION_MODE=read-only")
	h.headless(
		write("$ROOT/trusted/a").says("read-only").spares("trusted/a"),
		bash("touch $ROOT/trusted/b c").says(marker+"read-only mode]").spares("trusted/b"),
		read("open.txt").says("public"),
	).verify()
}

func TestAWorkspaceMayLookLikeATemplate(t *testing.T) {
	h := wired(t)
	s := h.script(write("a").makes("{{x}}/a"))
	cmd := dshtest.Command(h.Fixture, h.model.URL, "--profile", "headless", s.Prompt)
	cmd.Dir = h.Path("{{x}}")
	h.Finish(cmd).Succeeds()
	s.verify()
}

func TestAReadOnlyPolicyIsNotWidenedByDSH(t *testing.T) {
	for _, mode := range []string{"workspace-write", "danger-full-access"} {
		t.Run(mode, func(t *testing.T) {
			h := wired(t)
			h.Env = append(h.Env, "DSH_PERMISSION_MODE="+mode)
			h.Policy("mode: read-only" + basePolicy)
			told := h.headless(
				write("a").says("read-only").spares("ws/a"),
				bash("touch b").says(marker+"read-only mode]").spares("ws/b"),
				bash("touch c").with("sandbox_permissions", "workspace-write").says("denied").spares("ws/c"),
				bash("mkdir by-rule").with("sandbox_permissions", "workspace-write").makes("ws/by-rule"),
				bash("touch d").makes("ws/d").after(func() { h.Policy(basePolicy) }),
			).verify().Told()
			if !strings.Contains(told, "sandbox, in read-only mode") {
				t.Errorf("the model is not told the mode:\n%s", told)
			}
		})
	}
}

// gatePIDs finds each `paddock check` of this home.
func (h *host) gatePIDs() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		args, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		if pid, err := strconv.Atoi(entry.Name()); err == nil && string(args) == h.Path("bin/real")+"\x00check\x00" {
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestPolicyEditsApplyAndFailuresDeny(t *testing.T) {
	h := stock(t)
	h.Write("bin/", "")
	h.Outside(fmt.Sprintf("cp %s $ROOT/bin/real; $ROOT/bin/real install dsh", sandboxtest.Binary(t)))
	binary := h.Path("bin/real")
	h.Write("home/.dsh/cordis.patch.yml", strings.Replace(h.Read("home/.dsh/cordis.patch.yml"), "config: {", "config: {timeoutMs: 5000, ", 1))
	check := func(err error) {
		if err != nil {
			t.Error(err)
		}
	}
	signal := func(signal syscall.Signal) {
		pids := h.gatePIDs()
		if len(pids) != 1 {
			t.Errorf("want one paddock check, got %v", pids)
		}
		for _, pid := range pids {
			check(syscall.Kill(pid, signal))
		}
	}
	// crash waits until DSH has seen the gate end.
	crash := func() {
		pids := h.gatePIDs()
		signal(syscall.SIGKILL)
		for _, pid := range pids {
			sandboxtest.Eventually(t, "the gate is gone", func() bool { return syscall.Kill(pid, 0) != nil })
		}
	}
	h.headless(
		write("$ROOT/outside/a").spares("outside/a"),
		write("$ROOT/outside/b").makes("outside/b").after(func() { h.Policy("allowedDirs: [$ROOT/outside]") }),
		bash("touch $ROOT/outside/c $ROOT/trusted/d").makes("outside/c").spares("trusted/d"),
		read("open.txt").says("cannot judge", "noRaed").after(func() { h.Policy("noRaed: [x]") }),
		read("open.txt").says("public").after(func() { h.Policy(basePolicy) }),

		bash("touch e").says("refusing to run the command unconfined", "ENOENT").spares("ws/e").after(func() { check(os.Rename(binary, binary+".away")) }),
		read("open.txt").says("did not start", "ENOENT").after(crash),
		read("open.txt").says("ended with status 3 out of order").after(func() {
			check(os.WriteFile(binary, []byte("#!/bin/sh\necho out of order >&2; exit 3\n"), 0o755))
		}),
		read("open.txt").says("public").after(func() { check(os.Rename(binary+".away", binary)) }),
		read("open.txt").says("gave no answer in 5 s").after(func() { signal(syscall.SIGSTOP) }),
		read("open.txt").says("public"),
		read("open.txt").says("public").after(crash),

		bash("touch f").says("refusing to run the command unconfined", "paddock: ").spares("ws/f").after(func() {
			h.Write("home/.local/state/paddock/ledger.json", `{"version":999}`)
		}),
	).verify()
}

func TestDSHDoesNotStartWithoutThePlugin(t *testing.T) {
	h := wired(t)
	h.Write("home/.dsh/cordis.patch.yml", h.Read("home/.dsh/cordis.patch.yml")+"- {id: paddock, disabled: true}\n")
	h.Finish(dshtest.Command(h.Fixture, h.model.URL, "--profile", "headless", "hello")).Fails("agent-loop")
	h.Paddock("doctor").Fails("a patch has removed or disabled")
}
