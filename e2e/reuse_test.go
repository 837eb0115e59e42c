package e2e_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/spillway-reports/spillway/internal/readback"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

func TestAnIdenticalReportIsReusedForFreeUntilItIsOldOrItsDatasetChanges(t *testing.T) {
	t.Parallel()
	d := running(t, setup{plans: "default: {" + roomy + "}, tight: {reports_per_minute: 1}"})
	acme, birch := d.tenant("acme"), d.tenant("birch", "tight")
	reuse := strings.Replace(firstHours, "{", `{"reuse_within":600,`, 1)
	id := acme.wait(acme.submit(firstHours)).ID
	reused := decode[wire.Report](acme.post(reuse), 200)
	equal(t, "the reused file", reused.ID+send(t, "GET", reused.Result.URL, "").body, id+firstHoursOf["acme"])
	equal(t, "reports charged", decode[wire.Usage](acme.call("GET", "/api/usage", ""), 200).ReportsPerDay.Used, 1)
	acme.wait(acme.submit(strings.Replace(reuse, "{", `{"format":"jsonl",`, 1)))

	birch.expectFirstHours(birch.submit(reuse))
	birch.post(firstHours).problem(429, wire.CodeRateLimited)
	equal(t, "a reuse while over the rate", birch.post(reuse, "Prefer: wait=5").status, 200)

	testenv.Exec(t, d.control, "update spillway.reports set snapshot_at = snapshot_at - interval '601 seconds'")
	acme.wait(acme.submit(reuse))
	equal(t, "a reuse of the newer one", acme.post(reuse).status, 200)
	d.startAPI(env{"SPILLWAY_CONFIG": writeFile(t, strings.Replace(datasetsYAML, "/ 100.0", "/ 10.0", 1)+"plans: {default: {"+roomy+"}}")})
	acme.wait(acme.submit(reuse))
	equal(t, "a reuse of what a worker with the old definition made", acme.post(reuse).status, 202)
}

func TestASummaryComesInEveryFormat(t *testing.T) {
	t.Parallel()
	acme := running(t, setup{}).tenant("acme")
	fetch := func(format string) string {
		_, file := acme.download(acme.submit(`{"type":"orders","from":"2026-01-01","to":"2026-01-01","format":"` + format + `",
			"group_by":[{"field":"created_at","by":"day"}],"aggregates":[{"fn":"count"},{"fn":"sum","field":"total"},{"fn":"avg","field":"total","as":"=mean"},{"fn":"sum","field":"id"}]}`))
		return file
	}
	equal(t, "csv", fetch("csv"), "created_at,count,sum_total,'=mean,sum_id\n2026-01-01,12,165.00,13.750000,132\n")
	equal(t, "jsonl", fetch("jsonl"), `{"created_at":"2026-01-01","count":12,"sum_total":165.00,"=mean":13.750000,"sum_id":132}`+"\n")
	var parquet, workbook bytes.Buffer
	testenv.Check(t, readback.Parquet(&parquet, []byte(fetch("parquet"))))
	equal(t, "parquet", parquet.String(), "created_at\tcount\tsum_total\t=mean\tsum_id\n2026-01-01\t12\t165.00\t13.750000\t132\n")
	testenv.Check(t, readback.XLSX(&workbook, []byte(fetch("xlsx"))))
	equal(t, "xlsx", workbook.String(), "created_at\tCount\tSum of Total\t=mean\tSum of id\n46023\t12\t165.00\t13.750000\t132\n")
}
