package enforcewindows

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
	"github.com/paddock-sandbox/paddock/internal/sandboxtest"
)

type sambaView struct {
	Hex          string
	DACL, Labels []string
	Protected    bool
	Rights       uint32 // that the request's SIDs have
}

func startSamba(t *testing.T) (ask func(request map[string]any) sambaView) {
	const python = "/usr/bin/python3" // Debian's, which has its modules
	if exec.Command(python, "-c", "import samba").Run() != nil {
		sandboxtest.Need(t, "python3-samba")
	}
	samba := exec.Command(python, "testdata/samba_oracle.py")
	samba.Stderr = os.Stderr
	in, inErr := samba.StdinPipe()
	out, outErr := samba.StdoutPipe()
	if err := errors.Join(inErr, outErr, samba.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { in.Close(); _ = samba.Wait() })
	answers := json.NewDecoder(out)
	return func(request map[string]any) (view sambaView) {
		if err := errors.Join(json.NewEncoder(in).Encode(request), answers.Decode(&view)); err != nil {
			t.Fatalf("%v: %v", request, err)
		}
		return view
	}
}

// randomSDDL returns a DACL with entries of other tools in any order, and inherited ones last.
func randomSDDL(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	sddl := "O:BAG:BAD:" + pick("", "P", "AI")
	for _, inherited := range []string{"", "ID"} {
		for range random.IntN(5) {
			kind, object := pick("A", "A", "D", "OA"), ""
			if kind == "OA" {
				object = "bf967aba-0de6-11d0-a285-00aa003049e2"
			}
			sddl += fmt.Sprintf("(%s;%s;%s;%s;;%s)", kind, pick("", "OICI", "CI", "OICIIO")+inherited,
				pick("0x1f01ff", "0x110156", "0x40", "0x1200a9"), object, pick("BA", "SY", user.String(), "S-1-4-7-8"))
		}
	}
	return sddl + "(A;OICIID;0x1f01ff;;;" + user.String() + ")"
}

func TestSambaReadsAGrantAndItsRevocationAsIntended(t *testing.T) {
	samba, random := startSamba(t), rand.New(rand.NewPCG(4, 4))
	const sid = "S-1-4-134294048-709749585"
	const allow, deny = "0x0 0x3 0x110156 " + sid, "0x1 0x2 0x40 S-1-1-0"
	view := func(d descriptor.Descriptor, sids ...string) sambaView {
		raw, err := d.Bytes()
		if err != nil {
			t.Fatal(err)
		}
		return samba(map[string]any{"hex": hex.EncodeToString(raw), "sids": sids})
	}
	for range 100 {
		sddl := randomSDDL(random)
		before := samba(map[string]any{"sddl": sddl})
		raw, _ := hex.DecodeString(before.Hex)
		original, parseErr := descriptor.Parse(raw)
		g := goal{level: writable, writers: []descriptor.SID{workspaceSID(`C:\work\repo`)}, dir: true}
		u, err := undo{}.intend(original, g)
		if err = errors.Join(parseErr, err); err != nil {
			t.Fatalf("%s: %v", sddl, err)
		}

		granted := u.edit(original, g)
		got := view(granted, sid)
		foreign := slices.DeleteFunc(slices.Clone(got.DACL), func(ace string) bool { return ace == allow || ace == deny })
		if got.DACL[0] != deny || slices.Index(got.DACL, allow) != 1+len(explicit(original.DACL)) || !slices.Equal(foreign, before.DACL) ||
			got.Protected != before.Protected || !slices.Equal(got.Labels, []string{"0x11 0x3 0x1 S-1-16-4096"}) || got.Rights != grantMask {
			t.Fatalf("%s\nwas granted as %+v", sddl, got)
		}
		if view(granted, user.String(), "S-1-1-0").Rights&fileDeleteChild != 0 {
			t.Fatalf("%s\nstill lets the user delete through the parent", sddl)
		}

		got = view(u.edit(granted, goal{}), sid)
		if !slices.Equal(got.DACL, before.DACL) || len(got.Labels) > 0 || got.Protected != before.Protected || got.Rights != 0 {
			t.Fatalf("%s\nwas revoked as %+v", sddl, got)
		}
	}
	for g, want := range map[*goal]string{{level: fenced, dir: true}: "0x11 0x3 0x7 S-1-16-8192", {level: readOnly}: "0x11 0x0 0x1 S-1-16-8192"} {
		if got := view(undo{}.edit(descriptor.Descriptor{}, *g), sid); !slices.Equal(got.Labels, []string{want}) || len(got.DACL) > 0 {
			t.Errorf("%s was labelled as %+v", g.level, got)
		}
	}
}
