package main

import (
	"cmp"
	"strings"

	"github.com/spillway-reports/spillway/wire"
)

const tenant = "acme"

var allColumns = []string{"id", "created_at", "updated_at", "customer_id", "email", "status", "country", "quantity", "total", "tax", "gift", "note"}

// benchCase is one report, and the SQL that selects the same rows.
type benchCase struct {
	name    string
	request wire.Request
	// where is in the request's time zone.
	where string
	// pairs multiplies the number of runs, for a case that is over quickly.
	pairs int
}

const quarter = "created_at >= '2026-01-01' and created_at < '2026-04-01'"

var cases = []benchCase{
	{name: "csv", where: quarter},
	{name: "csv-narrow", request: wire.Request{Columns: []string{"id", "created_at", "total"}}, where: quarter},
	{name: "csv-zone", request: wire.Request{Timezone: "Europe/Berlin"}, where: quarter},
	{
		name: "csv-selective", where: quarter + " and total >= 1980",
		request: wire.Request{Filters: []wire.Filter{{Field: "total", Op: "gte", Value: 1980}}},
	},
	{
		name: "csv-small", pairs: 10, where: "created_at >= '2026-02-01' and created_at < '2026-02-01 00:03:12'",
		request: wire.Request{From: "2026-02-01", To: "2026-02-01T00:03:12"},
	},
}

func (c benchCase) wireRequest() wire.Request {
	r := c.request
	r.Type, r.From, r.To, r.Timezone = "orders", cmp.Or(r.From, "2026-01-01"), cmp.Or(r.To, "2026-03-31"), cmp.Or(r.Timezone, "UTC")
	if r.Columns == nil {
		r.Columns = allColumns
	}
	return r
}

// peerSQL leaves values in PostgreSQL's own text forms, which costs the peer least.
func (c benchCase) peerSQL() string { return c.copySQL(c.wireRequest().Columns) }

// expectedSQL has PostgreSQL write the very bytes that the report must hold.
func (c benchCase) expectedSQL() string {
	var outputs []string
	for _, column := range c.wireRequest().Columns {
		switch column {
		case "created_at", "updated_at":
			outputs = append(outputs, "replace(to_json("+column+") #>> '{}', '+00:00', 'Z') as "+column)
		case "gift":
			outputs = append(outputs, "gift::text")
		default:
			outputs = append(outputs, column)
		}
	}
	return c.copySQL(outputs)
}

func (c benchCase) copySQL(outputs []string) string {
	return "copy (select " + strings.Join(outputs, ", ") + " from orders where tenant_id = '" + tenant + "' and " + c.where +
		" order by orders.created_at, id) to stdout (format csv, header)"
}
