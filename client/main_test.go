package client_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/spillway-reports/spillway/client"
	"github.com/spillway-reports/spillway/internal/cli"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

// runDev lasts until its input is closed, so that it cannot outlive the tests.
func runDev() error {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	return cli.Root().ExecuteContext(ctx)
}

// The examples run against `spillway dev`. It has a process of its own, because examples swap os.Stdout, which minio-go reads.
func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] == "dev" {
		if err := runDev(); err != nil {
			log.Fatal(err)
		}
		return
	}
	testenv.UseOwnPrograms()
	ctx := context.Background()
	dev := exec.CommandContext(ctx, os.Args[0], "dev")
	var complaints strings.Builder
	dev.Stderr = &complaints
	input, inputErr := dev.StdinPipe()
	welcome, outputErr := dev.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, dev.Start()); err != nil {
		log.Fatal(err)
	}
	for lines := bufio.NewScanner(welcome); api == nil && lines.Scan(); {
		if found := regexp.MustCompile(`SPILLWAY_URL=(\S+) SPILLWAY_KEY=(\S+)`).FindStringSubmatch(lines.Text()); found != nil {
			api = client.New(found[1], found[2])
		}
	}
	go func() { _, _ = io.Copy(io.Discard, welcome) }()
	code := 1
	if api != nil {
		_, _ = api.Run(ctx, wire.Request{Type: "products"}, nil) // so that no example needs another
		code = m.Run()
	}
	if err := errors.Join(input.Close(), dev.Wait()); err != nil || api == nil {
		log.Printf("spillway dev failed: %v\n%s", err, &complaints)
		code = 1
	}
	os.Exit(code)
}
