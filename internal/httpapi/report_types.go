package httpapi

import (
	"context"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/wire"
)

func (a *API) routeReportTypes(api huma.API) {
	route(a, api, huma.Operation{
		OperationID: "list-report-types", Summary: "List the datasets, with their columns and operators", Method: http.MethodGet, Path: "/api/report-types",
	}, func(_ context.Context, c *call, _ *struct{}) (*answer[wire.ReportTypeList], error) {
		types := []wire.ReportType{}
		for _, dataset := range a.view(c).Datasets() {
			types = append(types, reportType(dataset))
		}
		return answerWith(wire.ReportTypeList{ReportTypes: types}, nil)
	})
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
		t.Columns = append(t.Columns, wire.Column{
			Name: c.Name, Label: c.Label, Type: string(c.Type), Precision: c.Precision, Scale: c.Scale,
			Operators: words(c.Operators()), Aggregates: words(c.Type.Functions()), Buckets: words(c.Type.Buckets()),
		})
	}
	return t
}

func words[Word ~string](typed []Word) []string {
	plain := make([]string, len(typed))
	for i, word := range typed {
		plain[i] = string(word)
	}
	return plain
}
