package shell

import (
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

const (
	secretWords = "*token* *secret* *passw* *key* *auth* *cookie* *credential* -pass --pass"
	// secretOptions take a password or a request's body, as program:option or program:subcommand:option.
	secretOptions = "curl:-u curl:--user curl:-U curl:--proxy-user curl:-b curl:-d curl:--data* curl:--json curl:--oauth2-bearer wget:--post-data " +
		"mysql:-p mysqldump:-p mysqladmin:-p mariadb:-p mongosh:-p redis-cli:-a sqlcmd:-P sshpass:-p ssh-keygen:-N ssh-keygen:-P az:-p " +
		"zip:-P unzip:-P 7z:-p openssl:-k docker:login:-p podman:login:-p gh:secret:-b gh:secret:--body"
	// tokenPrefixes begin the access tokens of well-known services.
	tokenPrefixes = "ghp_* gho_* ghu_* ghs_* ghr_* github_pat_* glpat-* sk-* sk_* xox* AKIA* ASIA* AIza* npm_* pypi-* hf_* eyJ*"
)

// String shows the command to a person. It leaves out what may be a secret or a file's
// contents: the values of variables, printed text, long arguments, passwords and tokens.
func (c *Command) String() string {
	const most = 24
	var shown []string
	hidden := false
	for i, w := range c.words {
		if i == most || i > 0 && (c.program.prints || w.inner) {
			shown = append(shown, "…")
			break
		}
		text := w.String()
		switch end := c.secretFrom(w.text); {
		case hidden:
			text, hidden = "…", false
		case i == 0 || end == 0:
		case end == len(w.text):
			hidden = true
		case w.shown == "":
			text = literal(w.text[:end]).String() + "…"
		default:
			text = "…"
		}
		shown = append(shown, text)
	}
	return strings.Join(shown, " ")
}

// secretFrom returns where in an argument a secret starts, or 0. At its end, the secret is the next argument.
func (c *Command) secretFrom(text string) int {
	takesSecret := func(option string) bool {
		return named(secretOptions, c.Name+":"+option) || c.Subcommand != "" && named(secretOptions, c.Name+":"+c.Subcommand+":"+option)
	}
	name, _, joined := strings.Cut(text, "=")
	if !isOption(text) { // the name of a setting, such as aws_secret_access_key
		if !joined && strings.Contains(text, "_") && named("*token *secret *password *key", strings.ToLower(text)) {
			return len(text)
		}
		return 0
	}
	if text[1] != '-' && strings.Contains(secretOptions, c.Name+":") {
		for i := 1; i < min(len(text), 8) && isAlphanumeric(text[i]); i++ {
			if takesSecret("-" + text[i:i+1]) {
				return i + 1
			}
		}
	}
	if secretName(name) || text[1] == '-' && takesSecret(name) {
		return min(len(name)+1, len(text))
	}
	return 0
}

func (w word) String() string {
	const longest = 120
	text := w.text
	if w.shown != "" {
		text = w.shown
	}
	if scheme, rest, ok := strings.Cut(text, "://"); ok {
		if at := strings.LastIndexByte(rest, '@'); at >= 0 {
			rest = "…" + rest[at:]
		}
		rest, _, _ = strings.Cut(rest, "?")
		text = scheme + "://" + rest
	}
	switch text = withoutValue(text); {
	case len(text) > longest || strings.ContainsFunc(text, unicode.IsControl):
		return "…"
	case text == "" || strings.Contains(text, " "):
		return "'" + withoutTokens(text) + "'"
	}
	return withoutTokens(text)
}

// withoutValue ends the text where the value of a variable or of a secret starts.
func withoutValue(text string) string {
	start := 0
	for i := range len(text) {
		if strings.IndexByte("=: ,;&", text[i]) < 0 {
			continue
		}
		name := text[start:i]
		variable := syntax.ValidName(name) || strings.HasPrefix(name, "-e") && syntax.ValidName(name[2:])
		if text[i] == '=' && variable || (text[i] == '=' || text[i] == ':') && secretName(name) || name == "Bearer" {
			return text[:i+1] + "…"
		}
		start = i + 1
	}
	return text
}

func secretName(name string) bool { return named(secretWords, strings.ToLower(name)) }

// withoutTokens shortens each stretch that looks like an access token.
func withoutTokens(text string) string {
	const shortest, kept = 20, 4
	for stretch := range strings.FieldsFuncSeq(text, func(c rune) bool {
		return c > unicode.MaxASCII || !isAlphanumeric(byte(c)) && !strings.ContainsRune("_-+", c)
	}) {
		if len(stretch) >= shortest && (named(tokenPrefixes, stretch) || random(stretch)) {
			text = strings.Replace(text, stretch, stretch[:kept]+"…", 1)
		}
	}
	return text
}

// random reports whether the text goes between letters and digits more often than names do.
func random(text string) bool {
	const often = 5
	changes := 0
	for i := 1; i < len(text); i++ {
		if isAlphanumeric(text[i-1]) && isAlphanumeric(text[i]) && isNumber(text[i-1:i]) != isNumber(text[i:i+1]) {
			changes++
		}
	}
	return changes >= often
}
