package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway-reports/spillway/internal/devstack"
	"github.com/spillway-reports/spillway/internal/readback"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

// terminal runs `spillway report` as a tenant, in a folder of its own.
type terminal struct {
	*tenant
	dir string
}

func (c *tenant) terminal() terminal { return terminal{c, c.t.TempDir()} }

func (c terminal) environ() []string {
	return devstack.Environ(env{"SPILLWAY_URL": c.api.URL() + "/", "SPILLWAY_KEY": c.key + "\r", "GORACE": c.env["GORACE"]})
}

// start takes arguments with | between them.
func (c terminal) start(line string) (_ *exec.Cmd, wait func() (code int, stdout, stderr string)) {
	var out, errs strings.Builder
	cmd := exec.CommandContext(c.t.Context(), filepath.Join(programs, "spillway"), strings.Split("report|"+line, "|")...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.dir, &out, &errs
	cmd.Env = c.environ()
	testenv.Check(c.t, cmd.Start())
	return cmd, func() (int, string, string) {
		_ = cmd.Wait()
		return cmd.ProcessState.ExitCode(), out.String(), errs.String()
	}
}

func (c terminal) run(line string) (stdout string) {
	c.t.Helper()
	_, wait := c.start(line)
	code, stdout, stderr := wait()
	if code != 0 || stderr != "" {
		c.t.Fatalf("%s: exit code %d: %s", line, code, stderr)
	}
	return stdout
}

func (c terminal) expectExit(line string, code int, says string) {
	c.t.Helper()
	_, wait := c.start(line)
	if got, _, stderr := wait(); got != code || !strings.Contains(stderr, says) {
		c.t.Errorf("%s: got exit code %d and %q, want %d and %q", line, got, stderr, code, says)
	}
}

func (c terminal) read(name string) string {
	c.t.Helper()
	content, err := os.ReadFile(filepath.Join(c.dir, name))
	testenv.Check(c.t, err)
	return string(content)
}

func (c terminal) write(name, content string) {
	testenv.Check(c.t, os.WriteFile(filepath.Join(c.dir, name), []byte(content), 0o600))
}

func (c terminal) files() string {
	entries, _ := os.ReadDir(c.dir)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

const runFirstHours = "run|orders|--from|2026-01-01|--to|2026-01-01T04:00"

func TestTheCommandLineRunsListsShowsAndDownloads(t *testing.T) {
	t.Parallel()
	acme := running(t, setup{}).tenant("acme").terminal()
	equal(t, "what a pipe is told", acme.run(runFirstHours+"|--where|id>=1|--columns|id, total|-o|Q1.XLSX"), "")
	var cells strings.Builder
	testenv.Check(t, readback.XLSX(&cells, []byte(acme.read("Q1.XLSX"))))
	equal(t, "the workbook", cells.String(), "id\tTotal\n2\t2.50\n")
	equal(t, "a summary", acme.run(runFirstHours+"|--group-by|created_at:day|--aggregate|count,sum(total) as s|--order-by|s:desc|-o|-"), "created_at,count,s\n2026-01-01,2,2.50\n")
	equal(t, "the name that the server chose", acme.run(runFirstHours), "orders_2026-01-01_2026-01-01.csv\n")

	report := decode[wire.Report](response{t: t, body: acme.run(runFirstHours + "|--json|-o|a.csv.gz")}, 0)
	equal(t, "the compression", report.Request.Compression+acme.read("a.csv.gz")[:2], "gzip\x1f\x8b")
	matches(t, acme.run("list|--limit|2"), `^ID .*\n`+report.ID+` +succeeded +orders .*\n.*\n$`)
	equal(t, "lines of JSON", strings.Count(acme.run("list|--limit|0|--json"), "\n"), 4)
	matches(t, acme.run("show|"+report.ID), `sha256 +`+report.Result.SHA256)
	matches(t, acme.run("cancel|"+acme.hold(1)), `status +canceled`)
	equal(t, "a download", acme.run("download|"+report.ID+"|-o|-"), acme.read("a.csv.gz"))
	equal(t, "the folder", acme.files(), "Q1.XLSX a.csv.gz orders_2026-01-01_2026-01-01.csv")

	offered, _, err := attempt(t, env{"SPILLWAY_URL": acme.api.URL(), "SPILLWAY_KEY": acme.key}, "spillway", "__complete", "report", "run", "orders", "--columns", "total,")
	testenv.Check(t, err)
	matches(t, offered, "^total,id\tinteger\ntotal,created_at")
}

func TestTheOutputIsWhatItsNameSaysAndSparesWhatTheShellOpened(t *testing.T) {
	t.Parallel()
	acme := running(t, setup{}).tenant("acme").terminal()
	const ids = runFirstHours + "|--columns|id,total|--where|id=2"
	acme.write("bom.json", `{"csv": {"bom": true}}`)
	acme.run(ids + "|--request|bom.json|-o|a.tsv")
	acme.run(ids + "|-o|a.tsv.d.csv")
	equal(t, "the files", acme.read("a.tsv")+acme.read("a.tsv.d.csv"), "\uFEFFid\ttotal\n2\t2.50\nid,total\n2,2.50\n")
	acme.expectExit("download|"+acme.list("").Reports[0].ID+"|-o|b.tsv", 2, "whose delimiter is")
	matches(t, acme.run("run|orders|--from|2026-01-01|--to|2026-04-30|--split|-o|c.tsv.gz"), `^c_2026-01-01_\S+\.tsv\.gz\n`)

	script := exec.CommandContext(t.Context(), "sh", "-c", `umask 022; { echo before; "$@" -o /dev/stdout; echo after; } >log; "$@" -o /dev/fd/3 3>>log
		touch shared.csv; chmod 664 shared.csv; "$@" -o shared.csv; ls -l shared.csv
		{ sleep 0.2; "$@" -o -; echo "$?" >&2; } | true`, "sh", filepath.Join(programs, "spillway"), "report")
	script.Args, script.Dir, script.Env = append(script.Args, strings.Split(ids, "|")...), acme.dir, acme.environ()
	said, err := script.CombinedOutput()
	testenv.Check(t, err)
	matches(t, string(said), `^-rw-rw-r--.* shared.csv\n141\n$`)
	equal(t, "the shell's file", acme.read("log"), "before\nid,total\n2,2.50\nafter\nid,total\n2,2.50\n")
}

func TestARequestFileWorksAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	acme := running(t, setup{}).tenant("acme").terminal()
	const request = `{"type": "orders", "from": "2026-01-01", "name": "März",` + "\n" + `"filters": [{"field": "id", "op": "lt", "value": 7000000000000000123}]}`
	utf16 := "\xff\xfe"
	for _, r := range request {
		utf16 += string([]byte{byte(r), 0})
	}
	for _, saved := range []string{request, "\uFEFF" + strings.ReplaceAll(request, "\n", "\r\n") + "\r\n", utf16} {
		acme.write("r.json", saved)
		matches(t, acme.run("run|--request|r.json|--to|2026-01-01T04:00|--where|id>=0|--json"), `"value":7000000000000000123\},\{"field":"id","op":"gte"`)
		equal(t, "the file", acme.read("März.csv"), firstHoursOf["acme"])
	}
	for saved, says := range map[string]string{
		strings.Replace(request, "ä", "\xe4", 1): "r.json is not UTF-8", request + "\n}": "r.json:3: not valid JSON", "[]": "one JSON object",
		strings.Replace(request, "name", "type", 1): "duplicate", strings.Replace(request, "filters", "fitlers", 1): "body.fitlers",
	} {
		acme.write("r.json", saved)
		acme.expectExit("run|--request|r.json|--to|2026-01-02", 2, says)
	}
}

func TestAFailureHasItsExitCodeAndLeavesTheOldFile(t *testing.T) {
	t.Parallel()
	d := running(t, setup{plans: "default: {" + roomy + "}, one: {reports_per_day: 1}"})
	acme := d.tenant("acme", "one").terminal()
	acme.write("old.csv", "old")
	acme.expectExit(runFirstHours+"|--frmo", 2, "unknown flag")
	acme.expectExit(runFirstHours+"|-o|a.xls", 2, "end the name with .xlsx")
	acme.expectExit(runFirstHours+"|--format|parquet|-o|a.csv", 2, "not a name for a report that is parquet")
	acme.expectExit(runFirstHours+"|-o|missing/a.csv", 1, "cannot write in missing")
	acme.expectExit(runFirstHours+"|-o|a.xslx", 2, "no format for .xslx")
	acme.expectExit("bogus", 2, "unknown command")
	acme.expectExit("run|orders|--from|2026-01-01|--to|2026-06-30|--split|-o|old.csv", 4, "leaves 1 today; none was submitted")
	acme.expectExit("run|orders|--from|2026-01-01|--to|2026-12-31", 2, "With --split")
	acme.expectExit("show|rep_a", 3, "no such report")
	acme.expectExit("run|broken|-o|old.csv", 6, "internal")
	acme.expectExit(runFirstHours+"|-o|old.csv", 4, "reports_per_day")
	equal(t, "the folder", acme.files()+acme.read("old.csv"), "old.csvold")

	birch := d.tenant("birch").terminal()
	report := birch.wait(birch.submit(firstHours))
	birch.expectExit("download|"+report.ID+"|-o|a.xlsx", 2, "a report that is csv")
	testenv.Exec(t, d.control, "update spillway.reports set sha256 = 'x' where id = $1", report.ID)
	birch.expectExit("download|"+report.ID+"|-o|a.csv", 1, "SHA-256")
	equal(t, "what a corrupt download leaves", birch.files(), "")
}

func TestSplitFetchesEachRowOfALongRangeOnce(t *testing.T) {
	t.Parallel()
	d := running(t, setup{})
	acme := d.tenant("acme").terminal()
	const long = "run|orders|--from|2025-11-15|--to|2026-06-10|--timezone|Asia/Tokyo|--columns|id|--split"
	want := testenv.Value[string](t, d.source, `select e'id\n' || string_agg(id || e'\n', '' order by id) from orders where tenant = 'acme'`)
	equal(t, "the joined rows", acme.run(long+"|-o|-"), want)
	equal(t, "reports that ran at once", testenv.Value[int](t, d.control,
		"select count(*) from spillway.reports a join spillway.reports b on a.number < b.number and b.created_at < a.finished_at"), 0)

	acme.expectExit(long+"|--parallel|8|-o|all.csv", 0, "the plan runs 2 reports at once")
	equal(t, "the file", acme.read("all.csv"), want)
	equal(t, "files that cannot be joined", acme.run(long+"|-o|o.parquet"), "o_2025-11-15_2026-01-31.parquet\no_2026-02-01_2026-04-30.parquet\no_2026-05-01_2026-06-10.parquet\n")
}

func TestAnInterruptCancelsTheReportAndSubmitsNoMore(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI()
	acme := d.tenant("acme").terminal()
	cmd, wait := acme.start("run|orders|--from|2025-01-01|--to|2025-12-31|--split|--parallel|2|-o|year.csv")
	d.eventually("two reports wait", func() bool { return len(acme.list("").Reports) == 2 })
	testenv.Check(t, cmd.Process.Signal(os.Interrupt))
	code, _, stderr := wait()
	equal(t, stderr, fmt.Sprint(code, len(acme.list("").Reports), len(acme.list("?status=canceled").Reports), acme.files()), "130 2 2")
}

func TestASecondInterruptEndsACommandThatIsBlocked(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI()
	acme := d.tenant("acme").terminal()
	testenv.Check(t, syscall.Mkfifo(filepath.Join(acme.dir, "request"), 0o600))
	cmd, wait := acme.start("run|--request|request")
	writer, err := os.OpenFile(filepath.Join(acme.dir, "request"), os.O_WRONLY, 0) // returns once the command is reading
	testenv.Check(t, err)
	defer writer.Close()
	go wait()
	d.eventually("the command has ended", func() bool { return cmd.Process.Signal(syscall.SIGTERM) != nil })
}
