package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/poolgate/gateway/admin"
)

const (
	watchInterval = time.Second
	clearScreen   = "\x1b[H\x1b[2J"
)

// statusView is how the status is shown.
type statusView struct {
	asJSON, watch bool
	isTerminal    bool
}

func newStatusCommand() *cobra.Command {
	var (
		target remote
		view   statusView
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show a running gateway's nodes, plugins and last reload",
		Args:  cobra.NoArgs,
		RunE: target.run(func(cmd *cobra.Command, client *admin.Client, _ []string) error {
			view.isTerminal = term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb"
			return view.show(cmd, client)
		}),
	}
	cmd.Flags().BoolVar(&view.asJSON, "json", false, "print /api/status; with --watch, one line each time")
	cmd.Flags().BoolVarP(&view.watch, "watch", "w", false, "show it again every second, until interrupted")
	target.addFlags(cmd)
	return cmd
}

func (v statusView) show(cmd *cobra.Command, client *admin.Client) error {
	for first := true; first || v.watch; first = false {
		if !first {
			time.Sleep(watchInterval)
		}
		status, raw, err := askStatus(cmd.Context(), client)
		if err != nil && first {
			return err
		}
		if err != nil { // a watch outlasts a restart
			cmd.PrintErr(v.frame(fmt.Sprintf("%s: %s\n", time.Now().Format(time.TimeOnly), printable(err.Error()))))
			continue
		}
		if _, err := fmt.Fprint(cmd.OutOrStdout(), v.render(&status, raw)); err != nil {
			return err
		}
	}
	return nil
}

func (v statusView) render(status *admin.Status, raw []byte) string {
	switch {
	case !v.asJSON:
		return v.frame(statusTable(status, v.isTerminal && os.Getenv("NO_COLOR") == ""))
	case v.watch:
		return string(raw)
	}
	var indented bytes.Buffer
	_ = json.Indent(&indented, raw, "", "  ") // the client has parsed it
	return indented.String()
}

// frame makes text one screen of a watch.
func (v statusView) frame(text string) string {
	if !v.watch || v.asJSON {
		return text
	}
	if !v.isTerminal {
		return text + "\n"
	}
	lines := strings.SplitAfter(text, "\n")
	if _, height, _ := term.GetSize(int(os.Stdout.Fd())); height > 2 && len(lines) > height {
		lines = append(lines[:height-2], fmt.Sprintf("and %d more lines\n", len(lines)-height+1))
	}
	return clearScreen + strings.Join(lines, "")
}
