// Command worker runs Spillway's reports.
package main

import (
	"os"

	"github.com/spillway-reports/spillway/internal/app"
)

func main() { os.Exit(app.Main("spillway-worker", app.RunWorker, app.WorkerCollector)) }
