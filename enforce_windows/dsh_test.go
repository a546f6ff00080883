package enforcewindows

import (
	"encoding/hex"
	"testing"

	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

// The SIDs and lock names here were computed by DSH's own code, and the lower-case forms by Node.

func TestSIDsAreThoseThatDSHDerives(t *testing.T) {
	for path, want := range map[string]string{
		`C:\work\repo`:    "S-1-4-134294048-709749585",
		`c:\work\repo`:    "S-1-4-516304005-455881408",
		`C:\`:             "S-1-4-386529068-235221146",
		`D:\项目\café`:      "S-1-4-683281425-490366512",
		`\\srv\share\a b`: "S-1-4-901343756-117493118",
	} {
		if got := workspaceSID(path); got.String() != want || !isDerived(got) {
			t.Errorf("workspaceSID(%s) = %s, want %s", path, got, want)
		}
	}
	if got, want := scratchSID(`C:\Temp\dsh-abc123`), "S-1-4-197953726-835970629-1"; got.String() != want || !isDerived(got) {
		t.Errorf("scratchSID = %s, want %s", got, want)
	}
}

func TestLocksAreThoseThatDSHTakes(t *testing.T) {
	for path, want := range map[string]string{
		`C:\work\repo`: "822cc69ebf322c1b",
		`C:\WORK\Repo`: "822cc69ebf322c1b",
		`C:\İ`:         "556e08beba62e375",
		`C:\ΟΔΟΣ`:      "ce0133447f6a742e",
	} {
		if got := lockName(path); got != `dsh-acl-locks\`+want+".lock" {
			t.Errorf("lockName(%s) = %s, want %s", path, got, want)
		}
	}
}

func TestSigmaIsFinalOnlyAtTheEndOfAWord(t *testing.T) {
	for text, want := range map[string]string{`Σ`: `σ`, `ΑΣ\Β`: `ας\β`, `ΑΣ.TXT`: `ασ.txt`, `Α'Σ`: `α'ς`, `1Σ`: `1σ`, `ΑΣΣ`: `ασς`} {
		if got := lowerLikeJavaScript(text); got != want {
			t.Errorf("lowerLikeJavaScript(%s) = %s, want %s", text, got, want)
		}
	}
}

func TestAGrantsACEsBitForBit(t *testing.T) {
	for ace, want := range map[descriptor.ACE]string{
		allowACE(descriptor.NewSID(4, 1, 2)): "00031800" + "56011100" + "0102000000000004" + "0100000002000000",
		denyACE():                            "01021400" + "40000000" + "0101000000000001" + "00000000",
		writable.label(true):                 "11031400" + "01000000" + "0101000000000010" + "00100000",
	} {
		if got := hex.EncodeToString([]byte(ace)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
