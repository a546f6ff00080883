// Package shell reads a command line, without running it, and reports the
// commands it may run and the files it names.
//
// The report errs on one side only: whatever the shell itself could start is
// either among the Commands or answered for by a Doubt. What a started program
// goes on to do is out of sight, except for the wrappers in this package's tables.
package shell

import (
	"errors"
	"slices"
	"strings"
)

// The limits past which a command line is refused.
const (
	maxText     = 1 << 20
	maxNesting  = 64
	maxCommands = 100_000
	maxFiles    = 50_000
	maxWork     = 16 << 20 // the bytes that expansions and repeated passes may produce
)

// Errors for a command line that is refused unread.
var (
	errTooLong    = errors.New("the command is longer than 1 MiB; put it in a script file")
	errTooDeep    = errors.New("the command is nested more than 64 deep; put it in a script file")
	errTooComplex = errors.New("the command expands to more than 16 MiB; put it in a script file")
	errTooMany    = errors.New("the line has more than 100,000 commands or names more than 50,000 files; put it in a script file")
	errNUL        = errors.New("the command holds a NUL character; remove it")
)

// Dialect is a shell language, named as the tool that runs it.
type Dialect string

// The dialects.
const (
	Bash       Dialect = "bash"
	PowerShell Dialect = "pwsh"
)

// Env is what is known of the shell before the command line starts.
type Env struct {
	Dir  string // the working directory
	Home string
	// Temp returns TMPDIR. It is called only for a line that uses it.
	Temp func() string
}

// Script is everything that a command line may do.
type Script struct {
	Commands  []*Command
	Files     []File
	Doubts    []Doubt
	Variables []string // those that the line expands
}

// Doubt is a part of the line whose effect cannot be known.
type Doubt struct {
	Why string
	// Remote marks everyday syntax that runs code only on crafted data, such
	// as arithmetic on a program's output.
	Remote bool
}

// Kind says how much a command does by itself.
type Kind int

// The kinds of command.
const (
	Program Kind = iota
	Helper       // only reads, prints or moves about
	Wrapper      // only runs other commands, which are listed too
)

// Command is one simple command.
type Command struct {
	Dialect Dialect
	Name    string // the program's base name; in PowerShell, in lower case and past any alias
	Kind    Kind
	Parent  *Command // the command that runs this one, if any
	// Covered says that the parent exists to run anything, as sudo does: to
	// allow the parent is to allow this.
	Covered bool
	// Risks are the variables, options and wrappers that change what runs.
	Risks []string
	// Subcommand is the first operand of a tool that has subcommands.
	Subcommand string

	assigns []word
	words   []word
	program *program
	globals int      // how many words after the first are global options
	exotic  bool     // one of those is not known to be harmless
	options []string // each option's name, clusters taken apart, with its synonyms
}

// Use is what a command does with a file.
type Use int

// The uses of a file.
const (
	Mention  Use = iota // an argument that may not be a path at all
	List                // only its name and size are read
	Read                // read, searched or entered
	Change              // created, changed or removed by the program
	Redirect            // written by the shell or by a helper
)

// File is a path that the line names.
type File struct {
	// Path is absolute and not cleaned. It is empty if it cannot be known.
	Path string
	Use  Use
	By   *Command // nil for a redirection
}

// Parse reads a command line. A syntax error is a Doubt; the error is for a line past a limit.
func Parse(dialect Dialect, text string, env Env) (*Script, error) {
	return read(len(text), env, func(r *reader) {
		if strings.Contains(text, hole) {
			r.err = errNUL
		}
		r.parse(dialect, text)
	})
}

// ParseArgs reads an argument list that is run with no shell.
func ParseArgs(dialect Dialect, args []string, env Env) (*Script, error) {
	size := 0
	words := make([]word, len(args))
	for i, arg := range args {
		words[i] = literal(arg)
		size += len(arg)
	}
	return read(size, env, func(r *reader) {
		r.dialect = dialect
		for _, arg := range args {
			r.watch(arg)
		}
		r.run(nil, words)
	})
}

func read(size int, env Env, walk func(*reader)) (*Script, error) {
	if size > maxText {
		return nil, errTooLong
	}
	r := newReader(env)
	walk(r)
	if r.err != nil {
		return nil, r.err
	}
	// A loop, function or trap can run an earlier command after a later assignment.
	for _, c := range r.script.Commands {
		c.Risks = append(slices.Clip(c.Risks), r.risks...)
	}
	for i := range r.script.Doubts {
		r.script.Doubts[i].Remote = r.script.Doubts[i].Remote && !r.crafted
	}
	return &r.script, nil
}

// Pries reports whether a helper may read more than the files it names: the
// environment, a whole tree, or something that cannot be known.
func (c *Command) Pries() bool {
	return c.open() || c.Name == "rg" ||
		slices.ContainsFunc(c.options, func(o string) bool { return named(c.program.pries, o) }) ||
		c.program.dumps && strings.Contains(strings.ToLower(joined(c.words)), "env")
}
