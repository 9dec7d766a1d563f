package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/poolgate/gateway/admin"
)

// reloadWait leaves time to compile new plugins.
const reloadWait = 5 * time.Minute

func newReloadCommand() *cobra.Command {
	var target remote
	cmd := &cobra.Command{
		Use:   "reload",
		Short: "Make a running gateway read its config and plugins again, and say how that went",
		Args:  cobra.NoArgs,
		RunE:  target.run(reloadGateway),
	}
	target.addFlags(cmd)
	return cmd
}

func reloadGateway(cmd *cobra.Command, client *admin.Client, _ []string) error {
	ctx, cancel := context.WithTimeout(cmd.Context(), reloadWait)
	defer cancel()
	config, err := client.Reload(ctx)
	if refusal, ok := errors.AsType[*admin.Refusal](err); ok && refusal.Status == http.StatusUnprocessableEntity {
		return fmt.Errorf("the reload was rejected, and the last good config still serves:\n%w", err)
	} else if err != nil {
		return err
	}
	for _, warning := range config.Warnings {
		cmd.PrintErrln("warning:", printable(warning))
	}
	lines := append([]string{fmt.Sprintf("Applied as generation %d.", config.Generation)}, config.Changes...)
	if len(config.Changes) == 0 {
		lines = append(lines, "no change: the files were serving already, as a saved edit applies by itself")
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), printableLines(strings.Join(lines, "\n  ")))
	return err
}
