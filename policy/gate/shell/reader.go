package shell

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxDirs bounds how many places a line is followed to at once.
const maxDirs = 8

// reader follows a command line, keeping what is certain about its variables
// and every directory it may be in.
type reader struct {
	env    Env
	script Script
	err    error
	frame

	risks    []string // variables set along the way that change what runs
	crafted  bool     // some text looks like an array subscript that would run code
	seen     map[File]bool
	depth    int
	work     int
	globbed  int // directory entries read for wildcards
	matched  int // bytes of the paths that they matched
	accounts int // look-ups for ~user
	expanded map[string]bool

	vars     map[string]word // functions too, under "name()"
	trail    []change        // every assignment, for regions to look back on
	volatile map[string]bool // variables that may change at any time
	fragile  int             // where in the trail an error may have abandoned the line, or -1
	dirs     []string        // "" is a directory that cannot be known
	stranded []string        // where the line is if a cd failed
	previous []string        // where `cd -` leads
	adrift   bool            // a function or trap changes directory
}

// frame is the part of a reader that a nested script gets anew.
type frame struct {
	dialect  Dialect
	source   string
	parent   *Command
	covered  bool
	inherit  []string // risks that the parent passes down
	stdin    *word    // a here-document or here-string
	deferred bool     // in a function or trap, which runs at an unknown time
}

type change struct {
	name string
	old  word
	was  bool
}

func newReader(env Env) *reader {
	return &reader{
		env: env, dirs: []string{env.Dir}, fragile: -1,
		vars: map[string]word{}, volatile: map[string]bool{}, seen: map[File]bool{}, expanded: map[string]bool{},
	}
}

func (r *reader) parse(dialect Dialect, text string) {
	outer := r.frame
	r.dialect, r.stdin = dialect, nil
	if r.spend(len(text)) && dialect == PowerShell {
		r.powershell(text)
	} else if r.err == nil {
		r.bash(text)
	}
	r.frame = outer
}

// nest runs walk one level deeper.
func (r *reader) nest(walk func()) {
	if r.depth > maxNesting {
		r.refuse(errTooDeep)
	}
	if r.err == nil {
		r.depth++
		walk()
		r.depth--
	}
}

func (r *reader) spend(bytes int) bool {
	if r.work += bytes + 1; r.work > maxWork {
		r.refuse(errTooComplex)
	}
	return r.err == nil
}

// refuse ends the reading. The first cause stands.
func (r *reader) refuse(cause error) {
	if r.err == nil {
		r.err = cause
	}
}

func (r *reader) doubt(why string) { r.note(Doubt{Why: why}) }

func (r *reader) remoteDoubt(why string) { r.note(Doubt{Why: why, Remote: true}) }

// watch looks at text that the line produces, for the data that makes a remote doubt a near one.
func (r *reader) watch(text string) {
	_, subscript, _ := strings.Cut(text, "[")
	r.crafted = r.crafted || strings.HasPrefix(subscript, "$") || strings.Contains(subscript, "$(") || strings.Contains(subscript, "`")
}

func (r *reader) note(d Doubt) {
	const most = 16
	if !slices.Contains(r.script.Doubts, d) && (len(r.script.Doubts) < most || !d.Remote && len(r.script.Doubts) < 2*most) {
		r.script.Doubts = append(r.script.Doubts, d)
	}
}

func (r *reader) set(name string, w word) {
	old, was := r.vars[name]
	r.trail = append(r.trail, change{name, old, was})
	r.vars[name] = w
	if r.deferred {
		r.volatile[name] = true
	}
}

// get returns a variable's value, as far as it is certain.
func (r *reader) get(name string) word {
	if !r.expanded[name] {
		r.expanded[name] = true
		r.script.Variables = append(r.script.Variables, name)
	}
	w, assigned := r.vars[name]
	switch {
	case has(numberVariables, name):
		return word{text: hole, number: true}
	case r.volatile[name] || assigned && r.deferred || has(shellVariables, name) || strings.HasPrefix(name, "BASH"):
		return unknown()
	case assigned:
		return w
	case name == "HOME" && r.env.Home != "":
		return literal(r.env.Home)
	case name == "TMPDIR" && r.env.Temp != nil:
		return literal(r.env.Temp())
	case name == "PWD" && len(r.dirs) == 1 && r.dirs[0] != "" && !r.deferred && !r.adrift:
		return literal(r.dirs[0])
	}
	return unknown()
}

