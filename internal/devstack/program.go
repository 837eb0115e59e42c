package devstack

import (
	"context"
	"fmt"
	"net/http"
)

// Program is a built `api` or `worker`. Addr is its public listener, which only the API uses.
type Program struct {
	*Process
	OpsAddr string
}

// StartProgram runs the program at path with exactly env and free listeners, and waits until it is alive.
func StartProgram(ctx context.Context, path string, env map[string]string) (*Program, error) {
	process, err := newProcess(path, nil)
	if err != nil {
		return nil, err
	}
	p := &Program{Process: process}
	p.ready = func(ctx context.Context) error { return CheckOps(ctx, p.OpsAddr, "/healthz") }
	err = p.launch(ctx, func() (err error) {
		p.OpsAddr, err = FreeAddr()
		p.env = append(Environ(env), "SPILLWAY_LISTEN="+p.Addr, "SPILLWAY_OPS_LISTEN="+p.OpsAddr)
		return err
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// URL is the API's base URL.
func (p *Program) URL() string { return "http://" + p.Addr }

// CheckOps fails unless path answers 200 on an operations listener.
func CheckOps(ctx context.Context, address, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", path, response.Status)
	}
	return nil
}

// Environ gives env in the form that exec.Cmd takes.
func Environ(env map[string]string) []string {
	pairs := make([]string, 0, len(env))
	for name, value := range env {
		pairs = append(pairs, name+"="+value)
	}
	return pairs
}
