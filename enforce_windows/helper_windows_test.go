package enforcewindows

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/windows"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/policy/disk"
)

// The tests run this program as their command, with "helper" and a verb.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "helper" {
		os.Exit(m.Run())
	}
	if err := helper(os.Args[2], os.Args[3:]); err != nil {
		fmt.Println("refused:", err)
		os.Exit(3)
	}
}

func helper(verb string, args []string) error {
	switch verb {
	case "args":
		return json.NewEncoder(os.Stdout).Encode(args)
	case "exit":
		status, _ := strconv.ParseUint(args[0], 0, 32)
		os.Exit(int(status))
	case "report":
		dir, _ := os.Getwd()
		input, _ := io.ReadAll(os.Stdin)
		fmt.Printf("%s|%s|%s", dir, os.Getenv(args[0]), input)
	case "hold": // keeps a file open for writing, says so, and stays
		f, err := os.Create(args[0])
		if err != nil {
			return err
		}
		fmt.Println(os.Getpid())
		time.Sleep(5 * time.Minute)
		return f.Close()
	case "spawn", "spawn-and-stay":
		grandchild := exec.Command(self(), "helper", "hold", args[0])
		out, _ := grandchild.StdoutPipe()
		var id int
		if err := grandchild.Start(); err != nil {
			return err
		}
		if _, err := fmt.Fscan(out, &id); err != nil {
			return err
		}
		if fmt.Println(id); verb == "spawn-and-stay" {
			return grandchild.Wait()
		}
	case "launch": // stands for paddock
		_, err := runInJob(win32{args[0]}, nil, enforce.Command{Args: args[1:], Dir: args[0], Env: os.Environ(), Stdout: os.Stdout})
		return err
	case "trylock":
		return tryLockLikeDSH(args[0])
	case "write":
		return os.WriteFile(args[0], []byte(args[len(args)-1]), 0o600)
	case "write-temp":
		dir, err := filepath.EvalSymlinks(os.TempDir()) // which reads every folder on the way
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, "x"), nil, 0o600)
	case "read":
		text, err := os.ReadFile(args[0])
		fmt.Print(string(text))
		return err
	case "list":
		_, err := os.ReadDir(args[0])
		return err
	case "delete":
		return os.Remove(args[0])
	case "rename":
		return os.Rename(args[0], args[1])
	default:
		panic("no such verb: " + verb)
	}
	return nil
}

func self() string {
	path, _ := os.Executable()
	return path
}

func underWine() bool { return systemCall("ntdll.dll", "wine_get_version").Find() == nil }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// tree returns the real path of a new directory with the files in it; a name that ends in \ is a directory.
// It stands in for t.TempDir, whose removal Wine 8 does not support.
func tree(t *testing.T, names ...string) string {
	t.Helper()
	root := must(disk.RealPath(must(os.MkdirTemp("", "paddock"))))
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	for _, name := range names {
		dir, file := filepath.Split(name)
		err := os.MkdirAll(filepath.Join(root, dir), 0o700)
		if err == nil && file != "" {
			err = os.WriteFile(filepath.Join(root, name), []byte("content of "+name), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func shortPath(t *testing.T, path string) string {
	t.Helper()
	buffer := make([]uint16, windows.MAX_LONG_PATH)
	short := windows.UTF16ToString(buffer[:must(windows.GetShortPathName(windows.StringToUTF16Ptr(path), &buffer[0], uint32(len(buffer))))])
	if !strings.Contains(filepath.Base(short), "~") {
		t.Skip("this volume keeps no 8.3 names")
	}
	return short
}

func junction(t *testing.T, link, target string) {
	t.Helper()
	if out, err := exec.Command("cmd", "/c", "mklink", "/j", link, target).CombinedOutput(); err != nil {
		t.Fatalf("mklink: %v: %s", err, out)
	}
}

func needWindows(t *testing.T) {
	t.Helper()
	if underWine() {
		t.Skip("needs real Windows")
	}
}
