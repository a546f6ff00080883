package shell

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	maxBraces     = 32   // in one word
	maxBraceWords = 1024 // from one word
)

// braces expands {a,b} and {1..3} into the parts of each resulting word.
func (r *reader) braces(w *syntax.Word) [][]syntax.WordPart {
	opened := 0
	for _, part := range w.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			opened += strings.Count(lit.Value, "{")
		}
	}
	split := syntax.Word{Parts: slices.Clone(w.Parts)}
	if opened == 0 || opened <= maxBraces && !syntax.SplitBraces(&split) {
		return [][]syntax.WordPart{w.Parts}
	}
	if opened <= maxBraces {
		// An attempt that is given up costs about as much as the largest that is not.
		words := alternatives(split.Parts)
		if r.spend(16 * opened * cmp.Or(len(words), maxBraceWords)); words != nil {
			return words
		}
	}
	r.doubt("a brace expansion is too large or unusual to follow")
	return [][]syntax.WordPart{w.Parts}
}

// alternatives returns nil if there are too many.
func alternatives(parts []syntax.WordPart) [][]syntax.WordPart {
	words := [][]syntax.WordPart{{}}
	for _, part := range parts {
		choices := [][]syntax.WordPart{{part}}
		if brace, ok := part.(*syntax.BraceExp); ok {
			choices = braceChoices(brace)
		}
		if len(choices) == 0 || len(words)*len(choices) > maxBraceWords || len(words)*len(parts) > 16*maxBraceWords {
			return nil
		}
		var longer [][]syntax.WordPart
		for _, start := range words {
			for _, choice := range choices {
				// Braces expand first, so $a{b,c} names other variables.
				if len(start) > 0 && len(choices) > 1 {
					if p, ok := start[len(start)-1].(*syntax.ParamExp); ok && p.Short {
						return nil
					}
				}
				longer = append(longer, joinParts(start, choice))
			}
		}
		words = longer
	}
	for _, parts := range words {
		for _, part := range parts {
			if lit, ok := part.(*syntax.Lit); ok && strings.Contains(lit.Value, "$") {
				return nil
			}
		}
	}
	return words
}

// joinParts merges the literals that meet, so that ~ and [...] are seen whole.
func joinParts(left, right []syntax.WordPart) []syntax.WordPart {
	if len(left) > 0 && len(right) > 0 {
		a, _ := left[len(left)-1].(*syntax.Lit)
		b, _ := right[0].(*syntax.Lit)
		if a != nil && b != nil {
			return slices.Concat(left[:len(left)-1], []syntax.WordPart{&syntax.Lit{Value: a.Value + b.Value}}, right[1:])
		}
	}
	return slices.Concat(left, right)
}

func braceChoices(brace *syntax.BraceExp) (choices [][]syntax.WordPart) {
	if !brace.Sequence {
		for _, element := range brace.Elems {
			more := alternatives(element.Parts)
			if choices = append(choices, more...); more == nil || len(choices) > maxBraceWords {
				return nil
			}
		}
		return choices
	}
	first, last := brace.Elems[0].Lit(), brace.Elems[1].Lit()
	from, err := strconv.Atoi(first)
	to, _ := strconv.Atoi(last)
	letters := err != nil
	if letters {
		from, to = int(first[0]), int(last[0])
	}
	switch {
	case letters && (len(brace.Elems) > 2 || from > to || from <= 'Z' && to >= 'a'), from < 0 || to < 0:
		return nil
	case !letters && (len(brace.Elems) > 2 || from > to || to-from >= maxBraces || first != strconv.Itoa(from) || last != strconv.Itoa(to)):
		// Two unknown numbers stand for the whole run.
		number := []syntax.WordPart{&syntax.ArithmExp{}}
		return [][]syntax.WordPart{number, number}
	}
	for n := from; n <= to; n++ {
		text := strconv.Itoa(n)
		if letters {
			text = string(rune(n))
		}
		choices = append(choices, []syntax.WordPart{&syntax.Lit{Value: text}})
	}
	return choices
}
