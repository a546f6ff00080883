package main

import (
	"context"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock-sandbox/paddock/internal/service/control"
	"github.com/paddock-sandbox/paddock/policy/disk"
)

func uiCommand(o *options) *cobra.Command {
	var noOpen bool
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Print the link to the service's page, and open it on a desktop",
		Long:  "Print the link to the page. Whoever has it can edit the policy and approve calls, until the service restarts.",
		Args:  cobra.NoArgs,
		RunE: withState(func(ctx context.Context, state string, _ []string) error {
			link, err := control.Link(ctx, state)
			if err != nil {
				return err
			}
			if o.json {
				address, _, _ := strings.Cut(link, "#")
				return printJSON(map[string]string{"address": address, "url": link})
			}
			say("%s", link)
			if !noOpen && onDesktop() {
				if err := openPage(state, link); err != nil {
					notify(fmt.Sprintf("cannot open a browser: %v; paste the link into one", err))
				}
			}
			return nil
		}),
	}
	o.jsonFlag(cmd)
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print the link")
	return cmd
}

func onDesktop() bool {
	display := runtime.GOOS == "windows" || os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != ""
	return display && term.IsTerminal(int(os.Stdout.Fd()))
}

// openPage hands the browser a private file that leads to the link, since every account can read a command line.
func openPage(state, link string) error {
	file := filepath.Join(control.Folder(state), "open.html")
	redirect := `<!doctype html><meta http-equiv="refresh" content="0;url=` + html.EscapeString(link) + `"><title>paddock</title>`
	if err := disk.WriteFile(file, []byte(redirect), 0o600, false); err != nil {
		return err
	}
	opener := "xdg-open"
	if runtime.GOOS == "windows" {
		opener = filepath.Join(os.Getenv("SystemRoot"), "explorer.exe")
	}
	return exec.Command(opener, file).Start()
}
