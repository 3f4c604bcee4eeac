package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/turnout-gateway/turnout/internal/config"
)

//go:embed starter.yaml
var starter []byte

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "init",
		Short:   "Write a starter configuration file",
		Example: "  gateway init\n  gateway init -c staging.yaml",
		Args:    namedArgs,
	}
	path := addConfigFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		file, err := os.OpenFile(*path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s exists already and was left as it is: name another file with -c", *path)
		}
		if err != nil {
			return err
		}
		_, err = file.Write(starter)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		newPrinter(cmd).line("Wrote %s. Put in your backend and variants, then run: gateway serve -c %[1]s", *path)
		return nil
	}
	return cmd
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of the configuration file, for editors",
		Example: "  gateway schema > config.schema.json",
		Args:    namedArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := config.JSONSchema()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(schema)
			}
			return err
		},
	}
}
