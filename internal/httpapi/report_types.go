package httpapi

import (
	"context"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/wire"
)

type reportTypesOutput struct{ Body wire.ReportTypeList }

func (a *API) routeReportTypes(api huma.API) {
	var out reportTypesOutput
	for _, dataset := range a.Catalog.Datasets {
		out.Body.ReportTypes = append(out.Body.ReportTypes, reportType(dataset))
	}
	route(a, api, huma.Operation{
		OperationID: "list-report-types", Summary: "List the datasets, with their columns and operators", Method: http.MethodGet, Path: "/api/report-types",
	}, func(context.Context, *call, *struct{}) (*reportTypesOutput, error) { return &out, nil })
}

// reportType shows nothing of the source: no table, no SQL, and no column outside the allowlist.
func reportType(d *catalog.Dataset) wire.ReportType {
	t := wire.ReportType{Name: d.Name, Description: d.Description, TimeFields: catalog.Names(d.TimeColumns), Key: []string{}}
	if len(d.TimeColumns) > 0 {
		t.MaxSpanDays = d.MaxSpanDays
	}
	if !slices.ContainsFunc(d.Key, func(name string) bool { return d.Column(name) == nil }) {
		t.Key = append(t.Key, d.Key...)
	}
	for _, c := range d.Columns {
		column := wire.Column{Name: c.Name, Label: c.Label, Type: string(c.Type), Precision: c.Precision, Scale: c.Scale, Operators: []string{}}
		for _, op := range c.Operators() {
			column.Operators = append(column.Operators, string(op))
		}
		t.Columns = append(t.Columns, column)
	}
	return t
}
