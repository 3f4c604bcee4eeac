// Command gateway splits traffic between models and prompts, and acts on the outcomes.
package main

import (
	"os"

	"github.com/turnout-gateway/turnout/internal/cli"
)

func main() {
	os.Exit(cli.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
