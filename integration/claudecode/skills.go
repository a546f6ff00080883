package claudecode

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/integration"
	"github.com/paddock-sandbox/paddock/integration/adapter"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/gate"
)

const strayReason = "this skill may come from a subfolder's .claude/skills, which commands can write, " +
	"and a skill's hooks run outside the sandbox, so it needs approval"

// guardSkills asks before a skill that the model could have written. Claude Code loads the skills of a
// subfolder when a tool comes to it, and keeps them though their files go. So that moment is recorded.
func guardSkills(j adapter.Judge, e adapter.Event, v gate.Verdict) (gate.Verdict, error) {
	met := j.Session
	met.ID += " has met a subfolder's skills"
	path := cmp.Or(e.Input.Text("file_path"), e.Input.Text("notebook_path"), e.Input.Text("path"))
	if !filepath.IsAbs(path) {
		path = filepath.Join(j.Cwd, path)
	}
	for _, dir := range []string{filepath.Clean(path), filepath.Clean(j.Cwd)} {
		for ; policy.Within(dir, j.Workspace) && dir != j.Workspace; dir = filepath.Dir(dir) {
			if skills := filepath.Join(dir, ".claude", "skills"); isDir(skills) || policy.Within(filepath.Clean(path), skills) {
				if err := met.Save(); err != nil {
					return v, err
				}
			}
		}
	}
	if skill := e.Input.Text("skill"); e.Tool == "Skill" && policy.Ask.Stricter(v.Decision) && !protectedSkill(j, skill) {
		if _, err := adapter.Find(met.Host, met.ID); err == nil {
			v.Decision, v.Reason = policy.Ask, strayReason
		}
	}
	return v, nil
}

func protectedSkill(j adapter.Judge, skill string) bool {
	user := folder(integration.Setup{Dirs: j.Gate.Policy().Dirs})
	return filepath.IsLocal(skill) && filepath.Base(skill) == skill && (isDir(j.Workspace, ".claude", "skills", skill) || isDir(user, "skills", skill))
}

func isDir(path ...string) bool {
	info, err := os.Stat(filepath.Join(path...))
	return err == nil && info.IsDir()
}
