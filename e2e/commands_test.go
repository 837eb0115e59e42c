package e2e_test

import (
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spillway-reports/spillway/internal/devstack"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

func matches(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("this does not match %s:\n%s", pattern, text)
	}
}

func TestAnOperatorManagesTenantsAndKeys(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{plans: "pro: {reports_per_minute: 50}"})
	d.startAPI()
	d.spillway("tenant", "create", "acme", "--plan", "pro")
	first, second := d.spillway("key", "create", "acme", "--name", "billing"), d.spillway("key", "create", "acme")
	matches(t, first, `^spw_[0-9a-f]{8}[a-z2-7]{52}\n$`)
	one, other := &tenant{d, "acme", strings.TrimSpace(first)}, &tenant{d, "acme", strings.TrimSpace(second)}
	equal(t, "keys stored only as hashes", testenv.Value[int](t, d.control,
		"select count(*) from spillway.api_keys k where sha256 = sha256($1::text::bytea) and strpos(k::text, substr($1, 5)) = 0", one.key), 1)

	accepted := one.post(firstHours)
	report := decode[wire.Report](accepted, 202)
	matches(t, accepted.header.Get("RateLimit-Policy"), `q=50`)
	matches(t, d.spillway("key", "list", "acme"), report.CreatedBy+` +acme +billing +\S+ +-\n`)
	matches(t, d.spillway("tenant", "list"), `\nacme +pro `)
	matches(t, d.spillway("tenant", "show", "acme"), `(?s)keys +2\nqueued +1\n.*reports_per_day +1 of 60\n`)

	for c, name := range map[*tenant]string{one: report.CreatedBy, other: other.key} {
		c.get(report.ID)
		d.spillway("key", "revoke", name)
		testenv.Eventually(t, 3*time.Second, "the key is refused", func() bool { return c.call("GET", "/api/reports", "").status == 401 })
	}

	for says, args := range map[string][]string{
		"already exists":      {"tenant", "create", "acme"},
		"it has default, pro": {"tenant", "create", "birch", "--plan", "gold"},
		"space at either end": {"tenant", "create", "birch "},
		"usage:":              {"tenant", "show"},
		"no such tenant":      {"key", "create", "birch"},
		"no such key":         {"key", "revoke", "key_unknown"},
		"unknown command":     {"tenant", "craete"},
	} {
		expectExit(t, d.env, says, "spillway", args...)
	}
}

func TestMigrationsCanRaceAndTheirAbsenceIsExplained(t *testing.T) {
	t.Parallel()
	variables := env{"SPILLWAY_DATABASE_URL": testenv.Database(t, testenv.Postgres(t), "")}
	expectExit(t, variables, "run `spillway migrate`", "spillway", "tenant", "list")
	var racing sync.WaitGroup
	for range 3 {
		racing.Go(func() {
			if _, stderr, err := attempt(t, variables, "spillway", "migrate"); err != nil {
				t.Error(stderr)
			}
		})
	}
	racing.Wait()
	equal(t, "tables outside the schema", testenv.Value[int](t, testenv.Connect(t, variables["SPILLWAY_DATABASE_URL"]),
		"select count(*) from pg_tables where schemaname = 'public'"), 0)
}

func TestABadSettingStopsAProgramWithItsCause(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	ops, err := devstack.FreeAddr()
	testenv.Check(t, err)
	config := func(old, changed string) env {
		return env{"SPILLWAY_CONFIG": writeFile(t, strings.Replace(datasetsYAML, old, changed, 1))}
	}
	for says, change := range map[string]env{
		"spillway.yaml:7: datasets.orders.keys: unknown key":                     config("key: id", "keys: id"),
		"dataset orders: column ratio: the source has numeric, which could lose": config("{name: id,", "{name: ratio, sql: id / 2.0,"),
		"SPILLWAY_SOURCE_URL is not set":                                         {"SPILLWAY_SOURCE_URL": ""},
		"SPILLWAY_REDIS_URL: ":                                                   {"SPILLWAY_REDIS_URL": "localhost:6379"},
		"must be a URL":                                                          {"SPILLWAY_S3_ENDPOINT": "localhost:9000"},
		"SPILLWAY_WORKER_CONCURRENCY":                                            {"SPILLWAY_WORKER_CONCURRENCY": "0"},
		"SPILLWAY_OPS_LISTEN: ":                                                  {"SPILLWAY_OPS_LISTEN": d.Redis.Addr},
	} {
		expectExit(t, d.with(env{"SPILLWAY_OPS_LISTEN": ops}, change), says, "worker")
	}
}

