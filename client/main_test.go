package client_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"testing"

	"github.com/spillway-reports/spillway/client"
	"github.com/spillway-reports/spillway/internal/cli"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

// The examples run against `spillway dev`.
func TestMain(m *testing.M) {
	testenv.UseOwnPrograms()
	ctx, stop := context.WithCancel(context.Background())
	welcome, out := io.Pipe()
	dev, ended := cli.Root(), make(chan error)
	dev.SetArgs([]string{"dev"})
	dev.SetOut(out)
	dev.SetErr(io.Discard)
	go func() {
		err := dev.ExecuteContext(ctx)
		_ = out.Close()
		ended <- err
	}()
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
	if stop(); <-ended != nil || api == nil {
		fmt.Fprintln(os.Stderr, "spillway dev failed")
		code = 1
	}
	os.Exit(code)
}
