package config

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/storage"
	"github.com/spillway-reports/spillway/internal/tenants"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

// planSettings reads each key of a plan into its field.
var planSettings = map[string]func(*tenants.Plan, value){
	"datasets":               readOffered,
	"reports_per_minute":     func(p *tenants.Plan, v value) { p.ReportsPerMinute = v.count() },
	"reports_per_day":        func(p *tenants.Plan, v value) { p.ReportsPerDay = v.count() },
	"submissions_per_minute": func(p *tenants.Plan, v value) { p.SubmissionsPerMinute = v.count() },
	"reads_per_minute":       func(p *tenants.Plan, v value) { p.ReadsPerMinute = v.count() },
	"user_share":             func(p *tenants.Plan, v value) { p.UserShare = v.positive(1) },
	"concurrency":            func(p *tenants.Plan, v value) { p.Concurrency = v.count() },
	"max_queued":             func(p *tenants.Plan, v value) { p.MaxQueued = v.count() },
	"max_rows":               func(p *tenants.Plan, v value) { p.MaxRows = v.integer(1, math.MaxInt64) },
	"max_bytes":              func(p *tenants.Plan, v value) { p.MaxBytes = v.bytes(storage.MaxObjectBytes) },
	"timeout":                func(p *tenants.Plan, v value) { p.Timeout = v.duration(time.Millisecond, day) },
	"bytes_per_day":          func(p *tenants.Plan, v value) { p.BytesPerDay = v.bytes(1 << 62) },
	"compute_per_day":        func(p *tenants.Plan, v value) { p.ComputePerDay = v.duration(time.Millisecond, 100*year) },
	"stored_bytes":           func(p *tenants.Plan, v value) { p.StoredBytes = v.bytes(1 << 62) },
	"download_bytes_per_day": func(p *tenants.Plan, v value) { p.DownloadBytesPerDay = v.bytes(1 << 62) },
	"retention":              func(p *tenants.Plan, v value) { p.Retention = v.duration(time.Second, 100*year) },
	"link_ttl":               func(p *tenants.Plan, v value) { p.LinkTTL = v.duration(time.Second, storage.MaxLinkTTL) },
	"priority":               func(p *tenants.Plan, v value) { p.Priority = oneOf(v, tenants.High, tenants.Normal, tenants.Low) },
	"over_limit": func(p *tenants.Plan, v value) {
		p.OverLimit = oneOf(v, tenants.Reject, tenants.Delay, tenants.Redirect)
	},
}

func readPlans(v value, datasets *catalog.Catalog) tenants.Plans {
	base := readPlan(v.get(tenants.DefaultPlanName), tenants.DefaultPlan())
	plans := tenants.Plans{tenants.DefaultPlanName: base}
	for _, name := range v.keys() {
		if !strings.EqualFold(name, tenants.DefaultPlanName) {
			base.Name = name
			plans[name] = readPlan(v.get(name), base)
		} else if name != tenants.DefaultPlanName {
			v.get(name).fail("write default in lower case")
		}
	}
	for _, name := range v.keys() {
		if offered := v.get(name).get("datasets"); plans[name].Datasets != nil {
			checkOffered(offered, datasets)
		}
	}
	return plans
}

// readOffered takes `all`, so that a plan can undo the default plan's list.
func readOffered(p *tenants.Plan, v value) {
	if p.Datasets = nil; v.data == "all" {
		return
	}
	p.Datasets = []string{}
	for _, item := range v.items() {
		p.Datasets = append(p.Datasets, item.text())
	}
}

func checkOffered(v value, datasets *catalog.Catalog) {
	for _, item := range v.items() {
		if datasets.Dataset(item.text()) == nil {
			item.fail("%q is not among the datasets", item.text())
		}
	}
}

func readPlan(v value, plan tenants.Plan) tenants.Plan {
	for _, key := range v.keys(slices.Sorted(maps.Keys(planSettings))...) {
		planSettings[key](&plan, v.get(key))
	}
	return plan
}

func (v value) count() int { return int(v.integer(1, math.MaxInt32)) }

func (v value) positive(most float64) float64 {
	number, err := strconv.ParseFloat(strings.ReplaceAll(v.text(), "_", ""), 64)
	if err != nil || !(number > 0 && number <= most) {
		v.fail("must be a number above 0 and at most %g, not %q", most, v.text())
	}
	return number
}

var byteSize = regexp.MustCompile(`^\d+(\.\d+)? ?[A-Za-z]*$`)

// bytes takes no commas, which the parser would drop: 1,5GiB must not mean 15.
func (v value) bytes(most uint64) int64 {
	size, err := humanize.ParseBytes(v.text())
	if err != nil || !byteSize.MatchString(v.text()) || size < 1 || size > most {
		v.fail("must be a size such as 500MiB or 10GiB, at most %s, not %q", humanize.IBytes(most), v.text())
	}
	return int64(size)
}

func (v value) duration(least, most time.Duration) time.Duration {
	d, err := time.ParseDuration(v.text())
	if err != nil || d < least || d > most {
		v.fail("must be a duration such as 30s, 15m or 168h, from %s to %.0fh, not %q", least, most.Hours(), v.text())
	}
	return d
}
