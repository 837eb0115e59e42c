package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spillway-reports/spillway/wire"
)

const tenant = "acme"

// benchCase is one report, and the SQL that selects the same rows.
type benchCase struct {
	name    string
	table   *table
	request wire.Request
	// where adds to the request's range, or with a range of the case's own, stands for it.
	where string
	// summary selects a summary's columns in place of the table's, and groups by the first two.
	summary string
	// pairs multiplies the number of runs, for a case that is over quickly.
	pairs int
}

var cases = []benchCase{
	{name: "csv", table: orders},
	{name: "jsonl", table: orders, request: wire.Request{Format: "jsonl"}},
	{name: "gzip", table: orders, request: wire.Request{Compression: "gzip"}},
	{name: "zstd", table: orders, request: wire.Request{Compression: "zstd"}},
	{name: "parquet", table: orders, request: wire.Request{Format: "parquet"}},
	{name: "xlsx", table: orders, request: wire.Request{Format: "xlsx", To: "2026-01-14"}, where: "created_at < '2026-01-15'"},
	{name: "csv-narrow", table: orders, request: wire.Request{Columns: []string{"id", "created_at", "total"}}},
	{name: "csv-wide", table: wide},
	{name: "csv-text", table: texts},
	{name: "csv-sparse", table: sparse},
	{name: "csv-zone", table: orders, request: wire.Request{Timezone: "Europe/Berlin"}},
	{name: "csv-selective", table: orders, pairs: 2, where: "total >= 1980", request: wire.Request{Filters: []wire.Filter{{Field: "total", Op: "gte", Value: 1980}}}},
	{
		name: "summary", table: orders, summary: "created_at::date, status, count(*), sum(total) as sum_total",
		request: wire.Request{
			Timezone: "Europe/Berlin", GroupBy: []wire.Group{{Field: "created_at", By: "day"}, {Field: "status"}},
			Aggregates: []wire.Aggregate{{Fn: "count"}, {Fn: "sum", Field: "total"}},
		},
	},
	{name: "parquet-wide", table: wide, request: wire.Request{Format: "parquet"}},
	{name: "parquet-text", table: texts, request: wire.Request{Format: "parquet"}},
	{name: "parquet-sparse", table: sparse, request: wire.Request{Format: "parquet"}},
	{
		name: "csv-small", table: orders, pairs: 10, where: "created_at >= '2026-02-01' and created_at < '2026-02-01 00:03:12'",
		request: wire.Request{From: "2026-02-01", To: "2026-02-01T00:03:12"},
	},
}

func (c benchCase) wireRequest() wire.Request {
	r := c.request
	r.Type, r.From, r.To, r.Timezone = c.table.name, cmp.Or(r.From, "2026-01-01"), cmp.Or(r.To, "2026-03-31"), cmp.Or(r.Timezone, "UTC")
	return r
}

// selectSQL gives each of the report's columns by the expression that output makes of it.
func (c benchCase) selectSQL(output func(column) string) string {
	rows := " from " + c.table.name + " t where tenant_id = '" + tenant + "' and created_at >= '2026-01-01' and created_at < '2026-04-01' and " + cmp.Or(c.where, "true")
	if c.summary != "" {
		return "select " + c.summary + rows + " group by 1, 2 order by 1, 2"
	}
	var outputs []string
	for _, column := range c.table.columns {
		if c.request.Columns == nil || slices.Contains(c.request.Columns, column.name) {
			outputs = append(outputs, output(column)+" as "+column.name)
		}
	}
	return "select " + strings.Join(outputs, ", ") + rows + " order by t.created_at, t.id"
}
