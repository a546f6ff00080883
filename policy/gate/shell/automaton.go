package shell

import (
	"slices"
	"strings"
	"unicode"
)

// automaton matches a wildcard pattern against words, some of which may be left
// out and some of which have holes. A state is a position in the pattern.
type automaton []rune

// style is what a match may do besides compare.
type style int

const (
	exact    style = 0
	skipping style = 1 << iota // leave out options, with their values, that stand before a word of the pattern
	trailing                   // leave them out at the end too
	guessing                   // let a hole be whatever the pattern needs
)

func compile(tokens []string) automaton {
	return slices.CompactFunc([]rune(strings.Join(tokens, " ")), func(a, b rune) bool { return a == '*' && b == '*' })
}

func (a automaton) matches(dialect Dialect, words []word, how style) bool {
	var buffers [3][16]int
	states, spare, before := a.enter(buffers[0][:0], 0), buffers[1][:0], buffers[2][:0]
	for i, w := range words {
		before = append(before[:0], states...)
		if i > 0 {
			states, spare = a.step(spare[:0], states, ' '), states
		}
		// The value of a known option, such as a commit message, is not guessed at.
		guess := how&guessing != 0 && (w.splits || w.role != value && !w.number || w.many)
		for _, c := range w.text {
			if len(states) == 0 {
				break
			}
			if last := len(a) - 1; last >= 0 && a[last] == '*' && slices.Contains(states, last) {
				return true
			}
			if dialect == PowerShell {
				c = unicode.ToLower(c)
			}
			if c == 0 && guess {
				from := slices.Min(states)
				for states = states[:0]; from <= len(a); from++ {
					states = append(states, from)
				}
				continue
			}
			states, spare = a.step(spare[:0], states, c), states
		}
		optional := w.role == flag || w.role == value || w.role == maybeValue || how&guessing != 0 && (w.role == maybeFlag || w.splits)
		if i > 0 && how&skipping != 0 && optional {
			for _, s := range before {
				if s < len(a) || how&trailing != 0 && w.role != maybeValue || w.splits {
					states = a.enter(states, s)
				}
			}
		}
		if len(states) == 0 {
			return false
		}
	}
	return slices.ContainsFunc(states, func(s int) bool { return s == len(a) || s == len(a)-2 && a[s] == ' ' && a[s+1] == '*' })
}

// step appends to next the states that follow a character. Only * takes a hole.
func (a automaton) step(next, states []int, c rune) []int {
	for _, s := range states {
		switch {
		case s == len(a):
		case a[s] == '*':
			next = a.enter(next, s)
		case c != 0 && (a[s] == c || a[s] == '?'):
			next = a.enter(next, s+1)
		}
	}
	return next
}

// enter adds a state and, since * may match nothing, the one after a *.
func (a automaton) enter(states []int, s int) []int {
	if !slices.Contains(states, s) {
		states = append(states, s)
	}
	if s < len(a) && a[s] == '*' && !slices.Contains(states, s+1) {
		states = append(states, s+1)
	}
	return states
}