// forget blurs each variable assigned since a point in the trail, because the
// assignment may not have happened. It reports whether any is now less certain
// than it was at that point.
func (r *reader) forget(since int) (lost bool) {
	if since >= len(r.trail) || !r.spend(16*(len(r.trail)-since)) {
		return false
	}
	first := map[string]bool{}
	kept := r.trail[:since]
	for _, c := range r.trail[since:] {
		if first[c.name] {
			continue
		}
		first[c.name] = true
		kept = append(kept, c)
		now := r.vars[c.name]
		if !c.was || now != c.old {
			blurred := unknown()
			blurred.number = numeric(now) && (!c.was || numeric(c.old))
			r.vars[c.name] = blurred
			lost = lost || blurred != c.old
		}
	}
	r.trail = kept
	r.fragile = min(r.fragile, since)
	return lost
}

// forgetAll blurs the variables whose names pass the test.
func (r *reader) forgetAll(test func(name string) bool) {
	if !r.spend(16 * len(r.vars)) {
		return
	}
	for _, name := range slices.Collect(maps.Keys(r.vars)) {
		if test(name) && r.vars[name] != unknown() {
			r.set(name, unknown())
		}
	}
}

func numeric(w word) bool {
	return isNumber(w.text) || w.number && isNumber(strings.ReplaceAll(w.text, hole, ""))
}

// maybe follows code that may not run, or not to its end.
func (r *reader) maybe(walk func()) (changed bool) {
	mark, dirs := len(r.trail), r.dirs
	walk()
	r.dirs = union(dirs, r.dirs)
	return r.forget(mark) || len(r.dirs) != len(dirs)
}

// repeat follows a loop's body: once, and again if that left less certain.
func (r *reader) repeat(walk func()) {
	dirs := r.dirs
	if !r.maybe(walk) {
		return
	}
	if len(r.dirs) != len(dirs) {
		r.dirs = union(r.dirs, []string{""})
	}
	// Later passes can only lose the knowledge that a variable is a number.
	for settled := r.dirs; r.err == nil; r.dirs = settled {
		mark := len(r.trail)
		walk()
		if !r.forget(mark) {
			r.dirs = settled
			return
		}
	}
}

// subshell follows code whose changes of directory end with it.
func (r *reader) subshell(walk func()) {
	dirs, stranded, previous := r.dirs, r.stranded, r.previous
	r.maybe(walk)
	r.dirs, r.stranded, r.previous = dirs, stranded, previous
}

// later follows the body of a function or trap.
func (r *reader) later(walk func()) {
	outer := r.deferred
	r.deferred = true
	r.subshell(func() {
		r.dirs = union(r.dirs, []string{""})
		walk()
	})
	r.deferred = outer
}

// process follows a script that another shell runs, with variables of its own.
func (r *reader) process(walk func()) {
	vars, trail, fragile, deferred := r.vars, r.trail, r.fragile, r.deferred
	r.vars, r.trail, r.fragile, r.deferred = map[string]word{}, nil, -1, false
	for _, name := range [...]string{"HOME", "TMPDIR"} {
		if _, changed := vars[name]; changed {
			r.vars[name] = unknown()
		}
	}
	r.subshell(walk)
	r.vars, r.trail, r.fragile, r.deferred = vars, trail, fragile, deferred
}

// chdir moves the line. A place that does not exist yet may be made in time, so
// the line is also left stranded where it was, for whatever runs after a failure.
func (r *reader) chdir(target word, by *Command) {
	r.adrift = r.adrift || r.deferred
	var next []string
	for _, path := range r.paths(target) {
		if path == "" {
			next = union(next, union(r.dirs, []string{""}))
			continue
		}
		if r.addFile(File{Path: path, Use: List, By: by}); !r.spend(pathCost * len(path)) {
			return
		}
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			r.stranded = union(r.stranded, r.dirs)
		}
		next = union(next, []string{filepath.Clean(path)})
		if strings.Contains(target.text, "..") { // cd -P and chdir(2) follow links first
			if resolved, err := filepath.EvalSymlinks(path); err == nil {
				next = union(next, []string{resolved})
			}
		}
	}
	if target.glob != "" || len(next) == 0 {
		next = union(next, union(r.dirs, []string{""}))
	}
	r.previous, r.dirs = r.dirs, next
}

// settle admits that the commands so far may have failed.
func (r *reader) settle() {
	r.dirs, r.stranded = union(r.dirs, r.stranded), nil
}

func union(a, b []string) []string {
	for _, dir := range b {
		if len(a) >= maxDirs {
			dir = ""
		}
		if !slices.Contains(a, dir) {
			a = append(slices.Clip(a), dir)
		}
	}
	return a
}