const clinicSQL = `
create table "Visit" (id serial primary key, "clinicId" int, "seenAt" date, "createdAt" timestamp, fee numeric(8,2), "a, b: c" text[],
	"passwordHash" text, reset_token text, api_key text, stripe_key text, refreshtokens text, token_sent_at timestamptz, scan bytea, shipping text, "null" boolean);
create table charge (visit_id int references "Visit", line int, amount money, primary key (visit_id, line));
insert into "Visit" values (1, 7, '2026-01-02', '2026-01-01 10:00', 20, '{x}', 'h', 't', 'k', 'k', 't', null, 'b', 'post', true);
insert into "Visit" values (2, 8, '2026-01-02');
insert into charge values (1, 2, 5.5), (1, 1, 14.5), (2, 1, 99);`

func TestCatalogInitLeadsFromTablesToAFileWithNoSecrets(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{schema: clinicSQL})
	visits := d.spillway("catalog", "init", "public.Visit", "--tenant-column", "clinicId")
	for _, pattern := range []string{
		`time_column: createdAt\n`, `key: id\n`, `DECIDE: a calendar quarter has up to 92 days`, `DECIDE: this timestamp has no time zone`,
		`# - \{name: clinicId, type: integer\}  # the tenant column`, `# - \{name: passwordHash, type: text\}  # looks like a secret`,
	} {
		matches(t, visits, pattern)
	}

	_, advice, _ := attempt(t, d.env, "spillway", "catalog", "init", "charge", "--tenant-column", "clinicId")
	suggested := regexp.MustCompile(`--query '(.*)'`).FindStringSubmatch(advice)
	if suggested == nil {
		t.Fatalf("no join was suggested: %s", advice)
	}
	both := d.spillway("catalog", "init", "Visit", "--tenant-column", "clinicId", "--query", suggested[1]+";")
	d.env["SPILLWAY_CONFIG"] = writeFile(t, both)
	d.startAPI()
	d.startWorker()
	clinic := d.tenant("7")
	clinic.expectFile(clinic.submit(`{"type":"Visit","from":"2026-01-01","to":"2026-01-01"}`),
		"id,seenAt,createdAt,fee,\"a, b: c\",token_sent_at,shipping,null\n1,2026-01-02,2026-01-01T10:00:00,20.00,\"[\"\"x\"\"]\",,post,true\n", 1)
	clinic.expectFile(clinic.submit(`{"type":"charge","from":"2026-01-01","to":"2026-01-02"}`),
		"visit_id,line,amount,seenAt\n1,1,14.50,2026-01-02\n1,2,5.50,2026-01-02\n", 1)

	renamed := d.spillway("catalog", "init", "--tenant-column", "clinicId", "--query", `select "clinicId", api_key as code from "Visit"`)
	matches(t, renamed, `(?s)time_column: none.*# - \{name: code, type: text\}  # looks like a secret`)
	testenv.Exec(t, d.source, `alter table "Visit" enable row level security;
		create policy own on "Visit" using ("clinicId"::text = current_setting('app.clinic', true))`)
	matches(t, d.spillway("catalog", "init", "Visit", "--tenant-column", "clinicId"), `#   tenant_setting: app.clinic\n`)
	for says, args := range map[string][]string{
		"does not exist":          {"visits"},
		"is a date or":            {"Visit", "--time-column", "fee"},
		"two columns called id":   {"--query", `select * from "Visit" a, "Visit" b`},
		"name at least one table": {},
	} {
		expectExit(t, d.env, says, "spillway", append([]string{"catalog", "init", "--tenant-column", "clinicId"}, args...)...)
	}
}
