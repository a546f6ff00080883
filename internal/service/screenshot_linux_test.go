package service_test

import (
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/paddock-sandbox/paddock/internal/sandboxtest"
)

var screenshots = flag.String("screenshots", "", "save pictures of the page in this `folder`")

// look checks that the page fits a width, and saves its picture if that was asked for.
func (b *browser) look(name, scheme string, width int64) {
	b.T.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	b.Must(err)
	b.do(chromedp.EmulateViewport(width, 700))
	if wide := b.eval(`[...document.querySelectorAll("body *")].filter(e => e.checkVisibility() && e.getBoundingClientRect().right > %d).map(e => e.outerHTML)`, width); wide != "" {
		b.T.Errorf("%s: wider than the screen: %.500s", name, wide)
	}
	if *screenshots != "" {
		height, _ := strconv.ParseInt(b.eval(`document.querySelector("dialog[open]") ? 800 : document.documentElement.scrollHeight`), 10, 64)
		b.do(chromedp.EmulateViewport(width, height))
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		b.Must(err)
		b.Must(os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
}

const busyPolicy = `allowedDirs:
  - ~/shared
  - ~/builds/*/out # one for each branch
  - {path: ~/notes, workspaces: [~/code/blog]}
noRead:
  - {pattern: '.env*', except: [.env.example]}
  - {pattern: '*.pem', action: ask}
commands:
  rules:
    - {pattern: 'git *', action: allow}
    - {pattern: 'git push*', action: ask}
    - {pattern: 'rm -rf *', action: deny, reason: use git clean}
workspaces: [~/code/*]`

func TestThePageFitsEachScreen(t *testing.T) {
	t.Parallel()
	f := sandboxtest.New(t)
	f.Write("home/shared/", "", "home/notes/", "", "home/builds/main/out/", "", "home/builds/next/out/", "",
		"home/code/api/", "", "home/code/blog/", "", "home/reports/", "")
	f.Must(os.Remove(f.Path("ws")))
	f.Must(os.Symlink("home/code/api", f.Path("ws")))
	s := serve(f)
	b := open(s, s.address)
	b.sees("#locked", "paddock ui")
	b.look("locked", "light", 1280)
	b.eval("location.hash = %q", s.secret)
	b.sees("#trusted", "No trusted directories")
	b.look("empty", "light", 1280)

	f.Policy(busyPolicy)
	b.sees("#trusted", "Granted to 2 workspaces")
	s.stop()
	b.sees("#banners", "cannot be reached")
	f.Must(os.Remove(f.Path("home/.local/state/paddock/audit.jsonl")))
	b.served = serve(f)
	b.do(chromedp.Navigate(b.link()))
	b.check("bash", "command", "git status")
	b.check("write", "file_path", f.Path("home/reports/q3.md"))
	id, finish := b.ask("git", "push", "origin", "main")
	b.sees("#approvals", "git push")
	b.enter("#try [name=subject]", "make && rm -rf build")
	b.sees("#verdict", "use git clean")
	b.sees("#activity .offer", "~/reports")
	b.sees("#activity .offer", "git push")
	b.until(".approve[aria-disabled=false]", "a button", func(text string) bool { return text != "" })
	b.eval("document.activeElement.blur()")
	b.look("page", "light", 1280)
	b.look("dark", "dark", 1280)
	b.look("phone", "light", 360)
	f.Paddock("approvals", "reject", id).Succeeds()
	finish().Exits(126)
	b.sees("#approvals", "Nothing is waiting")
	b.sees("#activity", "Rejected")

	b.enter("#trusted [name=pattern]", "~/reports\r")
	b.sees("#bar", "1 unsaved")
	b.click(`[aria-label="Remove: ~/shared"]`)
	b.sees("#bar", "2 unsaved")
	b.enter("#reads [name=pattern]", "/**/key")
	b.sees("#reads .feedback", "whole disk")
	b.look("unsaved", "light", 1280)
	b.click(`[aria-label="Edit: rm -rf *"]`)
	b.look("edit", "dark", 1280)
	b.do(chromedp.KeyEvent("\x1b"))
	b.click("#review")
	b.sees("#effects", "Revoke")
	b.look("review", "light", 1280)
	b.look("phone-review", "dark", 360)
	b.click("#back")
	f.Policy("allowedDir: [~/shared]")
	b.sees("#banners", "did you mean allowedDirs?")
	b.sees("#bar", "changed elsewhere")
	b.look("invalid", "light", 1280)
}
