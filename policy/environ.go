package policy

import (
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
)

// Scrub returns environ without the variables that are named like secrets, unless keepEnv lists them.
func (s *Scope) Scrub(environ []string) []string {
	keep := slices.Concat(s.Policy.KeepEnv, s.Opening.KeepEnv)
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return SecretName(name) && !slices.ContainsFunc(keep, func(pattern string) bool {
			return doublestar.MatchUnvalidated(fold(pattern), fold(name))
		})
	})
}

// SecretName reports whether a variable is named like a key, token, secret or password.
// It looks at whole words, so KEYBOARD and TOKENIZERS_PARALLELISM are not.
func SecretName(name string) bool {
	name = strings.ToUpper(name)
	// Git refuses to start if one of its numbered keys is missing, and a socket's path opens nothing.
	if name == "PWD" || strings.HasPrefix(name, "GIT_CONFIG_KEY_") || strings.HasSuffix(name, "_SOCK") {
		return false
	}
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return !unicode.IsLetter(r) }) {
		singular := strings.TrimSuffix(word, "S")
		if slices.Contains([]string{"PASS", "PWD", "PW", "PAT", "AUTH", "JWT", "CREDS", "COOKIE", "BEARER"}, word) ||
			strings.HasSuffix(singular, "KEY") || strings.HasSuffix(singular, "TOKEN") || strings.HasSuffix(word, "KEYID") ||
			slices.ContainsFunc([]string{"SECRET", "PASSW", "PASSPHRASE", "CREDENTIAL", "SSHPASS"}, func(part string) bool { return strings.Contains(word, part) }) {
			return true
		}
	}
	return false
}
