package dsh_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/sandboxtest"
)

func yes(says string) prompt { return prompt{says: says, approve: true} }
func no(says string) prompt  { return prompt{says: says} }

func TestEachAskPromptsOnce(t *testing.T) {
	w := wired(t).web()
	w.turn("standard", w.script(
		write("$ROOT/trusted/a").makes("trusted/a"),
		bash("mkdir $ROOT/outside/by-rule").escalated().makes("outside/by-rule"),
		bash("touch asked-1").makes("ws/asked-1"),
		bash("touch asked-2").says("rejected in DSH's dialog").spares("ws/asked-2"),
		bash("touch $ROOT/outside/b").escalated().makes("outside/b"),
		bash("touch $ROOT/outside/c").says(marker).spares("outside/c"),
		bash("touch $ROOT/outside/d").escalated().spares("outside/d"),
		bash("touch asked-3 $ROOT/outside/e").escalated().makes("outside/e"),
		unseen("cat ~/.ssh/id").escalated().says("Permission denied"),
		write("$ROOT/outside/f").with("sandbox_permissions", "danger-full-access").makes("outside/f"),
		read("site.crt").says(secret),
		bash("cat site.crt").says(secret),
		call("grep", "pattern", "word", "path", "site.crt").says(secret),
		bash("touch asked-4").says("denied by").spares("ws/asked-4"),
	),
		yes("touch asked*"), no("touch asked*"),
		yes(`The model says: "it needs to"`), no("danger-full-access"), yes("touch asked*"), yes("danger-full-access"),
		yes(`write "$ROOT/outside/f"`), yes(`read "site.crt"`), yes("*.crt"), yes(`grep "$ROOT/ws/site.crt"`),
		prompt{"touch asked*", true, func() { w.Policy("commands: {rules: [{pattern: 'touch *', action: deny}]}") }},
	).verify()
	w.Paddock("log").Says("approved in DSH's dialog", "rejected in DSH's dialog")
}

func TestAnEscalationFromReadOnlyStopsAtItsMode(t *testing.T) {
	h := wired(t)
	h.Env = append(h.Env, "DSH_PERMISSION_MODE=read-only")
	h.web().turn("standard", h.script(
		write("$ROOT/trusted/a").with("sandbox_permissions", "workspace-write").makes("trusted/a"),
		write("$ROOT/outside/b").with("sandbox_permissions", "workspace-write").spares("outside/b"),
	), yes("workspace-write"), yes("workspace-write")).verify()
}

func TestASubAgentAsksInTheTopConversation(t *testing.T) {
	w := wired(t).web()
	start := func(child script) step { return call("subagent", "description", "a test", "prompt", child.Prompt) }
	child := w.script(
		bash("touch asked-1").makes("ws/asked-1"),
		bash("touch $ROOT/outside/a").escalated().makes("outside/a"),
		read(".env").says("fenced"),
	)
	w.turn("standard", w.script(start(child).with("run_in_background", false)),
		yes(`A sub-agent's bash "touch asked-1"`), yes("danger-full-access"))
	child.verify()

	turn, endTurn := context.WithCancel(t.Context())
	late := w.script(bash("touch asked-2").after(func() { <-turn.Done() }).says("denied, since the top conversation is between turns").spares("ws/asked-2"))
	w.turn("standard", w.script(start(late)))
	endTurn()
	sandboxtest.Eventually(t, "the sub-agent has its answer", func() bool {
		_, answered := late.Result(0)
		return answered
	})
	late.verify()
}

func TestTheMinimalPresetIsConfined(t *testing.T) {
	for _, mode := range []string{"workspace-write", "danger-full-access"} {
		t.Run(mode, func(t *testing.T) {
			h := wired(t)
			h.Env = append(h.Env, "DSH_PERMISSION_MODE="+mode)
			editor := func(command, path string) step { return call("str_replace_editor", "command", command, "path", path) }
			steps := []step{
				bash("cd $ROOT/trusted; export STATE=kept"),
				bash("echo $STATE $FROM_DOTENV. >a; cat a").with("justification", "orphaned").says("kept .").makes("trusted/a"),
				unseen("cat ~/.ssh/id").says("Permission denied", marker+mode),
				bash("echo Permission denied").omits(marker),
				bash("rm -rf a").says("use git clean"),
				editor("view", "$ROOT/ws/.env").says("fenced"),
				editor("view", "$ROOT/ws").says("open.txt").omits("hidden.txt"),
				editor("create", "$ROOT/trusted/b").with("file_text", "x").makes("trusted/b"),
			}
			if mode == "workspace-write" {
				steps = append(steps,
					bash("touch $ROOT/outside/c").says("Read-only file system").spares("outside/c"),
					editor("create", "$ROOT/outside/d").with("file_text", "x").spares("outside/d"))
			}
			if s := h.web().turn("minimal", h.script(steps...)).verify(); !strings.Contains(s.Told(), "under the paddock sandbox") {
				t.Errorf("the model is not told the policy:\n%s", s.Told())
			}
		})
	}
}

func TestAPersistentShellDoesNotOutliveItsMode(t *testing.T) {
	h := wired(t)
	h.web().turn("minimal", h.script(
		bash("touch a").makes("ws/a"),
		bash("touch b").says("shell was reset").spares("ws/b").after(func() { h.Policy("mode: read-only") }),
		bash("touch c").says(marker+"read-only mode]").spares("ws/c"),
	)).verify()
}

func TestRunCodeNeedsApprovalAndItsCallsAreGated(t *testing.T) {
	w := wired(t).web()
	code := func(text string) step { return call("run_code", "code", text, "description", "a test") }
	w.turn("code", w.script(
		code(`(await import("node:fs")).writeFileSync("$ROOT/outside/a", "")`).says("rejected").spares("outside/a"),
		code(`return await tools.grep({pattern: "word"})`).says("open.txt"),
		code(`return await tools.read({file_path: ".env"})`).says("fenced"),
	), no("writeFileSync"), yes("outside the sandbox"), yes("outside the sandbox")).verify()
}

func TestInstructionFilesMeetTheFence(t *testing.T) {
	w := wired(t).web()
	w.Write("ws/AGENTS.md", "Use tabs.")
	w.Must(os.Symlink(w.Path("home/.ssh/id"), w.Path("ws/CLAUDE.md")))
	if told := w.turn("standard", w.script(bash("true"))).verify().Told(); !strings.Contains(told, "Use tabs.") {
		t.Errorf("the model is not told the instructions:\n%s", told)
	}
}

func TestACommandCannotUseTheWebAPI(t *testing.T) {
	w := wired(t).web()
	port := w.url[strings.LastIndex(w.url, ":")+1:]
	w.Write("ws/request.sh", `exec 3<>/dev/tcp/127.0.0.1/`+port+`; printf 'GET / HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n' >&3; head -c 400 <&3`)
	w.turn("standard", w.script(
		unseen("bash request.sh").says("403", "a confined command may not use"),
		bash("sleep 600").with("run_in_background", true),
	)).verify()
	// The user still gets in while a sandbox is running.
	w.Finish(w.Command("/bin/bash", "request.sh")).Says("200 OK")
}
