package dsh

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/paddock-sandbox/paddock/integration"
)

// scriptTag marks a value that DSH computes by running it as JavaScript.
const scriptTag = "!!js"

// profile is the plugins that DSH loads under one name, but for those that it ships.
type profile struct {
	name string
	rows []*row
}

// row is one plugin, as its bundle and the user's patches leave it.
type row struct {
	id, name string
	config   yaml.Node
	disabled flag // by anything but paddock's block
	retired  bool // by paddock's block
}

func (r *row) off() bool { return r.retired || r.disabled.isTrue() }

// flag is a boolean, or a script whose value is not known.
type flag string

func (f *flag) UnmarshalYAML(n *yaml.Node) error {
	*f = flag(n.Value)
	return nil
}

func (f flag) isTrue() bool { return strings.EqualFold(string(f), "true") }

// entry is an item of a patch file: it inserts rows, or changes the one with its id.
type entry struct {
	ID, Name string
	Insert   []entry
	Group    flag
	Disabled flag
	Config   yaml.Node
}

// parsePatch returns nil for a text that holds no list.
func parsePatch(text []byte) (entries []entry, err error) {
	err = yaml.Unmarshal(text, &entries)
	return entries, err
}

// profileNames includes the two that DSH creates when they are first used.
func (h home) profileNames() []string {
	names := []string{"headless", "web"}
	folders, _ := os.ReadDir(h.path("profiles")) // there may be none yet
	for _, folder := range folders {
		if name := folder.Name(); !slices.Contains(names, name) && exists(h.path("profiles", name, "package.json")) {
			names = append(names, name)
		}
	}
	return names
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (h home) unknown(profile string) error {
	return fmt.Errorf("%s has no profile %q; use one of %s", h, profile, strings.Join(h.profileNames(), ", "))
}

// profiles reads the named profile, or all.
func (h home) profiles(only string) (all []profile, err error) {
	for _, name := range h.profileNames() {
		if only == "" || only == name {
			p := profile{name: name}
			if err := p.read(h); err != nil {
				return nil, err
			}
			all = append(all, p)
		}
	}
	if all == nil {
		return nil, h.unknown(only)
	}
	return all, nil
}

// manifest is a package.json.
type manifest struct {
	Version string
	DSH     struct {
		Profile struct{ Bundles []string }
		Bundle  struct{ Patch string }
	}
}

func readManifest(dir string) (m manifest, err error) {
	f, err := integration.Read(filepath.Join(dir, "package.json"))
	if err == nil && f.Before != nil {
		if err = json.Unmarshal(f.Before, &m); err != nil {
			err = fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	return m, err
}

// read applies the layers in DSH's order: the bundles, the profile's patch, and the patch for all profiles.
func (p *profile) read(h home) error {
	dir := h.path("profiles", p.name)
	own, err := readManifest(dir)
	if err != nil {
		return err
	}
	var layers []string
	for _, name := range own.DSH.Profile.Bundles {
		folder := filepath.Join(dir, "node_modules", name)
		bundle, err := readManifest(folder)
		if err != nil {
			return err
		}
		if bundle.DSH.Bundle.Patch != "" {
			layers = append(layers, filepath.Join(folder, bundle.DSH.Bundle.Patch))
		}
	}
	for _, path := range append(layers, filepath.Join(dir, patchName), h.path(patchName)) {
		f, err := integration.Read(path)
		if err != nil {
			return err
		}
		if err := p.layer(&patchFile{File: f}); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func (p *profile) layer(f *patchFile) error {
	all, err := parsePatch(f.After)
	f.unwire()
	users, errUsers := parsePatch(f.After)
	if err != nil {
		return err
	}
	if err := errors.Join(errUsers, p.apply(users)); err != nil {
		return err
	}
	for _, e := range all {
		if r := p.row(e.ID); r != nil && e.Disabled != "" {
			r.retired = e.Disabled.isTrue()
		}
	}
	return nil
}

func (p *profile) row(id string) *row {
	if i := slices.IndexFunc(p.rows, func(r *row) bool { return r.id == id }); i >= 0 {
		return p.rows[i]
	}
	return nil
}

func (p *profile) apply(entries []entry) error {
	for _, e := range entries {
		if err := p.insert(e.Insert); err != nil {
			return err
		}
		r := p.row(e.ID)
		if r == nil || e.Insert != nil {
			continue
		}
		if !e.Config.IsZero() {
			r.config = e.Config
		}
		if e.Disabled != "" {
			r.disabled = e.Disabled
		}
	}
	return nil
}

func (p *profile) insert(entries []entry) error {
	for _, e := range entries {
		if e.ID != "" {
			p.rows = append(p.rows, &row{id: e.ID, name: e.Name, config: e.Config, disabled: e.Disabled})
		}
		var members []entry
		if e.Group.isTrue() && !e.Disabled.isTrue() {
			if err := e.Config.Decode(&members); err != nil {
				return err
			}
			if err := p.insert(members); err != nil {
				return err
			}
		}
	}
	return nil
}
