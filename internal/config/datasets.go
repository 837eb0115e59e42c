package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/spillway-reports/spillway/internal/catalog"
)

const (
	longestSpanDays = 36600
	maxPrecision    = 1000 // PostgreSQL's own limit
)

func readDatasets(v value) []*catalog.Dataset {
	var datasets []*catalog.Dataset
	for _, name := range v.keys() {
		if err := catalog.CheckName(name); err != nil {
			v.get(name).fail("%v", err)
		}
		datasets = append(datasets, readDataset(name, v.get(name)))
	}
	if len(datasets) == 0 {
		v.fail("declare at least one dataset; `spillway catalog init` writes one from a table")
	}
	return datasets
}

func readDataset(name string, v value) *catalog.Dataset {
	v.keys("description", "table", "query", "where", "tenant_column", "time_column", "other_time_columns",
		"key", "max_span_days", "max_cost", "columns")
	d := &catalog.Dataset{
		Name:         name,
		Description:  v.get("description").text(),
		Table:        readTable(v.get("table")),
		Query:        readSQL(v.get("query")),
		Where:        readSQL(v.get("where")),
		TenantColumn: v.get("tenant_column").requiredText("the column that says whose row it is"),
		MaxSpanDays:  catalog.DefaultMaxSpanDays,
		MaxCost:      catalog.DefaultMaxCost,
		Columns:      readColumns(v.get("columns")),
	}
	if (len(d.Table) == 0) == (d.Query == "") {
		v.fail("needs either table or query, and not both")
	}
	if span := v.get("max_span_days"); span.present() {
		d.MaxSpanDays = int(span.integer(1, longestSpanDays))
	}
	if cost := v.get("max_cost"); cost.present() {
		d.MaxCost = cost.positive(1e300)
	}
	for _, column := range v.get("key").items() {
		d.Key = append(d.Key, column.requiredText("a column's name"))
		if strings.Contains(column.text(), ",") && d.Column(column.text()) == nil {
			column.fail("write several columns as a list: [%s]", column.text())
		}
	}
	readTimeColumns(d, v.get("time_column"), v.get("other_time_columns"))
	return d
}

func readSQL(v value) string {
	sql := catalog.TrimSQL(v.text())
	if sql == "" && v.node != nil {
		v.fail("is empty; write its SQL, or remove the key")
	}
	return sql
}

func readTable(v value) []string {
	parts, err := catalog.ParseTable(v.text())
	if err != nil {
		v.fail("%v", err)
	}
	return parts
}

func readTimeColumns(d *catalog.Dataset, first, others value) {
	switch first.requiredText("the column that a range applies to, or none for a small table") {
	case "":
		return
	case "none":
		if len(others.items()) > 0 {
			others.fail("needs a time_column other than none")
		}
		return
	}
	for _, v := range append([]value{first}, others.items()...) {
		switch column := d.Column(v.text()); {
		case column == nil:
			v.fail("%q is not among the dataset's columns", v.text())
		case !column.Type.IsTime():
			v.fail("%q is declared %s; a time column is date, timestamp or timestamptz", column.Name, column.Type)
		case !slices.Contains(d.TimeColumns, column):
			d.TimeColumns = append(d.TimeColumns, column)
		}
	}
}

func readColumns(v value) []*catalog.Column {
	var columns []*catalog.Column
	for _, item := range v.items() {
		if _, ok := item.data.(yaml.MapSlice); !ok {
			item.fail("must be like {name: id, type: integer}")
			continue
		}
		column := readColumn(item)
		if column.Name != "" && catalog.Find(columns, column.Name) != nil {
			item.fail("%q is declared twice", column.Name)
		}
		columns = append(columns, column)
	}
	if len(v.items()) == 0 {
		v.fail("list at least one column, such as {name: id, type: integer}")
	}
	return columns
}

func readColumn(v value) *catalog.Column {
	v.keys("name", "type", "label", "sql", "filter", "regex", "precision", "scale")
	name := v.get("name").requiredText("the column's name")
	c := &catalog.Column{
		Name:       name,
		Label:      cmp.Or(v.get("label").text(), name),
		Type:       oneOf(v.get("type"), catalog.Types...),
		SQL:        readSQL(v.get("sql")),
		Filterable: v.get("filter").boolean(true),
		Regex:      v.get("regex").boolean(false),
		Precision:  readDigits(v.get("precision"), 1),
		Scale:      readDigits(v.get("scale"), 0),
	}
	switch {
	case c.Regex && (c.Type != catalog.Text || !c.Filterable):
		v.get("regex").fail("applies only to a text column that can be filtered on")
	case (c.Precision != nil || c.Scale != nil) && c.Type != catalog.Decimal:
		v.fail("precision and scale apply only to a decimal")
	case c.Precision != nil && (c.Scale == nil || *c.Scale > *c.Precision):
		v.get("precision").fail("needs a scale from 0 to %d beside it", *c.Precision)
	}
	return c
}

func readDigits(v value, least int64) *int {
	if !v.present() {
		return nil
	}
	return new(int(v.integer(least, maxPrecision)))
}
