package shell

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// find, sed and awk are helpers only until their own small languages run or write something.

const (
	findValued = "-name -iname -path -ipath -wholename -iwholename -regex -iregex -lname -ilname -type -xtype -size -perm -user -group " +
		"-maxdepth -mindepth -mtime -mmin -atime -amin -ctime -cmin -newer -newermt -printf -regextype"
	findRuns   = "-exec -execdir -ok -okdir"
	findWrites = "-delete -fprint -fprint0 -fprintf -fls"
)

func (r *reader) find(in *invocation) {
	args := in.words[1:]
	for len(args) > 0 && has("-H -L -P", args[0].text) {
		args = args[1:]
	}
	// What find puts for {} begins with a starting point, so it is not an option.
	found, starts := "."+hole, 0
	for ; len(args) > 0 && !isOption(args[0].text) && !has("( !", args[0].text); args, starts = args[1:], starts+1 {
		r.file(args[0], List, in.Command)
		if start, _, _ := strings.Cut(args[0].text, hole); starts == 0 {
			found = start + hole
		} else if !strings.HasPrefix(start, strings.TrimSuffix(found, hole)) {
			found = hole
		}
	}
	if slices.ContainsFunc(in.words[1:], func(w word) bool { return w.splits || w.many && w.text == hole }) ||
		slices.ContainsFunc(in.words[1:len(in.words)-len(args)], func(w word) bool { return w.text == ";" || w.text == "+" }) {
		r.remoteDoubt("an argument of find may be -exec")
	}
	for i := 0; i < len(args); i++ {
		switch text := args[i].text; {
		case has(findValued, text):
			i++
		case has(findWrites, text):
			in.Kind = Program
		case strings.HasPrefix(text, hole) || strings.HasPrefix(text, "-") && !args[i].known():
			r.remoteDoubt("an argument of find may be -exec")
		case has(findRuns, text):
			end := i + 1
			for end < len(args) && args[end].text != ";" && (args[end].text != "+" || args[end-1].text != "{}") {
				if end++; has(findRuns, args[end-1].text) {
					r.doubt("where the command of find ends cannot be known")
				}
			}
			elsewhere := strings.HasSuffix(text, "dir")
			name := found
			if elsewhere {
				name = "./" + hole
			}
			words := replaced(args[i+1:end], "{}", name)
			r.inside(in.Command, false, "", func() {
				r.subshell(func() {
					if elsewhere {
						r.chdir(unknown(), in.Command)
					}
					r.start(nil, words, false)
				})
			})
			args[min(i+1, len(args)-1)].inner = true
			i = end
		}
	}
}

// harmlessSed reports whether every script only prints, deletes or substitutes:
// sed can also run commands and write files.
func harmlessSed(in *invocation) bool {
	scripts := slices.Clone(in.operands[:min(1, len(in.operands))])
	if in.has(in.entry.supplies) {
		scripts = nil
	}
	for _, o := range in.given {
		if _, long := abbreviates("--expression", o.name); o.name == "-e" || long {
			if o.value == nil {
				return false
			}
			scripts = append(scripts, *o.value)
		}
	}
	return !slices.ContainsFunc(scripts, func(w word) bool {
		return !w.known() && !w.number || !plainSed(strings.ReplaceAll(w.text, hole, "0"))
	})
}

func plainSed(script string) bool {
	// past returns what follows the next unescaped delimiter.
	past := func(text string, delimiter byte, pattern bool) (string, bool) {
		bracket := -1
		for i := 0; i < len(text) && text[i] != '\n'; i++ {
			switch c := text[i]; {
			case c == delimiter:
				return text[i+1:], bracket < 0
			case bracket >= 0:
				if c == ']' && i > bracket+1 && text[i-1] != ':' && text[bracket:i] != "[^" {
					bracket = -1
				}
			case c == '\\':
				i++
			case c == '[' && pattern:
				bracket = i
			}
		}
		return "", false
	}
	for ok := true; ok; {
		script = strings.TrimLeft(script, "0123456789$,~+! \t\n;{}pPdDqQnNgGhHx=I")
		switch {
		case script == "":
			return true
		case script[0] == '/':
			script, ok = past(script[1:], '/', true)
		case len(script) > 1 && script[0] == 's' && strings.IndexByte("/|#,@:", script[1]) >= 0:
			delimiter := script[1]
			if script, ok = past(script[2:], delimiter, true); ok {
				script, ok = past(script, delimiter, false)
			}
		default:
			return false
		}
	}
	return false
}

// harmlessAwk reports whether the program has none of the words and signs with
// which awk runs a command or opens a file.
func harmlessAwk(in *invocation) bool {
	if len(in.operands) == 0 || !in.operands[0].known() {
		return false
	}
	text := strings.ReplaceAll(withoutStrings(in.operands[0].text), "||", "")
	_, printed, _ := strings.Cut(text, "print")
	return !strings.Contains(printed, ">") && !anyOf("system getline | @ ARGV \\\n", func(s string) bool { return strings.Contains(text, s) })
}

// withoutStrings empties an awk program's strings, up to the first sign that may
// start a regular expression or a comment, in which a quote means something else.
func withoutStrings(program string) string {
	var b strings.Builder
	for {
		start := strings.IndexAny(program, `"/#\`)
		if start < 0 || program[start] != '"' {
			return b.String() + program
		}
		end := start + 1
		for ; end < len(program) && program[end] != '"' && program[end] < utf8.RuneSelf; end++ {
			if program[end] == '\\' {
				end++
			}
		}
		if end >= len(program) || program[end] != '"' {
			return b.String() + program
		}
		b.WriteString(program[:start] + `""`)
		program = program[end+1:]
	}
}
