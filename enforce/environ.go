package enforce

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
)

// InsideVariable is set to the workspace in every sandbox.
const InsideVariable = "PADDOCK_SANDBOX"

// cache is a tool's cache, and the variable that moves it.
type cache struct {
	variable string
	folder   string // in the scratch space
	// The real cache is at path below what the variable parent names, or else at home in the home directory.
	parent, path, home string
	local              string // below %LocalAppData%, if that is where Windows has it
}

var caches = []cache{
	{"XDG_CACHE_HOME", "xdg", "", "", ".cache", ""},
	{"GOPATH", "go", "", "", "go", ""}, // Go keeps the checksum database here
	{"GOMODCACHE", "go/pkg/mod", "GOPATH", "pkg/mod", "go/pkg/mod", ""},
	{"GOCACHE", "go-build", "XDG_CACHE_HOME", "go-build", ".cache/go-build", "go-build"},
	{"npm_config_cache", "npm", "", "", ".npm", "npm-cache"},
	{"npm_config_store_dir", "pnpm", "XDG_DATA_HOME", "pnpm/store", ".local/share/pnpm/store", "pnpm/store"},  // pnpm 10
	{"pnpm_config_store_dir", "pnpm", "XDG_DATA_HOME", "pnpm/store", ".local/share/pnpm/store", "pnpm/store"}, // pnpm 11
	{"PIP_CACHE_DIR", "pip", "XDG_CACHE_HOME", "pip", ".cache/pip", "pip/cache"},
	{"UV_CACHE_DIR", "uv", "XDG_CACHE_HOME", "uv", ".cache/uv", "uv/cache"},
	{"CARGO_HOME", "cargo", "", "", ".cargo", ""},
}

// Environ returns a confined command's environment: base without its secrets,
// and with the temporary folder and the caches moved to the scratch space.
func (p *Plan) Environ(base []string) []string {
	outside, env := environment(base), environment(p.Scrub(base))
	env.set(InsideVariable, p.Workspace)
	env.set("TMPDIR", p.Scratch.Temp())
	for _, name := range []string{"TMP", "TEMP"} {
		if env.get(name) != "" {
			env.set(name, p.Scratch.Temp())
		}
	}
	for _, c := range caches {
		switch path := c.realPath(outside, p.Policy.Dirs.Home); {
		case c.variable == "npm_config_store_dir" && !p.mayUsePnpm():
		case !p.granted(path):
			env.set(c.variable, filepath.Join(p.Scratch.Cache(), c.folder))
		case outside.get(c.variable) == "" && env.get(c.parent) != outside.get(c.parent):
			// Left unset, it would follow its parent away from the cache that the user trusts.
			env.set(c.variable, path)
		}
	}
	count, _ := strconv.Atoi(env.get("GIT_CONFIG_COUNT"))
	env.set("GIT_CONFIG_KEY_"+strconv.Itoa(count), "include.path")
	env.set("GIT_CONFIG_VALUE_"+strconv.Itoa(count), p.gitConfigFile())
	env.set("GIT_CONFIG_COUNT", strconv.Itoa(count+1))
	return env
}

func (c cache) realPath(env environment, home string) string {
	if path := env.get(c.variable); path != "" {
		return path
	}
	if local := env.get("LocalAppData"); runtime.GOOS == "windows" && c.local != "" && local != "" {
		return filepath.Join(local, c.local)
	}
	if parent := env.get(c.parent); parent != "" {
		return filepath.Join(parent, c.path)
	}
	return filepath.Join(home, c.home)
}

// mayUsePnpm tells where pnpm's variable is needed. Elsewhere it would only make npm warn on every command.
func (p *Plan) mayUsePnpm() bool {
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(p.Workspace, name))
		return err == nil
	}
	if has("pnpm-lock.yaml") || has("package-lock.json") {
		return has("pnpm-lock.yaml")
	}
	_, err := exec.LookPath("pnpm")
	return err == nil
}

// granted reports whether the user has made path writable for commands.
func (p *Plan) granted(path string) bool {
	if len(p.Grants) == 0 && (p.Broad || !policy.Within(path, p.Workspace)) {
		return false
	}
	access, err := p.ReadAccess(path)
	level, rule := p.Scope.Level(access)
	return err == nil && level == policy.Writable && rule != nil && (rule.Kind != policy.Workspace || !p.Broad)
}

// environment ignores the case of names, as npm and Windows do.
type environment []string

func named(entry, name string) bool {
	return len(entry) > len(name) && entry[len(name)] == '=' && strings.EqualFold(entry[:len(name)], name)
}

func (e environment) get(name string) string {
	for _, entry := range e {
		if name != "" && named(entry, name) {
			return entry[len(name)+1:]
		}
	}
	return ""
}

func (e *environment) set(name, value string) {
	*e = append(slices.DeleteFunc(*e, func(entry string) bool { return named(entry, name) }), name+"="+value)
}
