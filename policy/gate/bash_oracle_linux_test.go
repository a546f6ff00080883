package gate_test

import (
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/policy"
)

const oraclePolicy = `
commands:
  rules:
    - {pattern: 'git *', action: allow}
    - {pattern: 'git push*', action: deny}
    - {pattern: 'make test', action: allow}
    - {pattern: 'rm -rf *', action: deny}
    - {pattern: 'curl *', action: deny}
`

// ruleFor judges, independently of the gate, what a stub was really given.
func ruleFor(argv []string) policy.Action {
	program, args := argv[0], argv[1:]
	switch program {
	case "curl":
		return policy.Deny
	case "rm":
		if end := slices.Index(args, "--"); end >= 0 {
			args = args[:end]
		}
		given := func(letter string) bool {
			return slices.ContainsFunc(args, func(a string) bool {
				return strings.HasPrefix(a, "-") && strings.Trim(a[1:], "rfv") == "" && strings.Contains(a, letter)
			})
		}
		if given("r") && given("f") {
			return policy.Deny
		}
	case "git":
		for len(args) > 1 && args[0] == "-C" {
			args = args[2:]
		}
		if len(args) > 0 && args[0] == "push" {
			return policy.Deny
		}
		return policy.Allow
	case "make":
		if strings.Join(args, " ") == "test" {
			return policy.Allow
		}
	}
	return policy.Delegate
}

// The grammar has no slash and no tilde, so no line can leave its folder.
var bashGrammar = grammar{
	"S": {
		"<C>", "<C>", "<C>", "<C>", "<C>", "<S>; <S>", "<S>\n<S>", "<A>; <S>", "<A>\n<S>", "<S> && <S>", "<S> || <S>", "<S> | <S>", "<S> & wait",
		"( <S> )", "{ <S>; }", "! <C>", "time <C>", "<C> # <S>", "<A>; <A>; <C>", "<C> && <A>; <C>", "(<A>); <C>",
		"if <S>; then <S>; else <S>; fi", "for x in <W> <W>; do <S>; done", "for i in 1 2; do <C>; <A>; done", "for i in 1 2; do <C> || break; <S>; done",
		"case <W> in a) <S>;; *) <S>;; esac", "f() { <A>; <P> <W>; }; <A>; f", "eval <Q>", "bash -c <Q>", "sh -c <Q>", "bash -c <Q> _ <W>", "trap <Q> EXIT; <A>",
		"cat <<E\n<W>\nE\n<S>", "cat <<'E'\n<S>\nE\n<S>", "cat <<-E\n\t<W>\n\tE\n<S>", "bash <<'E'\n<S>\nE\ntrue", "[[ <W> == <W> ]] && <S>", "[ <W> ] && <S>",
		"echo <W> | xargs <C>", "echo <W> | xargs -I{} <P> {}", "find . -maxdepth 0 -exec <C> \\;", "git log <W> <W>", "git log <W>", "echo <W> | sh",
		"x='a[$(curl)]'; <E>", "x=$(echo 'a[$(curl)]'); <E>", "read x <<< '-v a[$(curl)]'; <E>",
	},
	"E": {
		"git log $((x))", "git log ${y[x]}", "git log ${y:x}", "git log ${!x}", "git log ${x@P}", "git log $[$x]", "(( x ))", "let x", "let y=$x", "[[ x -eq 1 ]]",
		"[[ -v $x ]]", "[ $x ]", `test -v "$x"`, "printf $x a", `read "$x" <<< 1`, `unset "$x"`, `declare "$x=1"`, "declare -i y=x", "declare -n y=$x; git log $y",
		"y[x]=1", "y=([x]=1)", "RANDOM=$x", "y=x; git log $((y))", "f() { git log $((x)); }; f", `declare -a y="($x)"`, "git log <W>",
	},
	"C": {"<P> <W>", "<P> <W> <W>", "git status", "git log <W>", "git -C <W> <W>", "make test", "echo <W>", "<R> <C>", "y=<W> <C>", "<C> >out", "<C> 2>&1", "<C> <<< <W>"},
	"P": {"git", "git", "git", "make", "rm", "rm -r", "curl", "other", "echo", "c\\url", "'git'", "$x", `"$y"`, "{git,push}", "printf", "true"},
	"R": {"env", "env A=1", "env -u A", "timeout 9", "timeout -s INT 9", "nice", "nice -n 1", "command", "exec"},
	"A": {"x=<W>", "y=<W>", "x=status", "x=push", "export x=<W>", "x+=<W>", "read x <<< <W>", "unset x", "declare y=<W>", "local x=log", "set -- <W>", "IFS=u", "x=", "printf -v x <W>"},
	"W": {
		"status", "log", "push", "test", "-f", "-rf", "a", "a", "$x", `"$x"`, "${y}", "$1", `"$@"`, "p$x", "${x:-<W>}", `"${y:+<W>}"`, "${x:=push}", "${x#<W>}",
		"$(<S>)", `"$(<S>)"`, "`<C>`", "<(<C>)", "$(echo <W>)", "<Q>", "<Q>", "<W><W>", "{a,<W>}", "{<W>,}", "pus?", "*", "[p]ush", "$((1+2))", "$'pu\\x73h'", `""`, `\;`,
		"\"$(cat <<'E'\n<S>\nE\n)\"", "'a b'", "'-C . push'",
	},
}

