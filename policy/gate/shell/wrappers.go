package shell

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// special follows the programs whose arguments are a command, or a language of their own.
func (r *reader) special(in *invocation) {
	switch name := in.Name; {
	case in.entry.wraps != 0:
		r.unwrap(in, false)
	case has("sh bash dash zsh ksh ash mksh fish csh tcsh", name):
		r.shell(in)
	case name == "pwsh" || name == "powershell":
		r.nestedPowerShell(in)
	case name == "find":
		r.find(in)
	case name == "sed" && !harmlessSed(in), has("awk gawk mawk", name) && !harmlessAwk(in):
		in.Kind = Program
	case name == "cmd":
		r.doubt("cmd is a shell that paddock does not read")
	case name == "su" || name == "runuser" || name == "script":
		if !in.has(in.entry.scripts) {
			r.doubt(name + " starts a shell")
		}
	case r.dialect == PowerShell:
		r.cmdlet(in)
	}
}

// unwrap follows the command that a wrapper runs.
func (r *reader) unwrap(in *invocation, inShell bool) {
	p, words := in.entry, in.rest
	skipped := words[:min(p.skip, len(words))]
	words = words[len(skipped):]
	var assigns []word
	for ; p.assigns && len(words) > 0 && strings.Contains(words[0].text, "="); words = words[1:] {
		assigns = append(assigns, words[0])
	}
	for _, w := range slices.Concat(skipped, assigns) {
		name, _, _ := strings.Cut(w.text, "=")
		in.shifted = in.shifted || w.splits || w.many || p.assigns && strings.Contains(name, hole)
		if w.role == maybeFlag {
			r.remoteDoubt("an argument of " + in.Name + " may be an option")
		}
	}
	if in.shifted {
		r.doubt("where the command of " + in.Name + " starts cannot be known")
	}
	if len(words) > 0 {
		words[0].inner = true
	}
	script := p.joins
	switch {
	case in.Name == "command" && in.has("-v -V"):
		in.Kind = Helper
		return
	case in.Name == "env" && in.has("-S --split-string"):
		r.doubt("env -S splits its own arguments")
		var split []word
		for _, o := range in.given {
			if has("-S --split-string", o.name) && o.value != nil {
				split = append(split, *o.value)
			}
		}
		words, script = append(split, words...), true
	case in.Name == "flock" && len(words) > 0 && has("-c --command", words[0].text):
		words, script = words[1:], true
	case in.Name == "xargs":
		words = withInput(in, words)
		r.stdin = nil
	case len(words) == 0 && in.Name != "exec":
		in.Kind = Program
		if in.Name == "parallel" || has("chroot unshare nsenter", in.Name) || in.Name == "sudo" && in.has("-s -i --shell --login") {
			r.doubt(in.Name + " starts a shell")
		}
	}
	covered := p.wraps == covering || !trustedName(r.dialect, in.words[0].text)
	r.inside(in.Command, covered, in.Name, func() {
		if script {
			r.process(func() { r.code(Bash, join(words)) })
		} else {
			r.start(assigns, words, inShell)
		}
	})
}

// withInput adds to xargs's command the arguments that it reads.
func withInput(in *invocation, words []word) []word {
	if len(words) == 0 {
		words = []word{literal("echo")}
	}
	appends := true
	for _, o := range slices.Backward(in.given) { // the last mark counts
		if _, long := abbreviates("--replace", o.name); has("-I -i", o.name) || long {
			mark := literal("{}")
			if o.value != nil {
				mark = *o.value
			}
			if !mark.known() || mark.text == "" {
				return []word{unknown()}
			}
			words, appends = replaced(words, mark.text, hole), in.has("-n -L -l --max-args --max-lines")
			break
		}
	}
	if appends {
		return append(slices.Clip(words), word{text: hole, shown: "…", splits: true})
	}
	return words
}

func replaced(words []word, mark, with string) []word {
	words = slices.Clone(words)
	for i, w := range words {
		if strings.Contains(w.text, mark) {
			if w.shown == "" {
				words[i].shown = w.text
			}
			words[i].text, words[i].glob = strings.ReplaceAll(w.text, mark, with), ""
		}
	}
	return words
}

// shell follows sh -c and its relatives.
func (r *reader) shell(in *invocation) {
	args, inline, fromInput := in.words[1:], false, false
	for len(args) > 0 && (isOption(args[0].text) || strings.HasPrefix(args[0].text, "+") || args[0].text == "-") {
		text, values := args[0].text, 0
		args = args[1:]
		if text == "--" || text == "-" {
			break
		}
		switch {
		case has("--version --help", text):
			return
		case has("--login --norc --noprofile", text):
		case text[1] == '-' || strings.Trim(text[1:], "celuxvnsfiEo") != "":
			r.doubt("a shell is started with " + literal(text).String())
			values = strings.Count(text, "O")
			if has("--rcfile --init-file", text) {
				values = 1
			}
			inline = inline || text[1] != '-' && strings.Contains(text, "c")
		default:
			inline, fromInput = inline || strings.Contains(text, "c"), fromInput || strings.Contains(text, "s")
			values = strings.Count(text, "o")
		}
		for ; values > 0 && len(args) > 0; values, args = values-1, args[1:] {
			if !has(harmlessSettings, args[0].text) {
				r.doubt("a shell is started with an unusual setting")
			}
		}
	}
	var script word
	switch {
	case inline && len(args) > 0:
		args[0].inner = true
		script, args = args[0], args[1:]
	case len(args) > 0 && !fromInput:
		r.scriptFile(in.Command, args)
		return
	case r.stdin == nil:
		r.doubt(in.Name + " runs whatever it is fed")
		return
	default:
		script, args = *r.stdin, nil
		if strings.Contains(script.text, "read") || strings.Contains(script.text, "head") {
			r.remoteDoubt("a script on standard input may consume part of itself")
		}
	}
	faithful := has("sh bash dash", in.Name) && trustedName(r.dialect, in.words[0].text)
	if faithful && len(in.Risks) == 0 {
		in.Kind = Wrapper
	}
	follow := func(walk func()) {
		r.inside(in.Command, !faithful, in.Name, func() {
			r.process(func() {
				for i, arg := range args[:min(len(args), 10)] {
					if arg.splits || arg.many {
						break
					}
					r.assign(strconv.Itoa(i), arg, false)
				}
				walk()
			})
		})
	}
	follow(func() { r.code(Bash, script) })
	// sh may be dash, to which bash's extensions mean something else.
	if in.Name != "bash" && script.known() && anyOf("$' $\" &> [[ (( $[ { function time select coproc let declare typeset += ]=", func(s string) bool {
		return strings.Contains(script.text, s)
	}) && r.spend(len(script.text)) {
		follow(func() {
			r.dialect, r.stdin = Bash, nil
			// The parser refuses these two, which dash reads as separate operators.
			r.statements(strings.NewReplacer("$((", "$((", "((", "( (", "&>", "& >").Replace(script.text), syntax.LangPOSIX)
		})
	}
}

// scriptFile follows a shell that is given a file: rules may know the script by name.
func (r *reader) scriptFile(c *Command, args []word) {
	name := args[0]
	stream := func(path string) bool { return named("/dev/* /proc/*", filepath.ToSlash(filepath.Clean(path))) }
	if name.splits || name.text == hole || stream(name.text) || slices.ContainsFunc(r.paths(name), stream) {
		r.doubt(c.Name + " runs whatever it is fed")
		return
	}
	r.file(name, Read, c)
	if name.known() {
		r.inside(c, true, c.Name, func() { r.start(nil, args, false) })
	}
}
