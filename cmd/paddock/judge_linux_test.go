package main

import (
	"bufio"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/paddock-sandbox/paddock/internal/sandboxtest"
)

func judged(t *testing.T) *sandboxtest.Fixture {
	t.Parallel()
	f := sandboxtest.New(t)
	f.Write("ws/.env", "secret\n", "ws/site.crt", "certificate\n", "ws/other.crt", "other\n", "home/.config/gh/hosts.yml", "login\n",
		"home/bin/gh", "#!/bin/sh\ncat ~/.config/gh/hosts.yml; echo \"token=$GH_TOKEN\"\n")
	f.Must(os.Chmod(f.Path("home/bin/gh"), 0o755))
	f.Env = append(f.Env, "GH_TOKEN=t0", "PATH="+f.Path("home/bin")+":/usr/bin:/bin")
	f.Policy(`
allowedDirs: [$ROOT/trusted]
noRead: [.env, {pattern: '*.crt', action: ask}]
commands:
  rules:
    - {pattern: 'touch denied*', action: deny, reason: not that file}
    - {pattern: 'touch asked*', action: ask}
    - {pattern: 'gh pr *', action: allow, allowRead: [~/.config/gh], keepEnv: [GH_TOKEN]}`)
	return f
}

func TestRunRefusesWhatTheGateDoesNotPass(t *testing.T) {
	f := judged(t)
	f.Paddock("run", "--", "touch", "plain").Succeeds()
	f.Paddock("run", "--", "sh", "-c", "touch first; env touch denied").Exits(126).Says("paddock: denied", "not that file")
	f.Paddock("run", "--", "cat", ".env").Exits(126).Omits("secret")
	f.Paddock("run", "--mode", "root", "--", "true").Exits(125)
	piped := f.Command("paddock", "run", "--", "touch", "asked")
	piped.Stdin = strings.NewReader("y\n")
	f.Finish(piped).Exits(126).Says("no terminal")
	if !f.Exists("ws/plain") || f.Exists("ws/first") || f.Exists("ws/asked") {
		t.Error("want only the plain command to have run")
	}
	f.Paddock("log").Says("delegate  bash touch plain", "rejected  bash touch asked")
}

func TestRunAsksOnTheTerminal(t *testing.T) {
	f := judged(t)
	answer := func(text string, meanwhile func(), args ...string) sandboxtest.Result {
		control, terminal, err := pty.Open()
		f.Must(err)
		defer control.Close()
		defer terminal.Close()
		cmd := f.Command("paddock", append([]string{"run", "--"}, args...)...)
		cmd.Stdin, cmd.SysProcAttr.Setctty = terminal, true
		go func() {
			if _, err := bufio.NewReader(control).ReadString(']'); err == nil {
				meanwhile()
				_, _ = control.WriteString(text) // the result shows whether it arrived
			}
		}()
		return f.Finish(cmd)
	}
	nothing := func() {}
	answer("\n", nothing, "touch", "asked").Exits(126).Says("not approved")
	answer("\x04", nothing, "touch", "asked").Exits(126)
	answer("y\nfor the command\n", nothing, "sh", "-c", "cat site.crt; head -1").Prints("certificate\nfor the command\n")
	f.Paddock("log").Says("approved  bash sh -c")
	answer("y\n", func() { f.Policy("commands: {default: deny}") }, "touch", "asked").Exits(126).Says("has just changed")
	if f.Exists("ws/asked") {
		t.Error("a command ran without approval")
	}
}

func TestCheckedSkipsTheVerdictAndOpensWhatWasApproved(t *testing.T) {
	f := judged(t)
	run := func(script string) sandboxtest.Result {
		return f.Paddock("run", "--checked", "--", "bash", "-c", script)
	}
	run("touch asked denied").Succeeds()
	run("cat site.crt; cat $(echo other.crt)").Fails("Permission denied").Says("certificate").Omits("other\n")
	run("cat .env").Fails("Permission denied")
	run("gh pr list | head").Prints("login\ntoken=t0\n")
	run("gh pr list; echo $GH_TOKEN").Omits("login").Omits("t0\n")
	run("gh auth token").Omits("login").Omits("t0\n")
}

func TestGrantsAndRevocationsAreLogged(t *testing.T) {
	f := judged(t)
	f.Paddock("run", "--checked", "--", "true").Succeeds()
	f.Paddock("apply").Succeeds()
	f.Policy("{}")
	f.Paddock("apply").Succeeds()
	log := f.Paddock("log", "--json").Says(f.Path("trusted")).Stdout
	if strings.Count(log, `"event":"grant"`) != 1 || strings.Count(log, `"event":"revoke"`) != 1 {
		t.Errorf("want one grant and one revocation:\n%s", log)
	}
}
