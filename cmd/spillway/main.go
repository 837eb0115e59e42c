// Command spillway is the operator's tool.
package main

import (
	"os"

	"github.com/spillway-reports/spillway/internal/cli"
)

func main() { os.Exit(cli.Main()) }
