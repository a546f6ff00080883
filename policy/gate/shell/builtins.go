package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// harmlessSettings are the names after `set -o` that do not change how a line is read.
const harmlessSettings = "errexit nounset pipefail xtrace verbose noclobber errtrace noglob"

// builtin follows a command that changes the shell itself, and reports whether it is one.
func (r *reader) builtin(in *invocation) bool {
	args := in.words[1:]
	switch in.Name {
	case "command", "builtin":
		r.unwrap(in, true)
	case "cd", "pushd", "popd":
		r.cd(in)
	case "eval":
		if len(args) > 0 && args[0].text == "--" {
			args = args[1:]
		}
		if in.Kind = Wrapper; len(args) > 0 {
			args[0].inner = true
			r.inside(in.Command, false, "", func() { r.maybe(func() { r.code(Bash, join(args)) }) })
		}
	case "trap":
		if in.Kind = Wrapper; len(in.operands) > 0 && in.operands[0].text != "-" && (len(in.operands) > 1 || !in.operands[0].known()) {
			args[0].inner = true
			r.inside(in.Command, false, "", func() { r.later(func() { r.code(Bash, in.operands[0]) }) })
		}
	case "source", ".":
		if len(in.operands) > 0 {
			r.scriptFile(in.Command, in.operands)
		}
		r.forgetAll(func(string) bool { return true })
	case "export", "declare", "typeset", "local", "readonly":
		r.declare(in)
	case "read", "mapfile", "readarray":
		r.readInto(in)
	case "getopts":
		if len(args) > 1 {
			r.clobber(args[1])
		}
	case "unset":
		for _, name := range in.operands {
			if _, function := r.vars[name.text+"()"]; function {
				r.doubt("a function is unset")
			}
			if r.variableName(name) {
				if r.set(name.text, unknown()); has("PATH HOME", name.text) {
					r.addRisk(name.text)
				}
			}
		}
	case "printf":
		r.printf(args)
	case "test", "[":
		r.testArgs(args)
	case "wait":
		if in.has("-p") {
			r.doubt("wait assigns to a variable")
		}
	case "let":
		for _, w := range args {
			r.evaluate(w)
		}
	case "set", "shift":
		r.setOptions(in)
	case "alias", "hash", "enable", "compgen", "complete", "bind", "fc":
		if len(args) > 0 && joined(args) != "-r" || in.Name == "fc" {
			r.doubt(in.Name + " changes what a name runs")
		}
	default:
		return false
	}
	return true
}

func (r *reader) cd(in *invocation) {
	_, searches := r.vars["CDPATH"]
	switch {
	case in.Name == "popd" || len(in.operands) == 1 && in.operands[0].text == "-":
		// Which pushd this undoes is not tracked, so the last place is only likely.
		r.previous, r.dirs = r.dirs, union(r.previous, []string{""})
		r.adrift = r.adrift || r.deferred
	case len(in.operands) == 0 && in.Name == "cd":
		r.chdir(r.get("HOME"), in.Command)
	case len(in.operands) == 1 && !searches && !in.has("-n"):
		r.chdir(in.operands[0], in.Command)
	default:
		r.chdir(unknown(), in.Command)
	}
}

func (r *reader) declare(in *invocation) {
	if len(in.operands) == 0 || in.has("-p") { // it prints the variables
		in.Kind = Program
	}
	if in.has("-n -i") && in.Name != "export" {
		r.remoteDoubt(in.Name + " makes later assignments do more than assign")
	}
	for _, w := range in.operands {
		name, _, assigns := strings.Cut(w.text, "=")
		if !r.variableName(literal(name)) {
			continue
		}
		held, was := r.vars[name]
		if assigns {
			held = w.from(len(name) + 1)
		}
		if strings.HasPrefix(held.text, "(") {
			r.doubt(in.Name + " may evaluate an array's text")
		} else if in.has("-a -A") && !held.known() && !held.array {
			r.remoteDoubt(in.Name + " may evaluate an array's text")
		}
		plain := len(in.given) == 0 && has("export declare typeset", in.Name)
		if exported := in.Name == "export" || in.has("-x"); assigns || was {
			r.assign(name, held, exported)
		}
		if !plain || !assigns && !was {
			r.set(name, word{text: hole, shown: "…", number: assigns && numeric(held)})
			r.volatile[name] = r.volatile[name] || len(in.given) > 0 || in.Name == "readonly"
		}
	}
}

func (r *reader) readInto(in *invocation) {
	valued := &program{text: "-a -d -i -n -N -p -t -u"}
	if in.Name != "read" {
		valued = &program{text: "-d -n -O -s -u -C -c"}
	}
	sorted := in.sortArgs(valued, in.words[1:])
	for _, o := range sorted.given {
		if o.name == "-a" && o.value != nil {
			r.clobber(*o.value)
		}
	}
	for _, name := range sorted.operands {
		r.clobber(name)
	}
	if sorted.has("-C") || sorted.shifted {
		r.doubt(in.Name + " may run a callback")
	}
}

func (r *reader) printf(args []word) {
	switch {
	case len(args) == 0:
	case args[0].text == "-v" && len(args) > 1:
		r.clobber(args[1])
		r.printf(args[2:])
	case strings.HasPrefix(args[0].text, "-v"):
		r.clobber(args[0].from(2))
		r.printf(args[1:])
	case args[0].splits || len(args) > 1 && !args[0].known() && strings.IndexAny(args[0].text, "-"+hole) == 0:
		r.remoteDoubt("printf may assign to a variable")
	case strings.Contains(args[0].text, "%n"):
		r.doubt("printf may assign to a variable")
	}
}

// testArgs looks for `test -v 'a[...]'`, which evaluates the subscript.
func (r *reader) testArgs(args []word) {
	for i, w := range args {
		asks := i > 0 && (args[i-1].text == "-v" || args[i-1].role == maybeFlag)
		if w.splits || asks && !syntax.ValidName(w.text) && (!w.known() && !w.number || strings.Contains(w.text, "[")) {
			r.remoteDoubt("an unquoted argument of test may be -v")
		}
	}
}

func (r *reader) setOptions(in *invocation) {
	args := in.words[1:]
	r.forgetAll(isNumber)
	if in.Name == "shift" {
		return
	}
	if len(args) == 0 { // it prints the variables
		in.Kind = Program
	}
	end := slices.IndexFunc(args, func(w word) bool { return w.text == "--" })
	if end < 0 {
		end = len(args)
	}
	for _, w := range args[:end] {
		letters := len(w.text) > 1 && strings.ContainsAny(w.text[:1], "-+") && strings.Trim(w.text[1:], "euxvfoCE") == ""
		switch {
		case letters || has(harmlessSettings, w.text):
		case strings.ContainsAny(w.text, "kHB"+hole) || w.text == "histexpand":
			r.doubt("set changes how commands are read")
		default:
			r.addRisk("set")
		}
	}
}
