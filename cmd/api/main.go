// Command api serves Spillway's HTTP API.
package main

import (
	"os"

	"github.com/spillway-reports/spillway/internal/app"
)

func main() { os.Exit(app.Main("spillway-api", app.RunAPI, app.APICollector)) }
