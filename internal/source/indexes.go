package source

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/spec"
)

// Index is one that would serve a dataset's reports. Table is empty if no table is searched by the tenant.
type Index struct {
	Table   string
	Columns []string
	Exists  bool
	SQL     string
}

// A plan for this tenant and this day shows which table and columns they end up at, through any views and joins.
const markedTenant, markedUUID, markedDay = "1987654321", "19876543-2100-0000-0000-000000000000", "1987-06-05"

// The group is a column, as SQL writes it.
const comparedColumn = `\.("(?:[^"]|"")+"|\w+)(?:\)::[\w ]+)? `

var (
	comparedWithTenant = regexp.MustCompile(comparedColumn + `= '?19876543`)
	comparedWithDay    = regexp.MustCompile(comparedColumn + `>= '` + markedDay)
)

const plainScansSQL = `select set_config(name, 'off', true)
	from unnest('{enable_indexscan, enable_indexonlyscan, enable_bitmapscan, enable_partition_pruning}'::text[]) name`

// A partial index may serve a dataset that has a condition of its own.
const indexSQL = `select format('%s.%I', root.relnamespace::regnamespace, root.relname), root.relkind = 'p',
	exists (select from pg_index i where i.indrelid = t.oid and i.indisvalid and (i.indpred is null or $4) and $3::text[] =
		(select array_agg(pg_get_indexdef(i.indexrelid, n, true) order by n) from generate_series(1, cardinality($3::text[])) n)),
	array(select quote_ident(name) from unnest($5::text[]) with ordinality k (name, place)
		where exists (select from pg_attribute where attrelid = t.oid and attname = name) and quote_ident(name) <> all($3::text[]) order by place)
from pg_class t join pg_class root on root.oid = coalesce(pg_partition_root(t.oid), t.oid)
where t.relname = $2 and t.relnamespace = (select oid from pg_namespace where nspname = $1)`

func (tx *transaction) indexes(ctx context.Context) (wanted []Index, err error) {
	timeColumns := tx.TimeColumns
	if len(timeColumns) == 0 {
		timeColumns = []*catalog.Column{nil}
	}
	for _, column := range timeColumns {
		scan, columns, err := tx.findScan(ctx, column)
		if err != nil || columns == nil {
			return append(wanted, Index{}), err
		}
		index, partitioned, key := Index{Columns: columns}, false, []string{}
		isWholeTable := tx.Where == "" && tx.Query == "" && tx.alias() == scan.Relation
		if err := tx.pooled.QueryRow(ctx, indexSQL, scan.Schema, scan.Relation, columns, !isWholeTable, tx.Key).Scan(&index.Table, &partitioned, &index.Exists, &key); err != nil {
			return nil, err
		}
		index.SQL = fmt.Sprintf("CREATE INDEX CONCURRENTLY ON %s (%s);", index.Table, strings.Join(append(columns, key...), ", "))
		if partitioned {
			index.SQL = strings.Replace(index.SQL, " CONCURRENTLY", "", 1) + " -- writes wait for this, unless each partition has the index already"
		}
		wanted = append(wanted, index)
	}
	return wanted, nil
}

// findScan prefers a table that is searched by both the tenant and the time.
func (tx *transaction) findScan(ctx context.Context, timeColumn *catalog.Column) (best plan, columns []string, err error) {
	day, _ := time.Parse(time.DateOnly, markedDay)
	tenant := markedTenant
	if tx.tenantType.Natural() == catalog.UUID {
		tenant = markedUUID
	}
	sql, parameters := tx.selectRows(&spec.Spec{Columns: tx.Columns, TimeColumn: timeColumn, Range: spec.Day(day, time.UTC)}, tenant)
	var batch pgconn.Batch
	add(&batch, plainScansSQL)
	batch.ExecParams("explain (verbose, format json) "+sql, parameters, nil, nil, nil)
	results, _, err := readAll(tx.conn.ExecBatch(ctx, &batch))
	if err != nil {
		return best, nil, err
	}
	var plans [1]struct{ Plan plan }
	err = json.Unmarshal([]byte(results[1]), &plans)
	for rest := []plan{plans[0].Plan}; len(rest) > 0; rest = append(rest[1:], rest[0].Inputs...) {
		byTenant, byDay := comparedWithTenant.FindStringSubmatch(rest[0].Filter), comparedWithDay.FindStringSubmatch(rest[0].Filter)
		if rest[0].Relation != "" && byTenant != nil && byDay != nil {
			return rest[0], []string{byTenant[1], byDay[1]}, err
		} else if rest[0].Relation != "" && byTenant != nil && columns == nil {
			best, columns = rest[0], byTenant[1:]
		}
	}
	return best, columns, err
}