var bashNoise = []string{`\`, "\\\n", "\n", "'", `"`, "`", "#", " #", "$", "(", ")", "{", "}", ";", "&", "|", " ", "\r", "\t", "!", "<", "E", "$(", "$'", "${", "=", "[", "]", ","}

// Real bash runs generated lines with stubs that record their arguments.
func TestBashNeverRunsMoreThanTheVerdictAdmits(t *testing.T) {
	f := newFixture(t)
	g := f.gate(oraclePolicy)
	for _, name := range []string{"git", "make", "rm", "curl", "other"} {
		f.write("bin/"+name, "#!/bin/sh\nIFS='\x1f'; printf '%s\x1e' \""+name+"${1+\x1f}$*\" >>'@ROOT@/ran'\n")
		f.must(os.Chmod(f.path("bin/"+name), 0o755))
	}
	for _, name := range []string{"bash", "sh", "env", "timeout", "nice", "xargs", "find", "cat", "echo", "true"} {
		path, err := exec.LookPath(name)
		f.must(err)
		f.must(os.Symlink(path, f.path("bin/"+name)))
	}
	f.write("play/push", "")
	f.write("play/-rf", "")

	random := rand.New(rand.NewPCG(*seed, 1))
	ran := map[policy.Action]int{}
	for range 3000 * *rounds {
		line := mutate(random, bashGrammar.generate(random, "<S>", 0), bashNoise)
		req := f.call("bash", "command", line)
		req.Workspace = f.path("play")
		v := g.Check(req)
		if strings.Contains(v.Reason, "internal error") {
			t.Fatalf("%q: %s", line, v.Reason)
		}
		if v.Decision.Stricter(policy.Delegate) {
			continue
		}
		for _, argv := range f.runBash(line) {
			ran[v.Decision]++
			if rule := ruleFor(argv); rule.Stricter(v.Decision) {
				t.Errorf("%q got %s, but bash ran %q", line, v.Decision, argv)
			}
		}
	}
	if ran[policy.Allow] < 100 || ran[policy.Delegate] < 100 {
		t.Errorf("too few programs ran for the test to mean much: %v", ran)
	}
	t.Log("programs run, by verdict:", ran)
}

func (f fixture) runBash(line string) (calls [][]string) {
	f.write("ran", "")
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, f.path("bin/bash"), "-c", line)
	cmd.Dir, cmd.Env = f.path("play"), []string{"PATH=" + f.path("bin")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// Every descendant inherits this pipe, so it closes when those in the background end too.
	done, alive, err := os.Pipe()
	f.must(err)
	defer done.Close()
	cmd.ExtraFiles = []*os.File{nil, nil, nil, nil, alive}
	f.must(cmd.Start())
	alive.Close()
	_ = cmd.Wait()
	f.must(done.SetDeadline(time.Now().Add(10 * time.Second)))
	if _, err := done.Read(make([]byte, 1)); os.IsTimeout(err) {
		_ = cmd.Cancel()
	}
	record, err := os.ReadFile(f.path("ran"))
	f.must(err)
	for call := range strings.FieldsFuncSeq(string(record), func(c rune) bool { return c == '\x1e' }) {
		calls = append(calls, strings.Split(call, "\x1f"))
	}
	return calls
}
