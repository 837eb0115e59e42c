// Package demo is a sample shop, and a tour of what one of its tenants can do.
package demo

import (
	"context"
	_ "embed"
	"os"

	"github.com/spillway-reports/spillway/internal/devstack"
)

// Tenant is the shop with the most orders.
const Tenant = "acme"

var (
	//go:embed shop.sql
	shopSQL string
	//go:embed spillway.yaml
	shopConfig []byte
)

// CreateShop loads the shop into a new database, whose URL it gives, and writes its spillway.yaml to configPath.
func CreateShop(ctx context.Context, server *devstack.Postgres, configPath string) (string, error) {
	url, err := server.CreateDatabase(ctx, "shop")
	if err != nil {
		return "", err
	}
	if err := devstack.Exec(ctx, url, shopSQL); err != nil {
		return "", err
	}
	return url, os.WriteFile(configPath, shopConfig, 0o600)
}
